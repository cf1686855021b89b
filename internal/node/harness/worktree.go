package harness

import (
	"cmp"
	"fmt"
	"path/filepath"
)

// InWorktree returns the harness for an agent that runs in a worktree, whose folder need not exist yet.
func (h Harness) InWorktree(dir string) Harness {
	h.worktree = dir
	return h
}

// workingDir returns where an agent starts, given its caller's cwd.
func (h Harness) workingDir(asked string) (string, error) {
	if h.worktree != "" {
		if asked != "" && !filepath.IsLocal(asked) {
			return "", fmt.Errorf("cwd: %q is not a relative path inside the worktree", asked)
		}
		return filepath.Join(h.worktree, asked), nil
	}
	dir := cmp.Or(asked, h.Cwd)
	if asked != "" && !filepath.IsAbs(asked) {
		dir = filepath.Join(h.Cwd, asked)
	}
	return dir, checkDir(dir)
}

// NodeEnv is what a command inherits from the node: the basic variables, and those that passEnv names.
func NodeEnv(passEnv []string) Env {
	env, _ := Harness{PassEnv: passEnv}.env() // Only an env_file can fail.
	return env
}
