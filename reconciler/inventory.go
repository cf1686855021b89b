package reconciler

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	// settling is how long a node's lists may be wrong after it links. Some send
	// an empty or a stale one first, and the true one within 50 ms.
	settling = 500 * time.Millisecond
	// unaskedStart is how long an agent that a node registered of its own accord has to appear.
	unaskedStart = 2 * time.Minute
)

// holdings is a node's list of what it holds.
type holdings struct {
	node   *projections.Node
	list   []wire.Held
	byID   map[string]*wire.Held
	byName map[string]*wire.Held
}

func newHoldings(n *projections.Node, list []wire.Held) holdings {
	h := holdings{n, list, make(map[string]*wire.Held, len(list)), make(map[string]*wire.Held, len(list))}
	for i := range list {
		h.byID[list[i].AgentID], h.byName[list[i].Name] = &list[i], &list[i]
	}
	return h
}

// find returns the entry that is, or may be, this launch.
func (h holdings) find(launch events.AgentRef) *wire.Held {
	if entry := h.byID[launch.AgentID]; launch.AgentID != "" && (entry != nil || h.node.Exact()) {
		return entry
	}
	return h.byName[launch.AgentName]
}

// inventory handles a list of agents that the node sent unasked. We cannot tell how old such a list is, so a
// disagreement with the roster only raises a doubt. The doubt is settled by a probe, or by a later list on the
// same link.
func (r *Reconciler) inventory(l *link, list []wire.Held) {
	n := r.tx.Node(l.nodeID)
	if !n.CanConfirm() {
		return
	}
	held := newHoldings(n, list)
	if l.doubted.moment != 0 && r.tx.Now-l.doubted.at >= 2*settling {
		r.judge(held, l.doubted)
		l.doubted = mark{}
	}
	if len(r.findings(held, r.mark())) == 0 {
		l.doubted = mark{}
		return
	}
	if l.doubted.moment == 0 {
		l.doubted = r.mark()
	}
	r.wantProbe(l, r.tx.Now)
}

// judge acts on a list that the node is known to have made after the mark `since`.
func (r *Reconciler) judge(held holdings, since mark) {
	for _, act := range r.findings(held, since) {
		act()
		r.tx.Boundary()
	}
}

// findings compares the roster with a list that the node made after the mark `since`, and returns one action for
// each thing that the list proves. It changes nothing itself.
func (r *Reconciler) findings(held holdings, since mark) (acts []func()) {
	judged := map[string]bool{}
	for _, stop := range r.tx.StopsOn(held.node.ID) {
		stopKey := projections.StopKey(stop.AgentRef)
		if s := r.stops[stopKey]; s == nil || s.claimed == 0 || s.claimed > since.moment {
			continue
		}
		if a := r.tx.Agent(stop.AgentID); !since.probed && (a == nil || a.Started == 0) {
			continue // its spawn may still be waiting its turn on the node
		}
		judged[stop.AgentID] = true
		if held.find(stop.AgentRef) == nil {
			acts = append(acts, func() { r.missed(stop.AgentRef) })
		} else if len(r.tx.ReleasesOf(stopKey)) > 0 {
			why := fault.New(fault.ReleaseIncomplete, "node %s said that it released %s, and still lists it", held.node.Name, stop.AgentName)
			acts = append(acts, func() { r.tx.FailReleases(stopKey, why) })
		}
	}

	onRoster := map[*wire.Held]bool{}
	listed := func(agentID string) bool {
		onRoster[held.byID[agentID]] = true
		return held.byID[agentID] != nil
	}
	for _, a := range r.tx.AgentsInDoubt(held.node.ID, listed) {
		entry, unasked := held.find(a.Ref()), a.SpawnID == "" && a.Started == 0
		onRoster[entry] = true
		switch {
		case judged[a.ID]:
		case entry != nil && !entry.Exited && unasked && !a.Stopping:
			acts = append(acts, func() { r.tx.Emit(a.Cause, &events.AgentStarted{AgentRef: a.Ref(), Confirmed: true}) })
		// Absence from the list is proof only if the agent had started before the list was made, or has used up
		// its time to start.
		case entry == nil && (a.Started != 0 && a.Started <= since.sequence || unasked && r.tx.Now-r.unasked[a.ID] > unaskedStart):
			acts = append(acts, func() { r.missed(a.Ref()) })
		}
	}

	for i := range held.list {
		if entry := &held.list[i]; !onRoster[entry] && !entry.Exited {
			if launch, ok := r.stray(held.node, entry, since); ok {
				stop := events.AgentStopRequested{AgentRef: launch, Reason: events.StopStray, GraceMs: api.DefaultGraceMs}
				acts = append(acts, func() { r.tx.OweStop(events.Cause{}, stop) })
			}
		}
	}
	return acts
}

var missing = decide.Ending{Reason: events.ExitMissing, Confirmed: true}

// missed deals with an agent that its node does not list. The node may only have lost
// its record, so one that can look for the processes is asked to. It then lists the
// agent or reports its exit. If the request is lost, the next list brings another.
func (r *Reconciler) missed(launch events.AgentRef) {
	trace := r.tx.Trace(launch)
	if trace == nil {
		r.tx.Gone(launch, missing)
		return
	}
	input := wire.Stop{Name: launch.AgentName, AgentID: launch.AgentID, Trace: trace}
	r.tx.Send(r.tx.Links[launch.NodeID], &wire.Invoke{InvocationID: "seek_" + launch.AgentID, Action: wire.ActionSeek, Input: wire.JSON(input)})
}

// stray takes a listed entry that is not on this node's roster, and returns the launch that it stands for. It also
// reports whether to stop it, which is so if that is safe and no stop is owed already.
func (r *Reconciler) stray(n *projections.Node, entry *wire.Held, since mark) (events.AgentRef, bool) {
	if clean, err := names.Clean("name", entry.Name); err != nil || clean != entry.Name || len(entry.AgentID) > api.MaxNameBytes {
		return events.AgentRef{}, false
	}
	launch := events.AgentRef{AgentID: entry.AgentID, AgentName: entry.Name, NodeID: n.ID}
	if last := r.tx.LastUse(entry.Name); !n.Exact() && last != nil && last.NodeID == n.ID {
		launch.AgentID = last.AgentID
	}
	switch a := r.tx.Agent(launch.AgentID); {
	case a != nil && a.NodeID != n.ID && (a.OnRoster() || !n.Exact()):
		launch.AgentID = "" // this node does not speak for that agent
	case a != nil && a.NodeID != n.ID:
		// The machine may have enrolled anew. Only the id tells this process from a later one of its name.
	case a != nil && (a.OnRoster() || a.Trail[len(a.Trail)-1] > since.sequence):
		return launch, false // the list may be older than the exit
	case a != nil:
		launch = a.Ref()
	}
	if launch.AgentID != "" && n.Exact() {
		return launch, r.tx.Stop(projections.StopKey(launch)) == nil
	}
	// A stop by name must not hit a rightful holder of the name.
	spawn, holder := r.tx.SpawnNamed(launch.AgentName), r.tx.AgentNamed(launch.AgentName)
	rightful := spawn != nil && spawn.NodeID == n.ID || holder != nil && holder.NodeID == n.ID
	return launch, !rightful && !r.tx.OwesStop(n.ID, launch.AgentName)
}
