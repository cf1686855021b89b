package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// AgentPrograms are the coding agents that presets look for on the PATH.
var AgentPrograms = []string{"claude", "codex", "gemini"}

// ToolPath is the developer's PATH without their coding agents. Those may be
// logged in, and call their makers' hosts, so no test may ever find one.
var ToolPath = sync.OnceValue(func() string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for i, dir := range dirs {
		holds := func(program string) bool {
			_, err := os.Lstat(filepath.Join(dir, program))
			return err == nil
		}
		if !slices.ContainsFunc(AgentPrograms, holds) {
			continue
		}
		var err error
		if dirs[i], err = withoutAgents(dir); err != nil {
			panic(fmt.Errorf("hiding the coding agents in %s: %w", dir, err))
		}
	}
	return strings.Join(dirs, string(filepath.ListSeparator))
})

// withoutAgents returns a directory of links to the other programs in dir.
func withoutAgents(dir string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	programs, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	links := filepath.Join(root, ".cache", "path", strings.ReplaceAll(dir, "/", "_"))
	if err := os.MkdirAll(links, 0o755); err != nil {
		return "", err
	}
	for _, program := range programs {
		if name := program.Name(); !slices.Contains(AgentPrograms, name) {
			if err := os.Symlink(filepath.Join(dir, name), filepath.Join(links, name)); err != nil && !errors.Is(err, fs.ErrExist) {
				return "", err
			}
		}
	}
	return links, nil
}
