package dispatcher

import (
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// likeness returns a digest that is equal for spawns whose processes get the same input, apart from their names.
func (c *spawn) likeness(tx *decide.Tx) string {
	in := &c.in
	return digest(tx, slices.Concat([]string{"likeness", in.Task, in.Cwd, in.Model, in.SessionRef, string(wire.JSON(in.Env))}, in.Args)...)[:12]
}

// askForRepo ties a spawn that has a "repo" to the nodes with that repository key. Callers also
// use the field as a mere label, so if no node has the key the spawn only gets a warning.
func (c *spawn) askForRepo(tx *decide.Tx, terms *events.SpawnTerms) {
	repo, _ := input.As[string](c.in.Extra["repo"])
	if repo = names.Normal(repo); repo == "" || terms.TargetNodeID != "" || terms.Pool != nil || terms.Worktree != nil {
		return
	}
	for n := range tx.NodesByLoad() {
		if n.HasRepo(repo) {
			terms.Repo = repo
			return
		}
	}
	warning := fmt.Sprintf("no node has %.128q among its repo_keys, so repo does not choose the node", repo)
	if !slices.Contains(c.warnings, warning) { // a command is decided again after a commit that failed
		c.warnings = append(slices.Clip(c.warnings), warning)
	}
}
