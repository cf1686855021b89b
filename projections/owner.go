package projections

import (
	"slices"
	"strings"
)

// ownerIndex is the writer's index of what must end with a roster entry, by that entry's id.
const ownerIndex = "owner"

// ownerPath has no key for an agent that is stopping, as nothing more is to be done about it.
func (a *Agent) ownerPath() path {
	if !a.Owned || a.Stopping {
		return path{}
	}
	return path{ownerIndex, a.ParentID, a.ID}
}

func (v *Invocation) ownerPath() path {
	if !v.Spawn.Owned {
		return path{}
	}
	return path{ownerIndex, v.CallerID, v.InvocationID}
}

// SpawnsOwnedBy returns the open spawns that must end with an entry, oldest first.
func (s *State) SpawnsOwnedBy(ownerID string) []*Invocation {
	return invocations.all(s, key(ownerIndex, ownerID))
}

// AgentsOwnedBy returns the roster entries that must end with an entry, and are not yet being stopped.
func (s *State) AgentsOwnedBy(ownerID string) []*Agent {
	return agents.all(s, key(ownerIndex, ownerID))
}

// Owners returns the id of every entry, on the roster or not, that still owns an open spawn or an agent that is
// not being stopped.
func (s *State) Owners() (ids []string) {
	prefix := key(ownerIndex)
	collect := func(k, _ string) bool {
		rest, inIndex := strings.CutPrefix(k, prefix)
		if inIndex {
			owner, _, _ := strings.Cut(rest, "\x00")
			ids = append(ids, owner)
		}
		return inIndex
	}
	agents.cache(s).index.Ascend(prefix, collect)
	invocations.cache(s).index.Ascend(prefix, collect)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// findParent completes a row of format 3, which has no ParentID. The first of an
// agent's callers is the one that spawned it.
func (a *Agent) findParent() {
	switch {
	case a.ParentID != "":
	case a.Deferred != nil:
		a.ParentID = a.Deferred.CallerID
	case a.SpawnID != "" && len(a.Callers) > 0:
		a.ParentID = a.Callers[0]
	}
}
