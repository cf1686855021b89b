package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/muster/muster/events"
)

// megabytes is a size flag that is kept in MiB, as the API takes it. A bare number is MiB too.
type megabytes int64

func (m *megabytes) Type() string   { return "size" }
func (m *megabytes) String() string { return strconv.FormatInt(int64(*m), 10) }

func (m *megabytes) Set(s string) error {
	s = strings.ToLower(strings.TrimSpace(s))
	number := strings.TrimRight(s, "mgtib")
	units := map[string]float64{"": 1, "m": 1, "mb": 1, "mi": 1, "mib": 1, "g": 1 << 10, "gb": 1 << 10, "gi": 1 << 10, "gib": 1 << 10}
	unit, known := units[s[len(number):]]
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if inRange := n >= 0 && n < 1<<40; err != nil || !known || !inRange {
		return errors.New("want a size such as 512M or 4G")
	}
	*m = megabytes(math.Ceil(n * unit))
	return nil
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
