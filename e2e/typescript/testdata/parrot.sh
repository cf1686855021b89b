# An interactive agent that repeats each prompt, and first asks permission if the prompt says "ask".
report() { "$MUSTER_BIN" report "$@"; }
report idle
while read -r prompt; do
	report working
	case $prompt in *ask*) report blocked --kind permission --question "May I?" && read -r _ ;; esac
	report idle --outcome completed --result "heard $prompt"
done
