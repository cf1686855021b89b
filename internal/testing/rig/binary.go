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
func Binary(t testing.TB) string {
	t.Helper()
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
	return build("muster", "./cmd/muster")
})

// Stamped returns the path of a muster binary that says it has this version.
func Stamped(t testing.TB, version string) string {
	t.Helper()
	path, err := build("muster-"+version, "./cmd/muster", "-ldflags=-s -w -X github.com/muster/muster/internal/version.stamped="+version)
	if err != nil {
		t.Fatalf("building muster %s: %v", version, err)
	}
	return path
}

func moduleRoot() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(goMod))), err
}

// build returns the path of a program, which it links if it is out of date.
func build(name, pkg string, flags ...string) (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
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
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return path, nil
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
