package worktree

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/agentlog"
)

const (
	// maxNamed is how many files, and how many commits, a refusal names.
	maxNamed = 10
	// quotedBytes is how much of the end of a failed teardown's output is quoted.
	quotedBytes = 2 << 10
)

// Remove runs the teardown command, removes the worktree, and deletes its branch
// if muster made that. It returns the commit that the branch was at. Without
// force it fails with fault.WorktreeUnsaved rather than lose work. Repeating it is safe.
func (t Tree) Remove(ctx context.Context, force bool) (tip string, err error) {
	if another, err := t.isAnother(ctx); another || err != nil || t.Mark == "" && !exists(t.Dir) {
		return "", err
	}
	if !force {
		if err := t.refuseUnsaved(ctx); err != nil {
			return "", err
		}
	}
	if err := t.tearDown(ctx); err != nil && (!force || ctx.Err() != nil) {
		return "", err
	}

	unlock, err := t.lockRepo(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if !force {
		// Meanwhile teardown may have written, or the only other branch with these commits may have been removed.
		if err := t.refuseUnsaved(ctx); err != nil {
			return "", err
		}
	}
	if tip, err = t.branchTip(ctx); err != nil {
		return "", err
	}
	if err := t.removeFolder(ctx, force); err != nil {
		return "", err
	}
	if tip == "" {
		return "", nil
	}
	return tip, t.removeBranch(ctx)
}

// removeBranch deletes the branch if muster made it. One that somebody has since
// checked out elsewhere becomes theirs, as git would refuse to delete it.
func (t Tree) removeBranch(ctx context.Context) error {
	if own, err := t.ask(ctx, "config", "--get", t.ownBranchKey()); own == "" {
		return err
	}
	checkouts, err := t.git(ctx, t.Repo, "worktree", "list", "--porcelain")
	if err != nil {
		return err
	}
	if slices.Contains(strings.Split(checkouts, "\n"), "branch "+t.ref()) {
		_, err = t.git(ctx, t.Repo, "config", "--unset", t.ownBranchKey())
	} else {
		_, err = t.git(ctx, t.Repo, "branch", "-D", "--", t.Name)
	}
	return err
}

func (t Tree) tearDown(ctx context.Context) error {
	if admin, err := t.adminDir(ctx); admin == "" || len(t.Teardown) == 0 {
		return err
	}
	var output lastBytes
	if err := t.run(ctx, t.Dir, t.Teardown, &output, &output); err != nil {
		return fmt.Errorf("teardown failed: %w: %s", err, oneLine(agentlog.Text(output)))
	}
	return nil
}

// lastBytes keeps the last quotedBytes of what is written to it, so that a teardown cannot fill the daemon's memory.
type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = slices.Delete(*b, 0, max(len(*b)-quotedBytes, 0))
	return len(p), nil
}

func (t Tree) removeFolder(ctx context.Context, force bool) error {
	admin, err := t.adminDir(ctx)
	switch {
	case err != nil:
		return err
	case admin != "" && force:
		return t.discard(ctx)
	case admin != "":
		_, err := t.git(ctx, t.Repo, "worktree", "remove", "--", t.Dir)
		return err
	case force && t.Mark != "": // Its .git file was deleted, so git will not touch it.
		if err := os.RemoveAll(t.Dir); err != nil {
			return err
		}
	}
	// This clears git's record of a folder that is gone, and fails if there is no record either.
	_, _ = t.git(ctx, t.Repo, "worktree", "remove", "--", t.Dir)
	return nil
}

// refuseUnsaved fails with a list of the work that exists only in the worktree or on its branch, if there is any.
func (t Tree) refuseUnsaved(ctx context.Context) error {
	admin, err := t.adminDir(ctx)
	if err != nil {
		return err
	}
	if admin == "" && exists(t.Dir) {
		return fault.New(fault.WorktreeUnsaved, "%s is not a git worktree, so nothing shows that its files are saved", t.Dir)
	}
	// The agent may have left the branch, so the commits under its HEAD count as well.
	where, changes, tips := t.Repo, "", []string(nil)
	if admin != "" {
		where, tips = t.Dir, []string{"HEAD"}
		// The options override settings that would hide files.
		if changes, err = t.git(ctx, t.Dir, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"); err != nil {
			return err
		}
	}
	if tip, err := t.branchTip(ctx); err != nil {
		return err
	} else if tip != "" {
		tips = append(tips, tip)
	}
	args := append([]string{"rev-list", "--no-commit-header", "--format=%h %s"}, tips...)
	commits, err := t.git(ctx, where, append(args, "--not", "--exclude="+t.Name, "--branches", "--remotes", "--")...)
	if err != nil || changes+commits == "" {
		return err
	}
	return fault.New(fault.WorktreeUnsaved, "%s has work that is saved nowhere else.%s%s Merge or push it, or use force to throw it away",
		t.Dir, sentence("Changes", changes), sentence("Commits that no other branch has", commits))
}

// sentence lists the first lines of git's output after a heading. It stays well within a node's message.
func sentence(heading, lines string) string {
	if lines == "" {
		return ""
	}
	all := strings.Split(lines, "\n")
	var named []string
	for _, line := range all[:min(len(all), maxNamed)] {
		named = append(named, fmt.Sprintf("%.120s", strings.TrimSpace(line)))
	}
	if len(all) > maxNamed {
		named = append(named, fmt.Sprintf("and %d more", len(all)-maxNamed))
	}
	return " " + heading + ": " + strings.Join(named, "; ") + "."
}
