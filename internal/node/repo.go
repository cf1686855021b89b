package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/worktree"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// Repo is a [repo.NAME] table of the node's config: a git repository in whose
// worktrees agents may run. docs/worktrees.md describes each key.
type Repo struct {
	Path      string        `toml:"path"`
	Worktrees string        `toml:"worktrees"`
	Setup     harness.Words `toml:"setup"`
	Teardown  harness.Words `toml:"teardown"`
	PassEnv   []string      `toml:"pass_env"`
}

// resolved returns the repo with its relative paths resolved against `base`, the config file's directory.
func (r Repo) resolved(base string) Repo {
	r.Path, r.Worktrees = resolve(base, r.Path), resolve(base, r.Worktrees)
	resolvePrograms(base, r.Setup, r.Teardown)
	return r
}

// completeRepos checks the repos, and gives them clean names and absolute paths.
func completeRepos(repos map[string]Repo) (map[string]Repo, error) {
	complete, homes := map[string]Repo{}, map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(repos)) {
		r := repos[given]
		name, refusal := names.Repo("repo", given)
		switch {
		case refusal != nil:
			return nil, refusal
		case r.Path == "":
			return nil, invalid("repo %q needs a path", name)
		}
		var err error
		if r.Path, err = filepath.Abs(r.Path); err != nil {
			return nil, err
		}
		// The default is beside the repository, where work outlives the node's data directory and a person would
		// look for it.
		if r.Worktrees, err = filepath.Abs(cmp.Or(r.Worktrees, r.Path+".worktrees")); err != nil {
			return nil, err
		}
		if other, shared := homes[r.Worktrees]; shared {
			return nil, invalid("the repos %q and %q would both keep their worktrees in %s", other, name, r.Worktrees)
		}
		complete[name], homes[r.Worktrees] = r, name
	}
	return complete, nil
}

// tree describes one of the repo's worktrees. The name is checked here as well as by the server, since it becomes a path.
func (r Repo) tree(name, base string) (worktree.Tree, error) {
	name, nameErr := names.Worktree("worktree.name", name)
	base, baseErr := names.Revision("worktree.base", base)
	if err := cmp.Or(nameErr, baseErr); err != nil {
		return worktree.Tree{}, err
	}
	t := worktree.Tree{Name: name, Base: base, Repo: r.Path, Dir: filepath.Join(r.Worktrees, worktree.Folder(name))}
	// Git, setup and teardown run code from the repository, so they get an agent's environment, without the node's
	// secrets.
	env := harness.NodeEnv(r.PassEnv)
	env["MUSTER_REPO"], env["MUSTER_WORKTREE"] = t.Repo, t.Dir
	t.Env = env.List()
	var err error
	if t.Git, err = exec.LookPath("git"); err != nil {
		return t, err
	}
	if t.Setup, err = withProgramPath(r.Setup); err != nil {
		return t, fmt.Errorf("setup: %w", err)
	}
	if t.Teardown, err = withProgramPath(r.Teardown); err != nil {
		return t, fmt.Errorf("teardown: %w", err)
	}
	return t, nil
}

// withProgramPath finds a command's program now, because a shim has no PATH.
func withProgramPath(command harness.Words) (_ []string, err error) {
	if command = slices.Clone(command); len(command) > 0 {
		command[0], err = exec.LookPath(command[0])
	}
	return command, err
}

// describeRepos returns a capability for each repo, with the problem if git cannot use it.
func describeRepos(ctx context.Context, repos map[string]Repo) (capabilities []events.Capability) {
	const checkTimeout = 10 * time.Second
	for _, name := range slices.Sorted(maps.Keys(repos)) {
		c := events.Capability{Name: wire.CapRepo + name}
		tree, err := repos[name].tree("check", "")
		if err == nil {
			ctx, cancel := context.WithTimeout(ctx, checkTimeout)
			err = tree.Check(ctx)
			cancel()
		}
		if err != nil {
			c.Metadata.Problem, c.Metadata.CheckFailed = err.Error(), true
		}
		capabilities = append(capabilities, c)
	}
	return capabilities
}
