package cgroup

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// A plain folder stands for the cgroup file system, so that no test touches a real cgroup.
func TestOnlyAPlainDelegationCounts(t *testing.T) {
	mount := t.TempDir()
	for _, dir := range []string{"marked/muster", "marked/other", "unmarked/muster"} {
		if err := os.MkdirAll(filepath.Join(mount, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	marked := filepath.Join(mount, "marked")
	if err := unix.Setxattr(marked, "user.delegate", []byte("1"), 0); err != nil {
		t.Skipf("needs extended attributes: %v", err)
	}
	for membership, want := range map[string]string{
		"1:cpu:/\n0::/marked/muster\n": marked,
		"0::/marked\n":                 "",
		"0::/marked/other\n":           "",
		"0::/unmarked/muster\n":        "",
		"4:memory:/marked/muster\n":    "",
		"":                             "",
	} {
		if got := delegated(mount, membership); got != want {
			t.Errorf("%q gave %q, want %q", membership, got, want)
		}
	}
}
