package verify_test

import (
	"fmt"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/wire"
)

// log builds a log by hand. The launch called x is the agent agt_x, named x,
// from the spawn inv_x on the node n1. Its release is rel_x.
type log struct {
	events []events.Event
	now    time.Time
}

var n1 = events.NodeRef{NodeID: "node_1", NodeName: "n1"}

// newLog starts with n1 online, long after the writer's grace.
func newLog() *log {
	l := &log{now: time.Date(2026, 3, 14, 9, 0, 0, 0, time.UTC)}
	l.commit(&events.WorkspaceCreated{WorkspaceID: "ws_1"}, &events.WriterStarted{})
	l.commit(&events.NodeEnrolled{NodeRef: n1}, profile(0, wire.CapProbe), &events.NodeOnline{NodeRef: n1})
	return l.wait(time.Hour)
}

func (l *log) commit(payloads ...events.Payload) *log {
	end := uint64(len(l.events) + len(payloads))
	for _, p := range payloads {
		sequence := uint64(len(l.events) + 1)
		l.events = append(l.events, events.Event{
			ID: fmt.Sprintf("%026d", sequence), Workspace: "ws_1", Time: events.At(l.now), Sequence: sequence, CommitEnd: end, Data: p,
		})
	}
	return l
}

func (l *log) wait(d time.Duration) *log {
	l.now = l.now.Add(d)
	return l
}

// busy passes time with an event every second.
func (l *log) busy(d time.Duration) *log {
	for range d / time.Second {
		l.wait(time.Second).commit(&events.Unknown{Type: "later.addition", Data: []byte("{}")})
	}
	return l
}

func (l *log) last() *events.Event { return &l.events[len(l.events)-1] }

// starting takes a launch as far as its registration.
func (l *log) starting(x string) *log {
	return l.commit(spawn(x), dispatched(x)).commit(registered(x))
}

// running takes a launch through a good spawn.
func (l *log) running(x string) *log {
	return l.starting(x).wait(2*time.Second).commit(started(x), spawned(x))
}

// releasing asks for the release of a running launch.
func (l *log) releasing(x string) *log {
	return l.running(x).commit(release(x), stop(x, events.StopRelease))
}

// lost gives up a running launch with its node.
func (l *log) lost(x string) *log {
	return l.running(x).commit(offline()).commit(unconfirmed(exited(x, events.ExitNodeLost)), stop(x, events.StopNodeLost))
}

func (l *log) check() verify.Report {
	c := verify.New(verify.DefaultGrace)
	for _, e := range l.events {
		c.Add(e)
	}
	return c.End(l.now)
}

func with[T any](v *T, change func(*T)) *T {
	change(v)
	return v
}

func profile(maxAgents int, capabilities ...string) *events.NodeUpdated {
	p := events.NodeProfile{MaxAgents: maxAgents}
	for _, name := range append(capabilities, "spawn:sh") {
		p.Capabilities = append(p.Capabilities, events.Capability{Name: name})
	}
	return &events.NodeUpdated{NodeRef: n1, Profile: p}
}

func offline() *events.NodeOffline {
	return &events.NodeOffline{NodeRef: n1, Reason: events.OfflineDisconnected}
}

func ref(x string) events.AgentRef {
	return events.AgentRef{AgentID: "agt_" + x, AgentName: x, NodeID: n1.NodeID, InvocationID: "inv_" + x}
}

func spawnRef(x string) events.InvocationRef {
	return events.InvocationRef{InvocationID: "inv_" + x, Action: events.ActionSpawn, AgentName: x}
}

func releaseRef(x string) events.InvocationRef {
	return events.InvocationRef{InvocationID: "rel_" + x, Action: events.ActionRelease, AgentID: "agt_" + x, AgentName: x, NodeID: n1.NodeID}
}

func spawn(x string) *events.InvocationRequested {
	return &events.InvocationRequested{InvocationRef: spawnRef(x), DeadlineMs: 60_000, Spawn: &events.SpawnTerms{Capability: "spawn:sh", StableMs: 2000}}
}

func dispatched(x string) *events.InvocationDispatched {
	return with(&events.InvocationDispatched{InvocationRef: spawnRef(x), NodeName: n1.NodeName}, func(d *events.InvocationDispatched) { d.NodeID = n1.NodeID })
}

func registered(x string) *events.AgentRegistered {
	return &events.AgentRegistered{AgentRef: ref(x), TokenHash: x}
}

func started(x string) *events.AgentStarted {
	return &events.AgentStarted{AgentRef: ref(x), Confirmed: true}
}

func spawned(x string) *events.InvocationCompleted {
	out := api.SpawnOutput{Spawned: true, Name: x, AgentID: "agt_" + x, NodeID: n1.NodeID, Confirmed: true}
	return &events.InvocationCompleted{InvocationRef: spawnRef(x), Output: wire.JSON(out)}
}

func failed(x string) *events.InvocationFailed {
	return &events.InvocationFailed{InvocationRef: spawnRef(x), Failure: *fault.New(fault.NodeTimeout, "no answer")}
}

func release(x string) *events.InvocationRequested {
	return &events.InvocationRequested{InvocationRef: releaseRef(x), DeadlineMs: 30_000, Release: &events.ReleaseTerms{}}
}

func stop(x string, reason events.StopReason) *events.AgentStopRequested {
	return &events.AgentStopRequested{AgentRef: ref(x), Reason: reason}
}

func stopped(x string) *events.AgentStopCompleted {
	return &events.AgentStopCompleted{AgentRef: ref(x), Confirmed: true}
}

func exited(x string, reason events.ExitReason) *events.AgentExited {
	fleet := events.Fleet{NodeID: n1.NodeID, InvocationID: "inv_" + x}
	return &events.AgentExited{AgentRef: ref(x), Reason: reason, Confirmed: true, Metadata: events.ExitMetadata{Fleet: fleet}}
}

func unconfirmed(e *events.AgentExited) *events.AgentExited {
	e.Confirmed = false
	return e
}

// released completes a release on the word of by, or with no proof if that is empty.
func released(x, by string) *events.InvocationCompleted {
	out := api.ReleaseOutput{Released: true, Name: x, AgentID: "agt_" + x, RosterAbsent: true}
	if by != "" {
		out.ProcessAbsent, out.Confirmed, out.AttestedBy = true, true, &by
	}
	return &events.InvocationCompleted{InvocationRef: releaseRef(x), Output: wire.JSON(out)}
}
