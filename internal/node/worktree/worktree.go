// Package worktree makes and removes git worktrees with the git program.
//
// A shim makes one before it starts its agent, so that git's and setup's output
// is in the agent's log, and a release stops them like any process of the agent.
// The daemon removes one. They are separate processes, so they take turns by
// file locks inside the repository.
//
// Invariant: without force, nothing is deleted that exists only in a worktree or
// on its branch. Files that git ignores do not count.
package worktree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/node/proc"
)

// Tree is one worktree, whether or not it exists yet, with all that is needed to make and remove it.
type Tree struct {
	// Name is also its branch. It has passed names.Worktree.
	Name string `json:"name"`
	// Base is where a new branch starts. The default is the repository's HEAD.
	Base string `json:"base,omitempty"`
	// Repo and Dir are the absolute paths of the repository and of the worktree.
	Repo string `json:"repo"`
	Dir  string `json:"dir"`
	// Mark is what Make returned for it, if the server has heard that it was made.
	Mark string `json:"mark,omitempty"`

	// Git is the program's path. Setup and Teardown start with their programs' paths, and may be empty.
	Git      string   `json:"git"`
	Setup    []string `json:"setup,omitempty"`
	Teardown []string `json:"teardown,omitempty"`
	// Env is the whole environment of these three.
	Env []string `json:"env"`
}

// Folder is the name of a worktree's folder. No name has a "+", so no two share a folder, and none is inside another.
func Folder(name string) string { return strings.ReplaceAll(name, "/", "+") }

// Path is the worktree's folder, or "" for no worktree.
func (t *Tree) Path() string {
	if t == nil {
		return ""
	}
	return t.Dir
}

func (t Tree) ref() string { return "refs/heads/" + t.Name }

// ownBranchKey is set in the repository's config for a branch that muster made.
// Only such a branch is deleted with its worktree, and git then drops the key.
func (t Tree) ownBranchKey() string { return "branch." + t.Name + ".muster" }

const (
	// stopGrace is the time that git has to clean up after itself when it is interrupted.
	stopGrace = 2 * time.Second
	lockRetry = 20 * time.Millisecond
)

// run runs a program to its end. If ctx ends first, it is stopped with its descendants.
func (t Tree) run(ctx context.Context, dir string, argv []string, stdout, stderr io.Writer) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = dir, t.Env, stdout, stderr
	cmd.WaitDelay = stopGrace
	cmd.Cancel = func() error {
		id, err := proc.Identify(cmd.Process.Pid)
		if err == nil {
			grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
			defer cancel()
			proc.Family{Roots: []proc.ID{id}}.Stop(grace)
		}
		return err
	}
	// ErrWaitDelay follows a success that left something running in the background with the output open.
	if err := cmd.Run(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// git runs git in a folder and returns its output. An error has git's own words.
func (t Tree) git(ctx context.Context, dir string, args ...string) (string, error) {
	var stdout, stderr bytes.Buffer
	err := t.run(ctx, "", slices.Concat([]string{t.Git, "-C", dir, "-c", "core.quotePath=false"}, args), &stdout, &stderr)
	if words := oneLine(stderr.String()); err != nil && words != "" {
		return "", fmt.Errorf("git %s: %s", args[0], words)
	} else if err != nil {
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
	return strings.TrimRight(stdout.String(), "\n"), nil
}

// ask runs a git command that says no by exiting with status 1 in silence. No is "".
func (t Tree) ask(ctx context.Context, args ...string) (string, error) {
	answer, err := t.git(ctx, t.Repo, args...)
	if exit, silent := errors.AsType[*exec.ExitError](err); silent && exit.ExitCode() == 1 {
		return "", nil
	}
	return answer, err
}

// branchTip returns the commit that the worktree's branch is at, or "" if there is no such branch.
func (t Tree) branchTip(ctx context.Context) (string, error) {
	return t.ask(ctx, "rev-parse", "--verify", "--quiet", t.ref())
}

// commonDir returns the folder in which git keeps the repository that dir belongs to.
func (t Tree) commonDir(ctx context.Context, dir string) (string, error) {
	return t.git(ctx, dir, "rev-parse", "--path-format=absolute", "--git-common-dir")
}

// Check says why no worktree of the repository could be made, if that is so.
func (t Tree) Check(ctx context.Context) error {
	_, err := t.commonDir(ctx, t.Repo)
	return err
}

// adminDir returns git's own folder for the worktree, which goes when the worktree does. It is "" if Dir is no worktree.
func (t Tree) adminDir(ctx context.Context) (string, error) {
	// Without its own .git file, git would answer for a repository further up.
	if info, _ := os.Lstat(filepath.Join(t.Dir, ".git")); info == nil || !info.Mode().IsRegular() {
		return "", nil
	}
	common, err := t.commonDir(ctx, t.Repo)
	if err != nil {
		return "", err
	}
	admin, err := t.git(ctx, t.Dir, "rev-parse", "--absolute-git-dir")
	if err == nil && filepath.Dir(admin) != filepath.Join(common, "worktrees") {
		return "", fmt.Errorf("%s belongs to another repository than %s", t.Dir, t.Repo)
	}
	return admin, err
}

// lockRepo waits for the turn to change the repository's worktrees and branches.
// Two `git worktree add` at once can each trip over the other's half-written files.
func (t Tree) lockRepo(ctx context.Context) (unlock func(), err error) {
	common, err := t.commonDir(ctx, t.Repo)
	if err != nil {
		return nil, err
	}
	return lock(ctx, filepath.Join(common, "muster-turn"))
}

// lock takes a file lock, which the kernel frees if its holder dies. No such file's
// name ends in ".lock", as people and tools delete those to unblock git.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	l := flock.New(path)
	if _, err := l.TryLockContext(ctx, lockRetry); err != nil {
		return nil, err
	}
	return func() { l.Close() }, nil
}

// oneLine fits a program's words into a message.
func oneLine(words string) string { return strings.Join(strings.Fields(words), " ") }

// Missing reports whether the worktree's folder is not there, or holds another worktree.
func (t Tree) Missing(ctx context.Context) bool {
	another, _ := t.isAnother(ctx) // Remove meets the same error, and returns it.
	return another || !exists(t.Dir)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}
