#!/bin/sh
# Starts a pool's node on this machine, in a directory of its own under $1.
# Further arguments go to `muster node run`:
#
#   muster provisioner run \
#     --create  './create-local.sh ~/pool --config node.toml' \
#     --destroy './destroy-local.sh ~/pool'
#
# The node reads MUSTER_URL and MUSTER_TOKEN from the environment.
set -eu
dir=$1/$MUSTER_NODE_NAME
shift
mkdir -p "$dir"

# The process that becomes the node first writes its id. If the job is run again,
# that file is there, and with noclobber no second node starts.
sh -C -c 'echo $$ >"$0/pid" && exec muster node run --stop-agents --name "$MUSTER_NODE_NAME" --data "$0/data" "$@"' \
	"$dir" "$@" </dev/null >>"$dir/log" 2>&1 &
