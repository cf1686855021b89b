package tenants

import (
	"fmt"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// checkUnused is a command that changes nothing, and is refused if the workspace is in use.
type checkUnused struct{}

func (checkUnused) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	return decide.Outcome{}, inUse(tx.State)
}

// inUse refuses the removal of a workspace that has, or is about to have, a process or a machine that only the
// workspace can stop. It returns nil if there is none. Idle nodes and identities do not count.
func inUse(state *projections.State) *fault.Error {
	var agents, spawns, stops, poolNodes int
	for _, n := range state.Nodes() {
		agents += n.Agents
		stops += len(state.StopsOn(n.ID))
		if n.Pool.Name != "" && !n.Removed {
			poolNodes++
		}
	}
	for _, v := range state.OpenInvocations() {
		if v.Action == events.ActionSpawn {
			spawns++
		}
	}
	jobs := state.JobRows().Counts()

	var found []string
	for _, kind := range []struct {
		count        int
		what, remedy string
	}{
		{jobs.Waiting + jobs.Running, "jobs that have not ended", "'muster cancel' ends one"},
		{spawns, "spawns that have not ended", "'muster release' withdraws one"},
		{agents, "agents that have not exited", "'muster release' stops one"},
		{stops, "stops that a node has yet to confirm", "wait, or forget the node with 'muster node rm'"},
		{poolNodes, "nodes that a pool made", "'muster pools rm' tears them down"},
	} {
		if kind.count > 0 {
			found = append(found, fmt.Sprintf("%s: %d (%s)", kind.what, kind.count, kind.remedy))
		}
	}
	if len(found) == 0 {
		return nil
	}
	return fault.New(fault.WorkspaceInUse, "%q has %s", state.Workspace().Name, strings.Join(found, "; "))
}
