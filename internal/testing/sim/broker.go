package sim

import (
	"slices"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// What Relay's broker was seen to take.
const (
	noticeDeath   = 500 * ms
	startupPause  = 250 * ms
	trueInventory = 50 * ms
	brokerGrace   = second
)

// brokerDaemon behaves as Relay's broker does. It takes one dispatch at a time, knows its
// agents by name, and says "spawned" and "released" without looking.
type brokerDaemon struct {
	*host
	// listed are the processes that it believes to be running, and lastSent those that it last said were.
	listed   []*process
	lastSent []wire.Held
	// work is what it has yet to do. The first is in progress.
	work []func()
	// results wait for the next link.
	results []*wire.Result
	// giveUp ends the wait for a registration, when the link is lost.
	giveUp func()
	// stopping is the process whose end the work in progress waits for, and then what follows.
	stopping *process
	then     func()
}

func init() {
	extend(func(w *world) {
		w.sometimes("broker: starts an agent unasked", 3, func() {
			if d, ok := w.victim().daemon.(*brokerDaemon); ok && d.kind == broker {
				name := w.agentName()
				d.enqueue(func() { d.spawn("", wire.Launch{Name: name}) })
			}
		})
	})
}

// later has do called after a while, unless the daemon has died.
func (d *brokerDaemon) later(wait time.Duration, do func()) {
	d.w.after(wait, func() {
		if d.daemon == d {
			do()
		}
	})
}

func (d *brokerDaemon) linked() {
	if d.kind == broker {
		d.send(&wire.Inventory{Agents: pick(d.w, nil, d.lastSent, d.list())})
		d.later(d.w.between(0, trueInventory), d.sendInventory)
	}
	for _, result := range d.results {
		d.send(result)
	}
	d.results = nil
}

func (d *brokerDaemon) unlinked() {
	if d.giveUp != nil {
		d.giveUp()
	}
}

func (d *brokerDaemon) list() (list []wire.Held) {
	for _, p := range d.listed {
		entry := wire.Held{Name: p.AgentName}
		if p.AgentID != "" {
			entry.AgentID, entry.InvocationID = p.AgentID, p.InvocationID
		}
		list = append(list, entry)
	}
	return list
}

func (d *brokerDaemon) sendInventory() {
	if d.kind == broker && d.ready {
		d.lastSent = d.list()
		d.send(&wire.Inventory{Agents: d.lastSent})
	}
}

func (d *brokerDaemon) named(name string) *process {
	if i := slices.IndexFunc(d.listed, func(p *process) bool { return p.AgentName == name }); i >= 0 {
		return d.listed[i]
	}
	return nil
}

func (d *brokerDaemon) invoke(f *wire.Invoke) {
	d.enqueue(func() {
		switch f.Action {
		case wire.ActionProbe:
			d.finish(succeeded(f.InvocationID, wire.Probed{Agents: d.list()}))
		case wire.ActionRelease:
			d.release(f.InvocationID, decode[wire.Stop](d.w, f.Input).Name)
		default:
			d.spawn(f.InvocationID, decode[wire.Launch](d.w, f.Input))
		}
	})
}

func (d *brokerDaemon) enqueue(work func()) {
	if d.work = append(d.work, work); len(d.work) == 1 {
		work()
	}
}

// finish answers the work in progress, and takes up the next.
func (d *brokerDaemon) finish(result *wire.Result) {
	switch {
	case result.InvocationID == "": // nobody asked
	case d.ready:
		d.send(result)
	default:
		d.results = append(d.results, result)
	}
	if d.work = d.work[1:]; len(d.work) > 0 {
		d.work[0]()
	}
}

func (d *brokerDaemon) spawn(id string, in wire.Launch) {
	spawned := succeeded(id, wire.Spawned{Spawned: true})
	switch {
	case d.named(in.Name) != nil && d.kind == blind:
		d.finish(spawned)
		return
	case d.named(in.Name) != nil:
		d.finish(&wire.Result{InvocationID: id, Error: "spawn_agent_name_in_use"})
		return
	}
	start := func(reply *wire.Reply) {
		d.giveUp = nil
		ref := events.AgentRef{AgentName: in.Name, InvocationID: id}
		if reply != nil {
			ref.AgentID = decode[wire.Grant](d.w, reply.Data).AgentID
		} else {
			d.w.reach("broker: starts a process without a grant")
		}
		d.listed = append(d.listed, d.start(ref, in))
		d.later(d.w.between(0, startupPause), func() {
			d.sendInventory()
			d.finish(spawned)
		})
	}
	if !d.ready {
		start(nil)
		return
	}
	d.giveUp = func() { start(nil) }
	register := &wire.AgentRegister{Name: in.Name, InvocationID: id}
	d.ask(register, &register.Request, start)
}

func (d *brokerDaemon) release(id, name string) {
	p, released := d.named(name), succeeded(id, wire.Released{Released: true})
	if p == nil {
		d.finish(released)
		return
	}
	d.stopping, d.then = p, func() {
		d.stopping = nil
		if d.kind == broker && p.AgentID != "" {
			d.send(&wire.AgentDeregister{AgentID: p.AgentID, Name: name})
		}
		d.unlist(p)
		d.finish(released)
	}
	if p.stop(brokerGrace); !p.alive() {
		d.then()
	}
}

func (d *brokerDaemon) unlist(p *process) {
	d.listed = slices.DeleteFunc(d.listed, func(other *process) bool { return other == p })
	d.sendInventory()
}

func (d *brokerDaemon) changed(p *process) {
	switch {
	case p.alive():
	case p == d.stopping:
		d.then()
	case d.kind == broker:
		d.later(d.w.between(0, noticeDeath-ms), func() {
			d.unlist(p)
			// It also reports the death over HTTP, which the adapter takes as a hint.
			if s := d.w.owner; d.w.now >= d.cutOffUntil {
				s.after(d.w.between(0, d.w.netLatency), func() {
					if s.serving {
						s.step(machine.Hint{NodeID: d.nodeID})
					}
				})
			}
		})
	}
}
