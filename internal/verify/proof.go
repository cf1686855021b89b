package verify

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// checkSpawnProof checks that a spawn that completes now has a living agent.
func (c *Checker) checkSpawnProof(v *invocation, out api.SpawnOutput) {
	a := c.roster[v.AgentID]
	switch {
	case v.AgentID == "":
		c.violation(SpawnProof, "spawn %s completed, and no agent registered for it", v.InvocationID)
	case a == nil:
		c.violation(SpawnProof, "spawn %s completed after its agent %s exited", v.InvocationID, v.AgentID)
	case a.stopping:
		c.violation(SpawnProof, "spawn %s completed while its agent %s was being stopped", v.InvocationID, v.AgentID)
	case !out.Spawned || out.AgentID != a.AgentID || out.Name != a.AgentName || out.NodeID != a.NodeID:
		c.violation(SpawnProof, "the output of spawn %s is %+v, and its agent is %+v", v.InvocationID, out, a.AgentRef)
	default:
		c.byCommitEnd(func() bool { return a.started != nil && a.started.Confirmed == out.Confirmed },
			SpawnProof, "spawn %s completed with confirmed: %t, and no agent.started says the same", v.InvocationID, out.Confirmed)
	}
}

// checkReleaseProof checks that the log backs what a release that completes now claims.
func (c *Checker) checkReleaseProof(v *invocation, out api.ReleaseOutput) {
	id := v.InvocationID
	if !out.Released || !out.RosterAbsent || out.AgentID != v.AgentID || out.Name != v.AgentName {
		c.violation(ReleaseProof, "release %s completed without saying that %s %q is off the roster", id, v.AgentID, v.AgentName)
	}
	if out.ProcessAbsent != out.Confirmed || out.Confirmed != (out.AttestedBy != nil) {
		c.violation(ReleaseProof, "release %s gives process_absent, confirmed and attested_by that disagree", id)
		return
	}
	wasProcess := c.claimed("agent id", v.AgentID)
	if v.AgentID != "" && !wasProcess && !c.claimed("identity id", v.AgentID) {
		c.violation(ReleaseProof, "release %s is of %s, which was never on the roster", id, v.AgentID)
	}
	c.byCommitEnd(func() bool { return c.roster[v.AgentID] == nil && c.invocations[v.release.SpawnID] == nil },
		ReleaseProof, "release %s completed, and %q is still on the roster or being spawned", id, v.AgentName)

	key := launchOf(events.AgentRef{AgentID: v.AgentID, AgentName: v.AgentName, NodeID: v.NodeID, InvocationID: v.release.SpawnID})
	if !out.Confirmed {
		c.byCommitEnd(func() bool {
			d := c.doubts[key]
			return v.release.Force || c.nodes[v.NodeID] == nil && v.NodeID != "" || d != nil && d.excused
		}, Unconfirmed, "release %s completed unconfirmed, with no lost node, force or allow_unconfirmed", id)
		return
	}
	c.byCommitEnd(func() bool { return c.doubts[key] == nil },
		ReleaseProof, "release %s claims that the process of %q is gone, and its node has not said so", id, v.AgentName)
	if by := *out.AttestedBy; by != v.NodeID && (wasProcess || by != api.AttestedByServer) {
		c.violation(ReleaseProof, "release %s is attested by %s, and the process was on node %s", id, by, v.NodeID)
	}
}
