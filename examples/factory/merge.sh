#!/bin/sh
# Puts the branch of the present worktree on origin's main. A job's attempt may follow
# one that had all but finished, so doing this twice is the same as doing it once.
set -eu
git fetch --quiet origin main
git rebase --quiet origin/main || { git rebase --abort; exit 1; }
git push --quiet origin HEAD:main
git rev-parse --short HEAD >"$MUSTER_RESULT"
