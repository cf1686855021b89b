#!/bin/sh
# Stands in for a coding agent at its terminal: agent.sh NOTES ROLE TASK. By its ticket's number, a
# job's first attempt crashes, hangs or asks, and a first review finds fault. NOTES gets the evidence.
notes=$1 role=$2 task=$3
ticket=$(git branch --show-current)
job=${MUSTER_AGENT_NAME%-*}

alive() { for pid in $(cat "$@" 2>/dev/null); do kill -0 "$pid" 2>/dev/null && echo "$pid"; done; }
first=$([ -e "$notes/$job.pids" ] || echo yes)
[ -z "$(alive "$notes/$job.pids")" ] || echo "$job" >>"$notes/overlaps"
echo $$ >>"$notes/$job.pids"
alive "$notes"/*.pids | wc -l >>"$notes/running"

"$MUSTER_BIN" report working
case $first,$role,$ticket in
yes,*,T*[16]) exit 3 ;;
yes,author,T2 | yes,author,T7) exec sleep 600 ;;
*,author,T*[38])
	"$MUSTER_BIN" report blocked --kind permission --question "May I run the tests of $ticket?"
	read -r _
	"$MUSTER_BIN" report working
	;;
esac

case $role,$task in
author,Fix*) echo fixed >"$ticket.txt" && result="fixed $ticket" ;;
author,Address*"needs a test"*) echo tested >>"$ticket.txt" && result="tested $ticket" ;;
*"says: fixed T4" | *"says: fixed T14") result="It needs a test." ;;
*"says: "*" $ticket") result=LGTM ;;
*) echo "the task is wrong: $task" && exit 1 ;;
esac
git add . && { git diff --cached --quiet || git commit --quiet -m "$result"; } || exit 1
"$MUSTER_BIN" report idle --result "$result"
exec sleep 600
