package harness

import (
	"path/filepath"
	"slices"

	"github.com/muster/muster/internal/wire"
)

// cwdPlaceholder stands for the folder as a JSON string. That is a TOML string too,
// so a folder's name cannot add settings to an argument in either language.
const cwdPlaceholder = "{cwd_json}"

// trusts reports whether dir is, or lies within, a folder that the operator listed or the
// agent's worktree. It goes by where a path really leads, so neither ".." nor a link can borrow trust.
func (h Harness) trusts(dir string) bool {
	dir = realPath(dir)
	return slices.ContainsFunc(append(slices.Clip(h.Trust), h.worktree), func(listed string) bool {
		within, err := filepath.Rel(realPath(listed), dir)
		return listed != "" && err == nil && filepath.IsLocal(within)
	})
}

// trustArgs tells the program what the operator has decided about dir.
func (h Harness) trustArgs(dir string) []string {
	if !h.trusts(dir) {
		return h.UntrustedArgs
	}
	return replace(h.TrustArgs, cwdPlaceholder, string(wire.JSON(realPath(dir))))
}

// realPath is the absolute path with its links followed, as far as it exists. A worktree may not yet.
func realPath(path string) string {
	if abs, err := filepath.Abs("."); err == nil && !filepath.IsAbs(path) {
		path = abs + string(filepath.Separator) + path // Join would resolve ".." before the links.
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	path = filepath.Clean(path)
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
