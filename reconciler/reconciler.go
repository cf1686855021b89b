// Package reconciler decides on what nodes say and on the passing of time:
// liveness, inventories, deadlines and exits.
//
// It is level-triggered. Each node, invocation and owed stop has a task that
// looks at the present state, does what is due and says when to look again.
// Events and frames only wake tasks. Running one twice is harmless, and after a
// restart every task simply runs, so nothing depends on having seen a moment.
//
// What it keeps beside the log (links, timers, claims that await proof) may be
// lost at any time. Losing it delays a decision and never changes one.
//
// The package is pure: see package decide. It is a part of the server, and can
// be run only there. Programs use package client.
package reconciler

import (
	"time"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs"
	"github.com/muster/muster/projections"
)

// Reconciler keeps one workspace's rows true.
type Reconciler struct {
	tx     *decide.Tx
	agenda agenda
	// listeningSince is when the server last started, took over or woke from a stall.
	listeningSince time.Duration
	// moments orders claims and probes, which may share an instant.
	moments moment

	links    map[decide.LinkID]*link
	nodes    map[string]*presence
	attempts map[string]*attempt // by invocation id
	stops    map[string]*stopping
	pools    map[string]*poolState
	fleet    fleet
	crowd    crowd
	jobs     *jobs.Scheduler
	// unasked maps each agent that a node registered without a spawn to when it did so, until the agent starts.
	// After a restart the entry is missing, and the wait counts from time zero.
	unasked map[string]time.Duration
}

// moment numbers the things that the reconciler saw and did, in order. 0 means never.
type moment uint64

func (r *Reconciler) nextMoment() moment {
	r.moments++
	return r.moments
}

// New returns a reconciler that has a task scheduled for all the unfinished work in the state.
func New(tx *decide.Tx) *Reconciler {
	r := &Reconciler{
		tx: tx, agenda: newAgenda(), listeningSince: tx.Now,
		links: map[decide.LinkID]*link{}, nodes: map[string]*presence{}, attempts: map[string]*attempt{}, stops: map[string]*stopping{},
		pools: map[string]*poolState{}, unasked: map[string]time.Duration{},
	}
	r.resumeOwners()
	before := tx.Now - 1 // a wait that began before listeningSince gets the restart grace
	for _, n := range tx.Nodes() {
		r.nodes[n.ID] = &presence{since: before}
		if n.Online {
			r.fleet.online++
		}
		r.wake(nodeTask(n.ID))
		r.scheduleTrials(n)
	}
	for _, v := range tx.OpenInvocations() {
		// The wall clock is all that spans a restart. If it has stepped, the error is at most one deadline.
		left := min(max(v.Deadline().Sub(tx.Wall), 0), decide.Ms(v.DeadlineMs))
		r.attempts[v.InvocationID] = &attempt{since: before, allowed: left, dispatch: dispatch{sent: true}}
		r.wake(invocationTask(v.InvocationID))
		if v.Spawn != nil && v.AgentID != "" && v.WaitingFor != "" {
			r.openWindow(v)
		}
	}
	for _, p := range tx.Pools() {
		r.poolState(p.Name)
		r.wake(poolTask(p.Name))
	}
	r.wake(placementTask{})
	r.fleet.outageSince = before
	r.wake(outageTask{})
	r.wake(expiryTask{})
	r.takeUpJobs()
	return r
}

// Resume notes that the server has just woken from a stall. Silence during the stall is not held against nodes.
func (r *Reconciler) Resume() { r.listeningSince = r.tx.Now + 1 }

// due returns the end of a wait that began at the time `since`. If the server was down or stalled for part of it,
// the wait lasts at least until nodes have had time to reconnect.
func (r *Reconciler) due(since, wait time.Duration) time.Duration {
	if since < r.listeningSince {
		return max(since+wait, r.listeningSince+r.tx.Policy.RestartGrace)
	}
	return since + wait
}

