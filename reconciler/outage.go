package reconciler

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
)

// When over half of at least outageFleet nodes go offline within outageWindow,
// the likelier fault is the network or the server's own address. Calling their
// agents lost would have an orchestrator replace a whole fleet that is running.
const (
	outageFleet  = 5
	outageWindow = time.Minute
)

// fleet holds the counts of nodes from which an outage is detected.
type fleet struct {
	online int
	// fallen lists the nodes that went offline within outageWindow without deregistering, oldest first.
	fallen      []fall
	outageSince time.Duration
}

type fall struct {
	nodeID string
	at     time.Duration
}

func (r *Reconciler) wentOffline(e *events.NodeOffline) {
	r.nodes[e.NodeID].since = r.tx.Now
	r.fleet.online--
	if e.Reason != events.OfflineDeregistered {
		r.fleet.fallen = append(r.fleet.fallen, fall{e.NodeID, r.tx.Now})
		r.wake(outageTask{})
	}
}

// outageTask starts and ends an outage.
type outageTask struct{}

func (t outageTask) run(r *Reconciler) {
	f := &r.fleet
	for len(f.fallen) > 0 && r.tx.Now-f.fallen[0].at > outageWindow {
		f.fallen = f.fallen[1:]
	}
	if outage := r.tx.Workspace().Outage; outage != nil {
		longest := max(r.tx.Policy.LostAfter, 0) + decide.Ms(outage.HoldMs)
		if 2*f.online >= outage.Nodes || r.reached(t, f.outageSince+longest) {
			f.fallen = nil
			r.tx.Emit(events.Cause{}, &events.OutageEnded{Online: f.online})
			for _, n := range r.tx.Nodes() {
				r.wake(nodeTask(n.ID))
			}
		}
		return
	}
	if len(f.fallen) <= f.online || r.tx.Policy.OutageHold <= 0 {
		return
	}
	down := map[string]bool{}
	for _, fall := range f.fallen {
		if n := r.tx.Node(fall.nodeID); !n.Online && !n.Removed {
			down[n.ID] = true
		}
	}
	if nodes := len(down) + f.online; nodes >= outageFleet && len(down) > f.online {
		f.outageSince = r.tx.Now
		r.tx.Emit(events.Cause{}, &events.OutageStarted{Offline: len(down), Nodes: nodes, HoldMs: r.tx.Policy.OutageHold.Milliseconds()})
		r.wake(t)
	}
}
