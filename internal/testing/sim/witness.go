package sim

import (
	"fmt"
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

// installation is a host's data directory, and what has happened to it.
type installation struct {
	// witness is zero for a broker, and for muster's node of an earlier release.
	witness events.Witness
	// original is set if the host is a clone. A clone is not among the world's
	// hosts, and its processes are listed with those of its original.
	original *host
	// copied are the launches that a clone found in its directory.
	copied        []*process
	wiped, cloned bool
}

func init() {
	extend(func(w *world) {
		onWitness := func(name string, weight int, strike func(*host)) {
			w.sometimes(name, weight, func() {
				if h := w.victim(); h.looks() && h.enrolment == "" && !h.scrapped {
					strike(h)
				}
			})
		}
		onWitness("node: loses some of its records", 4, func(h *host) { h.loseRecords(func() bool { return w.oneIn(2) }) })
		onWitness("node: is wiped", 3, (*host).wipe)
		onWitness("node: is cloned", 4, (*host).clone)
		w.onEvent = append(w.onEvent, w.checkWitnessEvent)
	})
}

func (h *host) looks() bool { return h.witness.Folder != "" }

// family returns the host that keeps the lists which a clone shares with its original.
func (h *host) family() *host {
	if h.original != nil {
		return h.original
	}
	return h
}

func (w *world) unique(what string) string {
	w.uniques++
	return fmt.Sprint(what, w.uniques)
}

func (h *host) install() {
	h.witness.MachineID, h.witness.Folder = h.w.unique("machine"), h.w.unique("folder")
}

// boot gives the host a new process table.
func (h *host) boot() {
	if h.looks() {
		h.witness.Table = h.w.unique("table")
	}
}

// loseRecords stops the daemon, and deletes the files of some launches. Their processes run on.
func (h *host) loseRecords(chosen func() bool) {
	h.crash(h.w.outageTime())
	for _, p := range h.processes {
		if p.host == h && !p.forgotten && chosen() {
			p.forgotten, p.recordLost = true, true
		}
	}
}

// wipe deletes the data directory, so that the node enrols again under its name. It may reboot too.
func (h *host) wipe() {
	h.loseRecords(func() bool { return true })
	h.install()
	h.token, h.wiped = "", true
	if h.w.oneIn(3) {
		h.killAll()
		h.boot()
	}
}

// clone starts a copy of the data directory on another machine, for a while.
func (h *host) clone() {
	w := h.w
	if h.token == "" {
		return
	}
	c := &host{w: w, name: h.name, kind: exact, maxAgents: h.maxAgents, nodeID: h.nodeID, token: h.token}
	c.original, c.witness, h.cloned = h, events.Witness{MachineID: h.witness.MachineID, Folder: w.unique("folder")}, true
	c.boot()
	for _, p := range h.processes {
		if p.host == h && !p.forgotten {
			record := *p
			if record.host = c; p.alive() { // From there, it looks like a reboot.
				record.exit = &wire.Exit{Detail: "the machine restarted", Stable: p.stable}
			}
			c.copied = append(c.copied, &record)
		}
	}
	if w.oneIn(3) {
		h.isolate(w.outageTime())
	}
	c.startDaemon()
	w.after(w.between(5*second, 60*second), c.scrap)
}

// recover holds a launch of which the daemon has no record: its process if the mark finds one, and else its exit.
func (d *exactDaemon) recover(ref events.AgentRef, trace *wire.Trace) *held {
	found := &process{host: d.host, AgentRef: ref, exit: &wire.Exit{Missing: true}}
	for _, p := range d.family().processes {
		if p.host == d.host && p.AgentID == ref.AgentID && p.machineID == trace.Witness.MachineID && !p.gone() {
			d.w.reach("witness: a lost launch is found")
			found, p.forgotten = p, false
			p.sendObservations()
			d.reportWorktree(p)
		}
	}
	l := &held{process: found}
	d.launches = append(d.launches, l)
	return l
}

// mayHaveStarted is asked of a grant that is given again. The log of a process outlasts its record.
func (d *exactDaemon) mayHaveStarted(grant wire.Grant) bool {
	ran := slices.ContainsFunc(d.family().processes, func(p *process) bool { return p.host == d.host && p.AgentID == grant.AgentID })
	return grant.Trace != nil && (grant.Trace.Witness != d.witness || ran)
}

// checkWitnessEvent: only a clone is called one, and only harm excuses a want of proof.
func (w *world) checkWitnessEvent(e entry) {
	switch d := e.Data.(type) {
	case *events.NodeCloned:
		if w.reach("event: " + string(e.Type())); !w.hostOf(d.NodeID).cloned {
			w.failf("%s was said to be cloned, and never was", d.NodeName)
		}
	case *events.AgentExited:
		if d.Unproved != "" && d.ExitCode == nil && d.Signal == "" {
			if w.reach("witness: an exit is unproved"); !w.hostOf(d.NodeID).changedHands() {
				w.failf("the exit of %s is unproved, and its node has always been the same installation", d.AgentID)
			}
		}
	}
}

func (h *host) changedHands() bool { return h.wiped || h.cloned }

// checkTakeover: a link is not taken from one machine by another.
func (l *link) checkTakeover(from decide.LinkID) {
	if old := l.w.linkHosts[from]; old != nil && old != l.host {
		l.w.failf("one copy of %s took the link from another", l.host.name)
	}
}
