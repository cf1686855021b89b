package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// Releases are the commits that have been released, oldest first.
var Releases = []string{"bb82d9f"}

// ReleaseSource returns a folder that holds the source of a release. It skips
// the test where git cannot supply that, as in a shallow clone or an archive.
func ReleaseSource(t testing.TB, commit string) string {
	t.Helper()
	skipIfShort(t)
	root, err := moduleRoot()
	if err != nil {
		t.Fatal(err)
	}
	if err := exec.Command("git", "-C", root, "cat-file", "-e", commit+"^{commit}").Run(); err != nil {
		t.Skipf("git does not have release %s (%v): this needs a clone with its whole history", commit, err)
	}
	dir := filepath.Join(root, ".cache", "release-"+commit)
	if err := unpack(root, commit, dir); err != nil {
		t.Fatalf("unpacking release %s: %v", commit, err)
	}
	return dir
}

// unpack writes a commit's files to dir, unless an earlier run has. It renames
// the folder into place, so that a run which is cut short leaves no half of one.
func unpack(repository, commit, dir string) error {
	if err := os.MkdirAll(dir+".new", 0o755); err != nil {
		return err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	archive := filepath.Join(dir+".new", "source.tar")
	if err := run(exec.Command("git", "-C", repository, "archive", "--output", archive, commit)); err != nil {
		return err
	}
	if err := run(exec.Command("tar", "-C", dir+".new", "-xf", archive)); err != nil {
		return err
	}
	return os.Rename(dir+".new", dir)
}

// ReleaseBinary returns the path of a release's muster, which says that its version is [ReleaseVersion].
func ReleaseBinary(t testing.TB, commit string) string {
	t.Helper()
	path, err := build(ReleaseSource(t, commit), "-ldflags=-s -w -X github.com/muster/muster/internal/version.stamped="+ReleaseVersion(commit))
	if err != nil {
		t.Fatalf("building release %s: %v", commit, err)
	}
	return path
}

// ReleaseVersion is the version that [ReleaseBinary] stamps on a release.
func ReleaseVersion(commit string) string { return "v1.0.0-" + commit }
