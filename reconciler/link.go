package reconciler

import (
	"time"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// link is a node's present connection. Frames keep their order on a link, and
// much of what counts as proof rests on that.
type link struct {
	id     decide.LinkID
	nodeID string
	opened time.Duration
	heard  time.Duration
	// awaited maps the id of each dispatch that the node has yet to take up to the moment when it was sent.
	awaited map[string]moment
	// answered is the sending moment of the latest dispatch that the node has taken up. answeredAt is when the
	// node last took one up.
	answered   moment
	answeredAt time.Duration
	stopsOut   stopsOut
	probing
	contest
	calm
	pace
}

// LinkOpened notes a new connection. It replaces the node's old link at once, unless that link is guarded against
// clones: then it waits to be admitted when it registers.
func (r *Reconciler) LinkOpened(id decide.LinkID, nodeID, tokenHash string) {
	if n := r.tx.Node(nodeID); n == nil || n.Removed || n.TokenHash != tokenHash {
		r.tx.Close(id, "the node's token has been replaced")
		return
	}
	l := &link{id: id, nodeID: nodeID, opened: r.tx.Now, heard: r.tx.Now, awaited: map[string]moment{}}
	r.links[id] = l
	if p := r.nodes[nodeID]; r.guarded(nodeID) {
		r.close(p.waiting, replaced)
		p.waiting = l
	} else {
		r.replaceLink(l)
	}
}

const replaced = "a newer link replaced this one"

func (r *Reconciler) replaceLink(l *link) {
	r.hangUp(l.nodeID, replaced)
	r.nodes[l.nodeID].link = l
	r.wake(nodeTask(l.nodeID))
}

// LinkClosed notes that a connection has ended.
func (r *Reconciler) LinkClosed(id decide.LinkID) {
	if l := r.links[id]; l != nil {
		r.unlink(l)
	}
}

func (r *Reconciler) hangUp(nodeID, why string) {
	r.close(r.nodes[nodeID].link, why)
	r.close(r.nodes[nodeID].waiting, why)
}

func (r *Reconciler) close(l *link, why string) {
	if l != nil {
		r.tx.Close(l.id, why)
		r.unlink(l)
	}
}

// endedByStall reports whether a link may have ended because the node gave up on a stalled server. That is
// possible if everything heard on the link could have been sent before the server woke.
func (r *Reconciler) endedByStall(l *link) bool {
	const catchingUp = time.Second
	stalled, graceLeft := r.listeningSince > 0, r.listeningSince+r.tx.Policy.RestartGrace-r.tx.Now
	return stalled && l.heard < r.listeningSince+catchingUp && graceLeft > r.tx.Policy.OfflineAfter
}

func (r *Reconciler) unlink(l *link) {
	p := r.nodes[l.nodeID]
	delete(r.links, l.id)
	if p.waiting == l {
		p.waiting = nil
		return
	}
	if r.tx.Links[l.nodeID] == l.id && r.tx.Node(l.nodeID).Online {
		p.since = r.tx.Now
		if r.endedByStall(l) {
			p.since = r.listeningSince - 1 // a wait that began before listeningSince gets the restart grace
		}
	}
	p.link = nil
	delete(r.tx.Links, l.nodeID)
	r.wake(nodeTask(l.nodeID))
}

// registered returns the link on which a node can be given work, or nil.
func (r *Reconciler) registered(nodeID string) *link { return r.links[r.tx.Links[nodeID]] }

// Frame takes a node's frame. Those from a link that has been replaced are ignored.
func (r *Reconciler) Frame(id decide.LinkID, f wire.Frame) {
	l := r.links[id]
	if l == nil {
		return
	}
	l.heard = r.tx.Now
	reply, err := r.handle(l, r.tx.Node(l.nodeID), f)
	switch request := wire.RequestID(f); {
	case request == "":
	case err != nil:
		r.tx.Send(id, wire.Refuse(request, err))
	case reply == nil:
		r.tx.Send(id, &wire.Reply{ID: request, OK: true, Data: []byte("{}")})
	default:
		r.tx.Send(id, &wire.Reply{ID: request, OK: true, Data: reply})
	}
	if _, leaving := f.(*wire.Deregister); leaving && err == nil {
		r.hangUp(l.nodeID, "the node deregistered")
	}
}

func (r *Reconciler) handle(l *link, n *projections.Node, f wire.Frame) (reply []byte, err *fault.Error) {
	if f, ok := f.(*wire.Register); ok {
		return r.register(l, n, f)
	}
	if r.registered(n.ID) != l {
		return nil, fault.New(fault.InvalidMessage, "the first frame on a link must be node.register")
	}
	switch f := f.(type) {
	case *wire.Heartbeat:
		return nil, speaksForItself(n, f.NodeID)
	case *wire.Deregister:
		// A daemon that restarts says this too, so it has the usual time to return.
		r.nodes[n.ID].leaving = true
	case *wire.Inventory:
		r.inventory(l, f.Agents)
	case *wire.Accept:
		r.accepted(l, f.InvocationID)
	case *wire.AgentRegister:
		r.accepted(l, f.InvocationID)
		l.busyAt = r.tx.Now
		if f.InvocationID == "" && l.stopsOut.has(f.Name, r.tx.Now) {
			return nil, fault.New(fault.AgentExists, "node %s has yet to answer a release of an earlier %s", n.Name, f.Name)
		}
		grant, err := dispatcher.RegisterAgent(r.tx, n, f)
		return wire.JSON(grant), err
	case *wire.AgentDeregister:
		return nil, r.deregisterAgent(n, f)
	case *wire.Observed:
		return nil, r.observed(n, f)
	case *wire.WorktreeMade:
		r.worktreeMade(n, f)
	case *wire.DeliveryAck:
		dispatcher.AcknowledgePushed(r.tx, n, f)
	case *wire.Result:
		r.accepted(l, f.InvocationID)
		l.stopsOut.answered(f.InvocationID)
		return nil, r.result(l, n, f)
	default:
		return nil, fault.New(fault.InvalidMessage, "the server does not take this type of frame")
	}
	return nil, nil
}

func speaksForItself(n *projections.Node, claimed string) *fault.Error {
	if claimed != "" && claimed != n.ID {
		return fault.New(fault.NodeIDMismatch, "this link's token is that of %s, not of %.128q", n.ID, claimed)
	}
	return nil
}

func (r *Reconciler) deregisterAgent(n *projections.Node, f *wire.AgentDeregister) *fault.Error {
	launch := events.AgentRef{AgentID: f.AgentID, NodeID: n.ID}
	if a := r.tx.Agent(f.AgentID); a != nil && a.NodeID != n.ID {
		return fault.New(fault.NodeIDMismatch, "%s is not an agent of node %s", a.ID, n.Name)
	} else if a != nil {
		launch = a.Ref()
	} else if stop := r.tx.Stop(projections.StopKey(launch)); stop != nil {
		launch = stop.AgentRef
	} else {
		return projections.NoSuchAgent(f.AgentID)
	}
	reason := events.ExitDeregistered
	if f.Exit != nil && f.Exit.Missing {
		reason = events.ExitMissing
	}
	r.tx.Gone(launch, decide.Ending{Reason: reason, Confirmed: true, Exit: bounded(f.Exit)})
	return nil
}
