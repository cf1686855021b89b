#!/bin/sh
# Makes the workspace of docker-compose.yml, and its nodes' tokens, unless they exist.
# usage: setup.sh KEYS_DIR NODE...
set -eu
umask 077
keys=$1
shift

# keep FILE COMMAND... saves what the command prints, if the file is missing.
keep() {
	file=$1
	shift
	[ -s "$file" ] && return
	mkdir -p "$(dirname "$file")"
	"$@" >"$file.new"
	mv "$file.new" "$file"
}

keep "$keys/workspace/key" muster workspaces create default
export MUSTER_TOKEN_FILE="$keys/workspace/key"
for node; do
	keep "$keys/$node/token" muster node enrol "$node"
	keep "$keys/$node/health" muster tokens create "$node-health" --scope nodes:read
done
