package verify_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/verify"
)

func TestWorktreeFaultsAreFound(t *testing.T) {
	tree := events.WorktreeRef{Repo: "app", Name: "T1", NodeID: n1.NodeID}
	into := func(name string) *requested {
		return with(spawn(name), func(r *requested) { r.Spawn.Worktree = &events.Worktree{Repo: "app", Name: "T1"} })
	}
	inUse := func() *log {
		return newLog().commit(into("a"), dispatched("a"), registered("a"), &events.WorktreeCreated{WorktreeRef: tree})
	}
	vacant := func() *log { return inUse().commit(failed("a"), exited("a", events.ExitSpawnFailed)) }
	ref := events.InvocationRef{InvocationID: "inv_rm", Action: events.ActionRemoveWorktree, NodeID: n1.NodeID}
	ask := func(force bool) *requested {
		return &requested{InvocationRef: ref, DeadlineMs: 1000, Removal: &events.RemovalTerms{WorktreeRef: tree, Force: force}}
	}
	removed := func(confirmed bool) *events.WorktreeRemoved {
		return &events.WorktreeRemoved{WorktreeRef: tree, InvocationID: ref.InvocationID, Confirmed: confirmed}
	}
	done := &events.InvocationCompleted{InvocationRef: ref, Output: []byte("{}")}
	elsewhere := with(dispatched("b"), func(d *events.InvocationDispatched) { d.NodeID = "node_2" })

	for _, good := range []*log{vacant().commit(ask(false), removed(true), done), vacant().commit(ask(true), removed(false), done)} {
		if r := good.check(); len(r.Findings) > 0 {
			t.Error(r.Findings)
		}
	}
	for says, l := range map[string]*log{
		"is on node node_1":  vacant().commit(into("b"), elsewhere),
		"a second time":      vacant().commit(&events.WorktreeCreated{WorktreeRef: tree}),
		"its node is online": vacant().commit(&events.WorktreeLost{WorktreeRef: tree}),
		"agents use it":      inUse().commit(ask(true)),
		"during its removal": vacant().commit(ask(false), into("b"), dispatched("b")),
		"no open invocation": vacant().commit(removed(true)),
		"without force":      vacant().commit(ask(false), removed(false), done),
		"it was not removed": vacant().commit(ask(false), done),
	} {
		found := l.check().Findings
		if !slices.ContainsFunc(found, func(f verify.Finding) bool { return f.Check == verify.Worktrees && strings.Contains(f.Message, says) }) {
			t.Errorf("no finding says %q: %v", says, found)
		}
	}
}
