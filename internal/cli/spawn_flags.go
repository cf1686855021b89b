package cli

import (
	"errors"
	"strconv"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/units"
)

// megabytes is a size flag that is kept in MiB, as the API takes it. A bare number is MiB too.
type megabytes int64

func (m *megabytes) Type() string   { return "size" }
func (m *megabytes) String() string { return strconv.FormatInt(int64(*m), 10) }

func (m *megabytes) Set(s string) error {
	mb, err := units.Megabytes(s)
	*m = megabytes(mb)
	return err
}

// worktreeName is a flag that takes REPO/NAME. The name, which is also a branch's, may have slashes of its own.
type worktreeName events.Worktree

func (w *worktreeName) Type() string   { return "string" }
func (w *worktreeName) String() string { return strings.Trim(w.Repo+"/"+w.Name, "/") }

func (w *worktreeName) Set(s string) error {
	if w.Repo, w.Name, _ = strings.Cut(strings.TrimSpace(s), "/"); w.Repo == "" || w.Name == "" {
		return errors.New("want REPO/NAME, such as app/fix-login")
	}
	return nil
}
