package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gofrs/flock"
)

// Binary returns the path of the muster binary, building it if it is out of date.
// Under -short it skips the test, which keeps every black-box test out of the quick loop.
func Binary(t testing.TB) string {
	t.Helper()
	skipIfShort(t)
	path, err := Build()
	if err != nil {
		t.Fatalf("building muster: %v", err)
	}
	return path
}

// Build is Binary for a program that is not a test.
var Build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("MUSTER_BIN"); path != "" {
		_, err := os.Stat(path)
		return path, err
	}
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	return build(root)
})

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs the built binary, and -short leaves that out")
	}
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// build returns the path of the muster of a source tree, which it links if it is out of date.
func build(root string, flags ...string) (string, error) {
	return buildProgram(root, "muster", "./cmd/muster", flags...)
}

// buildProgram is build for any program of the tree's module, or of one that it requires.
func buildProgram(root, name, pkg string, flags ...string) (string, error) {
	if err := touchSources(root); err != nil {
		return "", err
	}

	// Test packages run side by side. The first to get the lock links, and the rest find nothing to do.
	path := filepath.Join(root, ".cache", name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(path + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", slices.Concat([]string{"build", "-buildvcs=false", "-o", path}, flags, []string{pkg})...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "CGO_ENABLED=0") // as it is released
	return path, run(cmd)
}

// run runs a command, and puts its output in the error if it fails.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return nil
}

// touchSources opens every directory of the module. go test caches a result
// until something that the test opened changes, and cannot see what a child
// process compiled.
func touchSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
