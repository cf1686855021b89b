package sim

import (
	"encoding/json"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

// process is a process that really exists, or did.
type process struct {
	host *host
	// AgentRef has no agent id if the process was started without a grant.
	events.AgentRef
	// late says that its node had swallowed the dispatch, so no proof could have known of it.
	late bool

	started, ended time.Duration
	// exit is nil while it lives.
	exit *wire.Exit
	// stable says that it outlived its window, and stuck that it never became ready.
	stable, stuck bool
	stopping      bool
	// survivor says that a descendant outlives it.
	survivor bool

	// worktree is the path of the worktree that its shim has made or found, if any.
	worktree string
	// answered and forgotten are what an exact node keeps on its disk.
	answered, forgotten bool
	// recordLost says that another program deleted that, and machineID is the mark by which it can be found.
	recordLost bool
	machineID  string
	shim       shim
}

func (p *process) alive() bool { return p.exit == nil }
func (p *process) gone() bool  { return p.exit != nil && !p.survivor }

// is reports whether p is a process of this launch.
func (p *process) is(r events.AgentRef) bool {
	switch {
	case p.NodeID != r.NodeID:
		return false
	case r.AgentID != "" && p.AgentID != "":
		return p.AgentID == r.AgentID
	}
	return r.InvocationID != "" && p.InvocationID == r.InvocationID
}

// start runs a process, and draws its fate.
func (h *host) start(ref events.AgentRef, in wire.Launch) *process {
	w := h.w
	ref.NodeID = h.nodeID
	p := &process{host: h, AgentRef: ref, machineID: h.witness.MachineID, started: w.now, late: h.swallowed[ref.InvocationID]}
	w.tracef("%s starts %s", h.name, p)
	for _, check := range w.onStart {
		check(p)
	}
	h.family().processes = append(h.family().processes, p)

	window := decide.Ms(in.StableMs)
	exit := func() { p.end(wire.Exit{Code: new(pick(w, 0, 1, 7))}) }
	switch {
	case !w.mishap(w.badProgram):
		if w.mishap(0.5) {
			w.after(window+w.between(second, 30*second), exit)
		}
	case h.kind == exact && w.oneIn(4):
		w.after(decide.Ms(in.ReadyMs), func() { p.ifAlive(func() { p.stuck = true }) })
		return p
	default: // it dies at once, at the window's last moment, or within a second of its end
		w.after(pick(w, 0, max(0, window-ms), w.between(max(0, window-second), window+second)), exit)
	}
	w.after(window, func() { p.ifAlive(func() { p.stable = !p.stopping }) })
	return p
}

func (p *process) ifAlive(change func()) {
	if p.alive() {
		change()
		p.tell()
	}
}

func (p *process) tell() {
	if d := p.host.daemon; d != nil {
		d.changed(p)
	}
}

func (p *process) end(exit wire.Exit) {
	w := p.host.w
	p.ifAlive(func() {
		w.tracef("%s: %s ends", p.host.name, p)
		exit.RanMs, exit.Stable, exit.Stopped = (w.now - p.started).Milliseconds(), p.stable, p.stopping
		p.exit, p.ended = &exit, w.now
		if p.host.kind == exact && exit.Detail == "" && w.mishap(w.badProgram/8) {
			w.reach("process: a descendant outlives KILL")
			p.survivor, exit.Survivors = true, []int{4242}
			w.after(w.between(second, 20*second), func() {
				p.survivor = false
				p.tell()
			})
		}
	})
}

// stop sends TERM, and KILL after the grace.
func (p *process) stop(grace time.Duration) {
	w := p.host.w
	if !p.alive() {
		return
	}
	for _, check := range w.onStop {
		check(p)
	}
	if !p.stopping && !w.mishap(w.badProgram) {
		w.after(w.between(0, 100*ms), func() { p.end(wire.Exit{Signal: "SIGTERM"}) })
	}
	p.stopping = true
	w.after(grace, func() { p.end(wire.Exit{Signal: "SIGKILL"}) })
}

// killAll ends every process with its status lost, as a reboot does.
func (h *host) killAll() {
	for _, p := range h.family().processes {
		if p.host == h {
			p.survivor = false
			p.end(wire.Exit{Detail: "the machine restarted"})
		}
	}
}

func (p *process) String() string { return show(p.AgentRef) }

// decode reads JSON that the server wrote.
func decode[T any](w *world, text json.RawMessage) (v T) {
	w.must(json.Unmarshal(text, &v))
	return v
}
