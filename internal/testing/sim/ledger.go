package sim

import (
	"cmp"
	"time"

	"github.com/muster/muster/events"
)

// ledger is what the log says so far. It is kept apart from the projections, so that it can disagree with them.
type ledger struct {
	invocations map[string]*invocation
	agents      map[string]*agent
	// agentIDs are in the order of registration.
	agentIDs []string
	nodes    map[string]*node
	owed     map[launch]events.AgentRef
	outage   *events.OutageStarted
	// everRemoved has the names of the nodes that an operator gave up, with all that they ran.
	everRemoved map[string]bool
}

type invocation struct {
	events.InvocationRequested
	requested decision
	ended     bool
}

type agent struct {
	events.AgentRef
	rights  events.Rights
	started bool
	exit    *events.AgentExited
}

type node struct {
	name                                             string
	profile                                          events.NodeProfile
	online, quarantined, drained, removed, destroyed bool
	offlineSince                                     time.Duration
}

// launch names what may be one process on a node: by its agent, or else its spawn, or else its name.
type launch struct{ nodeID, id string }

func launchOf(r events.AgentRef) launch {
	return launch{r.NodeID, cmp.Or(r.AgentID, r.InvocationID, r.AgentName)}
}

func newLedger() ledger {
	return ledger{
		invocations: map[string]*invocation{}, agents: map[string]*agent{}, nodes: map[string]*node{}, owed: map[launch]events.AgentRef{},
		everRemoved: map[string]bool{},
	}
}

func (l *ledger) apply(e entry) {
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		l.invocations[d.InvocationID] = &invocation{InvocationRequested: *d, requested: e.decided}
	case *events.InvocationDispatched:
		l.invocations[d.InvocationID].NodeID = d.NodeID
	case *events.InvocationRequeued:
		l.invocations[d.InvocationID].NodeID = ""
	case *events.InvocationCompleted, *events.InvocationFailed:
		l.invocations[e.Refs().InvocationID].ended = true

	case *events.AgentRegistered:
		l.agents[d.AgentID], l.agentIDs = &agent{AgentRef: d.AgentRef, rights: d.Rights}, append(l.agentIDs, d.AgentID)
		if spawn := l.invocations[d.InvocationID]; spawn != nil {
			spawn.AgentID = d.AgentID
		}
	case *events.AgentStarted:
		l.agents[d.AgentID].started = true
	case *events.AgentExited:
		if l.agents[d.AgentID].exit = d; d.Confirmed {
			delete(l.owed, launchOf(d.AgentRef))
		}
	case *events.AgentStopRequested:
		l.owed[launchOf(d.AgentRef)] = d.AgentRef
	case *events.AgentStopCompleted:
		delete(l.owed, launchOf(d.AgentRef))

	case *events.NodeEnrolled:
		if old := l.nodes[d.NodeID]; old == nil || old.removed {
			l.nodes[d.NodeID] = &node{name: d.NodeName}
		}
	case *events.JobRequested:
		if d.Kind == events.JobCreate {
			l.nodes[d.NodeID] = &node{name: d.NodeName}
		}
	case *events.JobCompleted:
		l.nodes[d.NodeID].destroyed = d.Kind == events.JobDestroy
	case *events.NodeUpdated:
		l.nodes[d.NodeID].profile = d.Profile
	case *events.NodeOnline:
		l.nodes[d.NodeID].online = true
	case *events.NodeOffline:
		l.nodes[d.NodeID].online, l.nodes[d.NodeID].offlineSince = false, e.decided.at
	case *events.NodeQuarantined, *events.NodeRecovered:
		l.nodes[e.Refs().NodeID].quarantined = e.Type() == events.TypeNodeQuarantined
	case *events.NodeDrained, *events.NodeUndrained:
		l.nodes[e.Refs().NodeID].drained = e.Type() == events.TypeNodeDrained
	case *events.NodeRemoved:
		l.nodes[d.NodeID].removed, l.everRemoved[d.NodeName] = true, true
		for k := range l.owed {
			if k.nodeID == d.NodeID {
				delete(l.owed, k)
			}
		}
	case *events.OutageStarted:
		l.outage = d
	case *events.OutageEnded:
		l.outage = nil
	}
}

// roster returns the agents that have not exited, oldest first.
func (l *ledger) roster() (roster []*agent) {
	for _, id := range l.agentIDs {
		if a := l.agents[id]; a.exit == nil {
			roster = append(roster, a)
		}
	}
	return roster
}

// owesStop reports whether a node owes the stop of any process with this name.
func (l *ledger) owesStop(nodeID, name string) bool {
	for _, stop := range l.owed {
		if stop.NodeID == nodeID && stop.AgentName == name {
			return true
		}
	}
	return false
}
