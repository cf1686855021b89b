package dispatcher

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// maxReleases bounds the open releases of one agent, which must all end in one commit.
const maxReleases = 128

type release struct {
	admission
	in api.ReleaseInput
}

func newRelease(r Invoke) (decide.Command, *fault.Error) {
	in, s := input.Read(r.Input), api.ReleaseInput{}
	input.Take(in, &s.Name, "name", "agent_name", "agent")
	input.Take(in, &s.AgentID, "agent_id")
	input.Take(in, &s.Reason, "reason")
	input.Take(in, &s.GraceMs, "grace_ms")
	input.Take(in, &s.DeadlineMs, "deadline_ms")
	input.Take(in, &s.Force, "force")
	input.Take(in, &s.DeleteAgent, "delete_agent")
	input.TakeIfShaped(in, &s.SpawnID, "spawn_id", "the id of a spawn", decodeSpawnID)

	if s.Name, s.AgentID = names.Normal(s.Name), names.Normal(s.AgentID); s.Name == "" && s.AgentID == "" && s.SpawnID == "" {
		in.Refuse("name or agent_id is required")
	}
	if len(s.Reason) > wire.MaxTextBytes {
		in.Refuse("reason has %d bytes, and the limit is %d", len(s.Reason), wire.MaxTextBytes)
	}
	s.GraceMs = cmp.Or(s.GraceMs, new(int64(api.DefaultGraceMs)))
	in.CheckMs("grace_ms", *s.GraceMs)
	in.CheckMs("deadline_ms", s.DeadlineMs)
	// A longer grace moves the default deadline with it.
	s.DeadlineMs = cmp.Or(s.DeadlineMs, api.DefaultReleaseDeadlineMs+max(0, *s.GraceMs-api.DefaultGraceMs))
	if err := in.Failure(); err != nil {
		return nil, err
	}
	return &release{admit(r, events.ActionRelease, in), s}, nil
}

func decodeSpawnID(raw json.RawMessage) (string, bool) {
	id, _ := input.As[string](raw)
	id = names.Normal(id)
	return id, strings.HasPrefix(id, "inv_")
}

func (c *release) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	launch, err := c.bind(tx)
	if err == nil {
		err = c.check(tx, launch)
	}
	if err != nil {
		return decide.Outcome{}, err
	}
	v := c.accept(tx, events.InvocationRequested{
		InvocationRef: events.InvocationRef{AgentID: launch.AgentID, AgentName: launch.AgentName, NodeID: launch.NodeID},
		DeadlineMs:    c.in.DeadlineMs, Release: &events.ReleaseTerms{SpawnID: launch.InvocationID, Force: c.in.Force},
	})
	c.carryOut(tx, v, launch)
	return decide.Outcome{ID: v.InvocationID}, nil
}

// bind picks the launch that this release will stop. The choice is final, so the release cannot hit a later agent
// of the same name.
func (c *release) bind(tx *decide.Tx) (events.AgentRef, *fault.Error) {
	if c.in.AgentID == "" && c.in.SpawnID != "" {
		return c.bindSpawn(tx)
	}
	if c.in.AgentID == "" {
		if v := tx.SpawnNamed(c.in.Name); v != nil && tx.ReachesLaunch(c.CallerID, v.Launch()) {
			return v.Launch(), nil
		}
		if last := tx.LastUse(c.in.Name); last != nil && tx.ReachesLaunch(c.CallerID, *last) {
			return *last, nil
		}
	}
	wanted := cmp.Or(c.in.AgentID, c.in.Name) // people paste an id where a name is asked for
	a := tx.Agent(wanted)
	if a == nil || !tx.Reaches(c.CallerID, a.ID) {
		return events.AgentRef{}, projections.NoSuchAgent(wanted)
	}
	if c.in.Name != "" && c.in.Name != a.Name && c.in.Name != a.ID {
		return events.AgentRef{}, fault.New(fault.InvalidRequest, "%s is called %q, not %.128q", a.ID, a.Name, c.in.Name)
	}
	if v := tx.SpawnNamed(a.Name); v != nil && a.Deferred != nil && a.OnRoster() {
		return v.Launch(), nil
	}
	return a.Ref(), nil
}

