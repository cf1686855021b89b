#!/bin/sh
# Stops the node that create-local.sh started under $1, and removes its directory.
# It succeeds if there is none.
set -eu
dir=$1/${MUSTER_NODE_NAME:?}
pid=$(cat "$dir/pid" 2>/dev/null || true)

# The id may have passed to another process, so its command line must name the node.
running() { [ -n "$pid" ] && ps -ww -o args= -p "$pid" | grep -qF -- "$MUSTER_NODE_NAME"; }

if running; then
	kill "$pid"
	while running; do sleep 0.1; done
fi
rm -rf "$dir"
