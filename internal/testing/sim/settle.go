package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// patience is longer than the slowest remedy: a stop that was refused is retried after up to five and a half minutes.
const patience = 8 * time.Minute

// settle ends all faults, waits for everything to come right, and runs the last checks.
func (w *world) settle() {
	w.tracef("every fault is healed")
	w.calm = true
	for _, h := range w.hosts {
		h.lyingUntil, h.cutOffUntil = 0, 0
		h.startDaemon()
	}
	for healed := w.now; ; w.runFor(second) {
		why := w.whyUnsettled()
		if why == "" {
			break
		}
		if w.now-healed > patience {
			w.failf("%s after all faults were healed, %s", patience, why)
		}
	}
	for _, check := range w.atEnd {
		check()
	}
}

func (w *world) whyUnsettled() string {
	if s := w.owner; s.store == nil || s.paused || !s.serving || s.inFlight != nil {
		return "the server is not at rest"
	}
	for _, unsettled := range w.unsettled {
		if why := unsettled(); why != "" {
			return why
		}
	}
	return ""
}

func init() {
	extend(func(w *world) {
		w.unsettled = append(w.unsettled, w.unsettledNode, w.unsettledWork, w.unsettledRoster, w.unsettledProcess)
		w.atEnd = append(w.atEnd, w.checkReadModels)
	})
}

func (w *world) unsettledNode() string {
	for _, h := range w.hosts {
		switch n := w.ledger.nodes[h.nodeID]; {
		case h.scrapped && n != nil && n.online:
			return h.name + " is online, and was destroyed"
		case h.scrapped:
		case n == nil || !n.online || !h.ready || h.link.server != w.owner:
			return h.name + " is not online"
		case n.quarantined:
			return h.name + " is still in quarantine"
		case h.pending > 0:
			return h.name + " still sits on a spawn"
		}
	}
	return ""
}

func (w *world) unsettledWork() string {
	var open []string
	for id, v := range w.ledger.invocations {
		if !v.ended {
			open = append(open, id+" is open")
		}
	}
	for _, stop := range w.ledger.owed {
		if h := w.hostOf(stop.NodeID); !h.scrapped {
			open = append(open, fmt.Sprintf("%s still owes the stop of %s", h.name, launchOf(stop).id))
		}
	}
	if len(open) == 0 {
		return ""
	}
	return slices.Min(open)
}

// standsFor reports whether p is a living process for a roster entry, as far as its node can tell them apart.
func (p *process) standsFor(a *agent) bool {
	if p.host.kind == exact {
		return p.alive() && p.AgentID == a.AgentID
	}
	return p.alive() && p.NodeID == a.NodeID && p.AgentName == a.AgentName
}

func (w *world) unsettledRoster() string {
	for _, a := range w.ledger.roster() {
		switch h := w.hostOf(a.NodeID); {
		case h.scrapped && w.policy.LostAfter == decide.Never, h.kind == blind && !h.scrapped:
		case !slices.ContainsFunc(h.processes, func(p *process) bool { return p.standsFor(a) }):
			return a.AgentID + " is on the roster with no process"
		case !a.started:
			return a.AgentID + " is on the roster and has not started"
		}
	}
	return ""
}

func (w *world) unsettledProcess() string {
	roster := w.ledger.roster()
	for _, h := range w.hosts {
		if h.kind == blind && w.ledger.everRemoved[h.name] {
			continue // its stops were written off, and it will never list what it runs
		}
		for _, p := range h.processes {
			if p.forgotten && p.recordLost && (h.cloned || w.ledger.everRemoved[h.name]) {
				continue // it was given up without proof, and nobody is left who knows of it
			}
			if p.alive() && !slices.ContainsFunc(roster, p.standsFor) {
				return fmt.Sprintf("%s runs on %s and is not on the roster", p, h.name)
			}
		}
	}
	return ""
}

// checkReadModels: what the owner serves, after all its crashes, is what a fresh fold of the log gives.
func (w *world) checkReadModels() {
	fresh := w.openStore(vfs.NewMem())
	defer fresh.Close()
	w.catchUp(fresh)
	served, folded := w.dump(w.owner.store), w.dump(fresh)
	for i := range min(len(served), len(folded)) {
		if served[i] != folded[i] {
			w.failf("the read models have\n%q\nwhere a fresh fold has\n%q", served[i], folded[i])
		}
	}
	if len(served) != len(folded) {
		w.failf("the read models have %d keys, and a fresh fold has %d", len(served), len(folded))
	}
}

func (w *world) dump(store *projections.Store) (rows []string) {
	_, err := store.Dump(func(key, value []byte) error {
		rows = append(rows, string(key)+" = "+string(value))
		return nil
	})
	w.must(err)
	return rows
}