// reached reports whether the time `at` has come. If it has not, `t` is scheduled to run then.
func (r *Reconciler) reached(t task, at time.Duration) bool {
	if r.tx.Now < at {
		r.agenda.add(t, at)
	}
	return r.tx.Now >= at
}

func (r *Reconciler) wake(t task) { r.agenda.add(t, r.tx.Now) }

// Run runs the tasks that are due, and those that they wake.
func (r *Reconciler) Run() {
	for t := r.agenda.take(r.tx.Now); t != nil && r.tx.Err() == nil; t = r.agenda.take(r.tx.Now) {
		r.tx.Boundary()
		t.run(r)
	}
}

// React wakes the tasks that an event concerns. It must not emit.
func (r *Reconciler) React(e events.Event) {
	r.reactForOwners(e)
	defer r.jobs.React(e) // last, so that a spawn which waits is offered a free slot before a job is
	r.reactForPools(e)
	r.reactForBlame(e)
	r.reactForSteering(e)
	switch d := e.Data.(type) {
	case *events.InvocationRequested:
		r.attempts[d.InvocationID] = &attempt{since: r.tx.Now, allowed: decide.Ms(d.DeadlineMs)}
		r.wake(invocationTask(d.InvocationID))
	case *events.InvocationDispatched:
		r.attempts[d.InvocationID].dispatch = dispatch{}
		r.wake(invocationTask(d.InvocationID))
		if v := r.tx.OpenInvocation(d.InvocationID); v.Release != nil {
			r.askAgain(v.StopKey())
		}
	case *events.InvocationRequeued, *events.WorktreeRemoved, *events.WorktreeLost:
		r.wake(placementTask{})
	case *events.InvocationCompleted:
		r.forget(d.InvocationID)
	case *events.InvocationFailed:
		r.forget(d.InvocationID)
		r.wake(placementTask{})

	case *events.AgentRegistered:
		if d.InvocationID == "" {
			r.unasked[d.AgentID] = r.tx.Now
		}
	case *events.AgentStarted:
		delete(r.unasked, d.AgentID)
	case *events.AgentStopRequested:
		r.askAgain(projections.StopKey(d.AgentRef))
	case *events.AgentStopCompleted:
		r.wake(stopTask(projections.StopKey(d.AgentRef)))
		r.wake(placementTask{})
	case *events.AgentExited:
		delete(r.unasked, d.AgentID)
		r.wake(stopTask(projections.StopKey(d.AgentRef)))
		r.wake(placementTask{})

	case *events.NodeEnrolled:
		r.enrolled(d.NodeID)
	case *events.NodeOnline:
		r.fleet.online++
		r.wake(outageTask{})
	case *events.NodeOffline:
		r.wentOffline(d)
		r.wakeNode(d.NodeID)
	case *events.NodeRemoved:
		r.wakeNode(d.NodeID)
	case *events.NodeUpdated, *events.NodeQuarantined, *events.NodeRecovered, *events.NodeDrained, *events.NodeUndrained:
		r.wake(nodeTask(e.Refs().NodeID))
		r.wake(placementTask{})
	}
}

// wakeNode wakes all that depends on whether a node can be reached.
func (r *Reconciler) wakeNode(id string) {
	r.wake(nodeTask(id))
	// Stops go first, so that a name is free on the node before a spawn needs it.
	for _, stop := range r.tx.StopsOn(id) {
		r.wake(stopTask(projections.StopKey(stop.AgentRef)))
	}
	for _, v := range r.tx.InvocationsOn(id) {
		r.wake(invocationTask(v.InvocationID))
	}
	r.wake(placementTask{})
}

// placementTask offers the spawns that wait to the nodes as they are now.
type placementTask struct{}

func (placementTask) run(r *Reconciler) {
	dispatcher.PlaceWaiting(r.tx)
	r.jobs.OfferNodes()
}
