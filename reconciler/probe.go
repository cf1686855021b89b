package reconciler

import (
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// mark is a point in the workspace's history. A list that a node made after the
// mark knows of every launch that had started by then, and of no exit since.
type mark struct {
	moment   moment
	sequence uint64
	at       time.Duration
	// probed says that the list answers a probe, so the node has dealt with all that it was sent before.
	probed bool
}

func (r *Reconciler) mark() mark {
	return mark{moment: r.nextMoment(), sequence: r.tx.Head().Sequence, at: r.tx.Now}
}

type probe struct {
	id string
	mark
}

// probing is the state of the probes on one link.
type probing struct {
	// unanswered are the last few probes, oldest first.
	unanswered []probe
	// wanted is true if a probe is to be sent, and wantedAt is the earliest time to send it.
	wanted   bool
	wantedAt time.Duration
	// doubted marks the inventory that began the present disagreement with the roster. It is zero if there is
	// none.
	doubted mark
}

func (p *probing) takeProbe(id string) (probe, bool) {
	i := slices.IndexFunc(p.unanswered, func(sent probe) bool { return sent.id == id })
	if i < 0 {
		return probe{}, false
	}
	taken := p.unanswered[i]
	p.unanswered = p.unanswered[i+1:]
	return taken, true
}

// Hint probes a node for what it holds. Call it on a report that cannot be trusted by itself.
func (r *Reconciler) Hint(nodeID string) {
	if l := r.registered(nodeID); l != nil {
		r.wantProbe(l, r.tx.Now)
	}
}

// wantProbe asks for a probe at the time `at`, or once a new link has settled. If an earlier probe is already
// wanted, that one serves.
func (r *Reconciler) wantProbe(l *link, at time.Duration) {
	if !r.tx.Node(l.nodeID).CanConfirm() {
		return
	}
	at = max(at, l.opened+settling)
	if !l.wanted || at < l.wantedAt {
		l.wanted, l.wantedAt = true, at
	}
	r.agenda.add(probeTask(l.id), l.wantedAt)
}

// probeTask sends the probe that is wanted on a link. One is out at a time, and
// it is repeated until it is answered.
type probeTask decide.LinkID

func (t probeTask) run(r *Reconciler) {
	const remembered = 8
	l := r.links[decide.LinkID(t)]
	if l == nil {
		return
	}
	if n := len(l.unanswered); n > 0 {
		if !r.reached(t, l.unanswered[n-1].at+r.tx.Policy.AcceptTimeout) {
			return
		}
	} else if !l.wanted || !r.reached(t, l.wantedAt) {
		return
	}
	p := probe{r.tx.NewID("probe"), r.mark()}
	p.probed = true
	l.wanted, l.unanswered = false, append(l.unanswered[max(0, len(l.unanswered)-remembered):], p)
	r.tx.Send(l.id, &wire.Invoke{InvocationID: p.id, Action: wire.ActionProbe, Input: []byte("{}")})
	r.wake(t)
}

func (r *Reconciler) probeResult(l *link, n *projections.Node, p probe, f *wire.Result) *fault.Error {
	r.wake(probeTask(l.id))
	l.lastProbed = p.mark
	out, err := output[wire.Probed](f)
	if err != nil || len(f.Output) == 0 || failure(f, fault.Internal) != nil {
		r.wantProbe(l, r.tx.Now+r.tx.Policy.AcceptTimeout)
		return err
	}
	if n.Quarantine != "" {
		r.tx.Emit(events.Cause{}, &events.NodeRecovered{NodeRef: n.Ref()})
	}
	held := newHoldings(n, out.Agents)
	r.judgeSpawns(l, held, p.mark)
	r.judge(held, p.mark)
	return nil
}

// judgeSpawns confirms or fails the spawns whose stability window ended before the probe was sent.
func (r *Reconciler) judgeSpawns(l *link, held holdings, since mark) {
	tooBusy := false
	for _, v := range r.tx.InvocationsOn(held.node.ID) {
		if a := r.attempts[v.InvocationID]; a.ended == 0 || a.ended > since.moment {
			continue
		}
		switch entry := held.find(v.Launch()); {
		case entry == nil:
			r.tx.Gone(v.Launch(), decide.Ending{Reason: events.ExitMissing, Confirmed: true})
		case entry.Exited:
		case !held.node.Exact() && since.at < l.calmFrom(v):
			tooBusy = true
			r.wantProbe(l, l.calmFrom(v))
		default:
			r.tx.ConfirmSpawn(v, decide.Start{Confirmed: true})
		}
		r.tx.Boundary()
	}
	r.pause(l, tooBusy)
}