func (c *release) bindSpawn(tx *decide.Tx) (events.AgentRef, *fault.Error) {
	v := tx.Invocation(c.in.SpawnID)
	if v == nil || v.Spawn == nil || !tx.ReachesLaunch(c.CallerID, v.Launch()) {
		return events.AgentRef{}, fault.New(fault.InvocationNotFound, "no spawn has the id %.128q", c.in.SpawnID)
	}
	if c.in.Name != "" && c.in.Name != v.AgentName {
		return events.AgentRef{}, fault.New(fault.InvalidRequest, "%s is the spawn of %q, not of %.128q", v.InvocationID, v.AgentName, c.in.Name)
	}
	return v.Launch(), nil
}

func (c *release) check(tx *decide.Tx, launch events.AgentRef) *fault.Error {
	if c.Node != "" {
		n, err := c.findNode(tx, c.Node)
		if err != nil {
			return err
		}
		if n.ID != launch.NodeID {
			return fault.New(fault.AgentNotFound, "%s is not on node %s", launch.AgentName, n.Name)
		}
	}
	if a := tx.Agent(launch.AgentID); a != nil && a.OnRoster() && a.NodeID == "" && a.Deferred == nil && !c.in.DeleteAgent {
		err := fault.New(fault.AgentHostUnavailable, "%s is an identity with no process to stop: delete_agent removes it", a.Name)
		err.Retryable, err.RetryAfterMs = false, 0
		return err
	}
	if len(tx.ReleasesOf(projections.StopKey(launch))) >= maxReleases {
		return fault.New(fault.WorkspaceBusy, "%d releases of %s are already open", maxReleases, launch.AgentName)
	}
	return nil
}

func (c *release) carryOut(tx *decide.Tx, v *projections.Invocation, launch events.AgentRef) {
	a, stopKey := tx.Agent(launch.AgentID), projections.StopKey(launch)
	// An identity has no process, and nor has a deferred agent whose spawn is yet to register.
	if a := tx.AgentNamed(launch.AgentName); a != nil && a.NodeID == "" && (a.ID == launch.AgentID || tx.OpenInvocation(launch.InvocationID) != nil) {
		tx.FailHandled(a)
		tx.Emit(v.Cause, &events.IdentityRemoved{IdentityRef: a.Identity()})
	}
	onRoster := a != nil && a.OnRoster() && a.NodeID != ""
	mayRun := onRoster || tx.Stop(stopKey) != nil || tx.AwaitsProof(a)
	if n := tx.Node(launch.NodeID); a == nil && n != nil && !n.Removed && decide.WrittenOff(n, tx.Invocation(launch.InvocationID)) {
		mayRun = true // The node has enrolled again, so it can be asked afresh.
	}
	if spawn := tx.OpenInvocation(launch.InvocationID); spawn != nil {
		mayRun = tx.MayHaveStarted(spawn)
		tx.Fail(spawn, fault.New(fault.SpawnCancelled, "%s was released by %s before it was confirmed", launch.AgentName, v.InvocationID))
	}
	if !mayRun {
		tx.CompleteRelease(v, attester(tx, a, launch))
		return
	}

	tx.OweStop(v.Cause, events.AgentStopRequested{AgentRef: launch, Reason: events.StopRelease, GraceMs: *c.in.GraceMs, ReleaseReason: c.in.Reason})
	if !c.in.Force {
		tx.Emit(v.Cause, &events.InvocationDispatched{InvocationRef: v.InvocationRef, NodeName: tx.Node(v.NodeID).Name})
		return
	}
	if onRoster {
		tx.Exit(a, decide.Ending{Reason: events.ExitReleased})
	}
	tx.CompleteRelease(v, "")
}

// attester returns who vouches that a launch has no process: the server, its node, or nobody (""). It is called
// only when no stop is owed.
func attester(tx *decide.Tx, a *projections.Agent, launch events.AgentRef) string {
	n := tx.Node(launch.NodeID)
	switch {
	case n == nil, a == nil && n.Exact():
		return api.AttestedByServer
	case a != nil && a.Absent, a == nil && n.CanConfirm() && !n.Removed:
		return n.ID
	}
	return ""
}
