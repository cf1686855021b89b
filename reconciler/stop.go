package reconciler

import (
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// stopPrefix begins the id under which a stop is sent when no release waits for it.
const stopPrefix = "stop_"

// stopping is what the reconciler remembers of an owed stop. None of it is in the log.
type stopping struct {
	dispatch
	id      string // the id under which the stop was last sent
	tries   int
	retryAt time.Duration
}

// askAgain makes a stop be sent now, even if it has been sent before.
func (r *Reconciler) askAgain(stopKey string) {
	delete(r.stops, stopKey)
	r.wake(stopTask(stopKey))
}

// stopKeyOf returns the key of the stop that a node was sent under this id, or "".
func (r *Reconciler) stopKeyOf(nodeID, id string) string {
	if launch, ok := strings.CutPrefix(id, stopPrefix); ok {
		return nodeID + "/" + launch
	}
	if v := r.tx.Invocation(id); v != nil && v.Release != nil && v.NodeID == nodeID {
		return v.StopKey()
	}
	return ""
}

// stopTask sends a node a stop that it owes until the process is proved gone: at once on each new link, and then
// with growing pauses.
type stopTask string

func (t stopTask) run(r *Reconciler) {
	stop := r.tx.Stop(string(t))
	if stop == nil {
		delete(r.stops, string(t))
		return
	}
	l := r.registered(stop.NodeID)
	if l == nil {
		return
	}
	if r.stops[string(t)] == nil {
		r.stops[string(t)] = &stopping{}
	}
	s := r.stops[string(t)]
	if s.link != l.id || r.tx.Now >= s.retryAt {
		s.id = stopPrefix + strings.TrimPrefix(string(t), stop.NodeID+"/")
		if releases := r.tx.ReleasesOf(string(t)); len(releases) > 0 {
			s.id = releases[len(releases)-1].InvocationID
		}
		input := wire.Stop{Name: stop.AgentName, AgentID: stop.AgentID, GraceMs: stop.GraceMs, Trace: r.tx.Trace(stop.AgentRef)}
		r.send(l, &s.dispatch, &wire.Invoke{InvocationID: s.id, Action: wire.ActionRelease, Input: wire.JSON(input)})
		if !r.tx.Node(stop.NodeID).Exact() {
			l.stopsOut.add(s.id, stop.AgentName, r.tx.Now)
		}
		s.tries++
		s.retryAt = r.tx.Now + decide.Ms(stop.GraceMs) + r.tx.Policy.AcceptTimeout<<min(s.tries, 6)
	}
	r.agenda.add(t, s.retryAt)
	// Only an exact node says that it has taken up a stop.
	if n := r.tx.Node(stop.NodeID); n.Exact() && r.ignored(t, l, &s.dispatch) {
		s.accepted = true // so that one ignored stop quarantines the node only once
		r.quarantine(n, stop.Cause, s.id)
	}
}

func (r *Reconciler) stopResult(l *link, n *projections.Node, stop *projections.Stop, f *wire.Result) *fault.Error {
	stopKey := projections.StopKey(stop.AgentRef)
	why := failure(f, fault.ReleaseFailed, fault.ReleaseIncomplete)
	out, err := output[wire.Released](f)
	switch s := r.stops[stopKey]; {
	case why != nil:
		why.Message = "node " + n.Name + " could not stop " + stop.AgentName + ": " + why.Message
		r.tx.FailReleases(stopKey, why)
	case err != nil:
		return err
	case !out.Released:
		r.tx.FailReleases(stopKey, fault.New(fault.ReleaseFailed, "node %s answered without saying that it released %s", n.Name, stop.AgentName))
	case !n.CanConfirm():
		r.tx.Gone(stop.AgentRef, decide.Ending{Reason: events.ExitDeregistered})
	case out.ProcessAbsent, out.Exit != nil && out.Exit.Unproved != "":
		r.tx.Gone(stop.AgentRef, decide.Ending{Reason: events.ExitMissing, Confirmed: true, Exit: bounded(out.Exit)})
	case s != nil && s.link == l.id:
		// Some nodes say "released" of any name. Only what they list afterwards counts.
		s.claimed = r.nextMoment()
		r.wantProbe(l, r.tx.Now)
	}
	return nil
}
