package worktree

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A name and a path do not identify a worktree. If a node's data directory is copied, either machine may hold the
// link, and each may have a folder of that name. So a worktree is given a random mark, which the server keeps and
// sends back with each later order.

func markFile(admin string) string { return filepath.Join(admin, "muster-mark") }

// readMark returns the mark of the worktree that has this admin folder, or "" if it has none.
func readMark(admin string) (string, error) {
	mark, err := os.ReadFile(markFile(admin))
	if errors.Is(err, os.ErrNotExist) {
		return "", nil
	}
	return string(mark), err
}

// ensureMark returns the mark of a worktree that exists, and gives it one if need be. The repository must be locked.
func (t Tree) ensureMark(ctx context.Context) (string, error) {
	admin, err := t.adminDir(ctx)
	if admin == "" || err != nil {
		return "", cmp.Or(err, fmt.Errorf("%s is not a worktree", t.Dir))
	}
	if mark, err := readMark(admin); mark != "" || err != nil {
		return mark, err
	}
	mark := rand.Text()
	return mark, renameio.WriteFile(markFile(admin), []byte(mark), 0o600, renameio.WithTempDir(admin))
}

// isAnother reports whether the folder is a worktree, but not the one that the server means.
func (t Tree) isAnother(ctx context.Context) (bool, error) {
	admin, err := t.adminDir(ctx)
	if t.Mark == "" || admin == "" || err != nil {
		return false, err
	}
	mark, err := readMark(admin)
	return mark != t.Mark, err
}
