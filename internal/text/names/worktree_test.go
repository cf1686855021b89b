package names

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestWorktreeNames(t *testing.T) {
	for typed, want := range map[string]string{"T12": "T12", "  fix-1.2_b  ": "fix-1.2_b", "feature/login": "feature/login", "cafe\u0301": "café", "7": "7"} {
		if got, err := Worktree("name", typed); got != want || err != nil {
			t.Errorf("%q gave %q, %v", typed, got, err)
		}
	}
	for _, bad := range []string{
		"", "..", "../x", "a/../b", "/etc", "a/", "a//b", ".git", "-f", "--force", "a/-b", "a b", "a..b", "a.", "a.lock", "a.lock/b",
		"HEAD", "@", "a@{1}", "a~1", "a^", "a:b", "a*", "a+b", `a\b`, "a\nb", strings.Repeat("a", 300),
	} {
		if got, err := Worktree("name", bad); err == nil {
			t.Errorf("%q was taken as %q", bad, got)
		}
	}
}

func TestRevisions(t *testing.T) {
	for revision, valid := range map[string]bool{"": true, "origin/main": true, "v1.2^{commit}": true, "HEAD~2": true, "-D": false, "a b": false, "a\x00": false} {
		if _, err := Revision("base", revision); (err == nil) != valid {
			t.Errorf("%q: %v", revision, err)
		}
	}
}

func FuzzWorktree(f *testing.F) {
	for _, seed := range []string{"a/b", "../a", "-a", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		name, err := Worktree("name", typed)
		if err == nil && (!filepath.IsLocal(name) || filepath.Clean(name) != name || name[0] == '-' || strings.Contains(name, "+")) {
			t.Errorf("%q was taken as %q", typed, name)
		}
	})
}
