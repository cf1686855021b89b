package worktree

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// unfinished is the reason on git's lock of a worktree until its checkout is complete.
// One that is found with it was interrupted, and no agent has ever run there.
const unfinished = "muster is making it"

// Make makes the worktree, unless it exists, and returns its mark. A branch of its name is used as it is, or else is
// made from Base.
func (t Tree) Make(ctx context.Context) (mark string, err error) {
	unlock, err := t.lockRepo(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if another, err := t.isAnother(ctx); err != nil {
		return "", err
	} else if another {
		return "", fmt.Errorf("%s is not the worktree that was made under this name, which may be on another machine. `muster worktrees rm` frees the name, and leaves this folder alone", t.Dir)
	}
	if err := t.checkOut(ctx); err != nil {
		return "", err
	}
	return t.ensureMark(context.WithoutCancel(ctx))
}

func (t Tree) checkOut(ctx context.Context) error {
	switch admin, err := t.adminDir(ctx); {
	case err != nil:
		return err
	case admin == "" && t.Mark != "":
		return fmt.Errorf("it was made at %s and is no longer there. It is not made again, since that would hide the loss: remove it with `muster worktrees rm` to start afresh", t.Dir)
	case admin != "" && !interrupted(admin):
		return nil
	case admin != "":
		if err := t.discard(ctx); err != nil {
			return err
		}
	}

	branched, err := t.branch(ctx)
	if err != nil {
		return err
	}
	if _, err := t.git(ctx, t.Repo, "worktree", "add", "--quiet", "--lock", "--reason", unfinished, "--", t.Dir, t.Name); err != nil {
		return errors.Join(err, t.undo(context.WithoutCancel(ctx), branched))
	}
	_, err = t.git(context.WithoutCancel(ctx), t.Repo, "worktree", "unlock", "--", t.Dir)
	return err
}

func interrupted(admin string) bool {
	reason, _ := os.ReadFile(filepath.Join(admin, "locked")) // As a rule there is none.
	return strings.TrimSpace(string(reason)) == unfinished
}

// branch makes the worktree's branch if there is none, and reports whether it did.
func (t Tree) branch(ctx context.Context) (made bool, err error) {
	if tip, err := t.branchTip(ctx); tip != "" || err != nil {
		return false, err
	}
	// A branch called "origin/main" would make that name ambiguous for everybody who uses the clone.
	if other, err := t.ask(ctx, "rev-parse", "--verify", "--quiet", "--symbolic-full-name", t.Name); err != nil {
		return false, err
	} else if other != "" {
		return false, fmt.Errorf("its name already means %s to git: choose another, and give this one as the base", other)
	}
	if _, err := t.git(ctx, t.Repo, "branch", "--no-track", "--", t.Name, cmp.Or(t.Base, "HEAD")); err != nil {
		return false, err
	}
	_, err = t.git(context.WithoutCancel(ctx), t.Repo, "config", t.ownBranchKey(), "true")
	return true, err
}

// undo clears what a failed `git worktree add` left, as it does when a hook fails, so that the next attempt starts from its own base.
func (t Tree) undo(ctx context.Context, branched bool) error {
	admin, err := t.adminDir(ctx)
	if admin != "" && interrupted(admin) {
		err = t.discard(ctx)
	}
	if err == nil && branched {
		_, err = t.git(ctx, t.Repo, "branch", "-D", "--", t.Name)
	}
	return err
}

// discard removes the worktree whatever is in it. The second --force overrides a lock.
func (t Tree) discard(ctx context.Context) error {
	_, err := t.git(ctx, t.Repo, "worktree", "remove", "--force", "--force", "--", t.Dir)
	return err
}

// SetUp runs the setup command in a worktree that exists, unless it has succeeded
// there before. Those who come while it runs wait for it.
func (t Tree) SetUp(ctx context.Context, output io.Writer) error {
	if len(t.Setup) == 0 {
		return nil
	}
	admin, err := t.adminDir(ctx)
	if admin == "" {
		return cmp.Or(err, fmt.Errorf("%s is not a worktree", t.Dir))
	}
	unlock, err := lock(ctx, filepath.Join(admin, "muster-turn"))
	if err != nil {
		return err
	}
	defer unlock()
	done := filepath.Join(admin, "muster-set-up")
	if exists(done) {
		return nil
	}
	if err := t.run(ctx, t.Dir, t.Setup, output, output); err != nil {
		return fmt.Errorf("setup failed: %w", err)
	}
	return os.WriteFile(done, nil, 0o600)
}
