#!/bin/sh
# Stops the node that create-local.sh started under $1, with its agents, and
# removes its directory. It succeeds if there is none.
set -eu
dir=$1/${MUSTER_NODE_NAME:?}

# The daemon and each agent's shim name the node in their command lines. Agents
# outlive a daemon that was killed, so the shims are told too.
running() {
	ps -A -ww -o pid= -o args= | awk '/ (node ru[n]|shi[m]) / && index($0, "/" ENVIRON["MUSTER_NODE_NAME"]) { print $1 }'
}

for pid in $(running); do kill "$pid" 2>/dev/null || true; done
while [ -n "$(running)" ]; do sleep 0.1; done
rm -rf "$dir"
