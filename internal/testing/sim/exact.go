package sim

import (
	"slices"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
)

// exactDaemon behaves as package node does.
type exactDaemon struct {
	*host
	launches []*held
	// reports are sent on each link until they are answered.
	reports []*report
	// attempts wait for their grant, by invocation. They end with their link.
	attempts map[string]*attempt
}

// held is a process that the daemon holds, with what the server has been told of it.
type held struct {
	*process
	result                         *wire.Result
	releases                       []string
	exitReported, exitAcknowledged bool
}

type attempt struct {
	name string
	// released are the agents that were declared absent meanwhile.
	released []string
}

type report struct {
	// frame makes it afresh for each link.
	frame        func() (wire.Frame, *wire.Request)
	acknowledged func(granted bool)
}

func startExact(h *host) {
	d := &exactDaemon{host: h, attempts: map[string]*attempt{}}
	h.daemon = d
	for _, p := range slices.Concat(h.processes, h.copied) {
		if p.host == h && !p.forgotten {
			d.launches = append(d.launches, &held{process: p})
			d.reportWorktree(p)
			d.changed(p)
		}
	}
}

func (d *exactDaemon) linked() {
	for _, l := range d.launches {
		l.sendObservations()
	}
	for _, r := range d.reports {
		d.sendReport(r)
	}
	d.sendInventory()
}

func (d *exactDaemon) unlinked() { clear(d.attempts) }

func (d *exactDaemon) list() (list []wire.Held) {
	for _, l := range d.launches {
		list = append(list, wire.Held{AgentID: l.AgentID, Name: l.AgentName, InvocationID: l.InvocationID, Exited: l.exitReported && !l.exitAcknowledged})
	}
	return list
}

func (d *exactDaemon) sendInventory() { d.send(&wire.Inventory{Agents: d.list()}) }

func (d *exactDaemon) find(match func(*held) bool) *held {
	if i := slices.IndexFunc(d.launches, match); i >= 0 {
		return d.launches[i]
	}
	return nil
}

func (d *exactDaemon) invoke(f *wire.Invoke) {
	switch f.Action {
	case wire.ActionProbe:
		d.send(succeeded(f.InvocationID, wire.Probed{Agents: d.list()}))
	case events.ActionPrompt, events.ActionAnswer, events.ActionInterrupt:
		d.steer(f)
	case wire.ActionSeek:
		if in := decode[wire.Stop](d.w, f.Input); d.find(func(l *held) bool { return l.AgentID == in.AgentID }) == nil {
			d.changed(d.recover(events.AgentRef{AgentID: in.AgentID, AgentName: in.Name}, in.Trace).process)
		}
	case wire.ActionRelease:
		d.release(f.InvocationID, decode[wire.Stop](d.w, f.Input))
	case events.ActionRemoveWorktree:
		d.removeWorktree(f.InvocationID, decode[wire.RemoveWorktree](d.w, f.Input))
	default:
		d.spawn(f.InvocationID, decode[wire.Launch](d.w, f.Input))
	}
}

func (d *exactDaemon) spawn(id string, in wire.Launch) {
	if l := d.find(func(l *held) bool { return l.InvocationID == id }); l != nil || d.attempts[id] != nil {
		d.w.reach("exact: repeated dispatch dropped")
		if l != nil && l.result != nil {
			d.reportResult(l.result, nil)
		}
		return
	}
	used := len(d.attempts)
	for _, l := range d.launches {
		if l.alive() {
			used++
		}
	}
	if d.maxAgents > 0 && used >= d.maxAgents {
		d.reportResult(failed(id, fault.NodeCapacityExceeded), nil)
		return
	}
	a, register := &attempt{name: in.Name}, &wire.AgentRegister{Name: in.Name, InvocationID: id}
	d.attempts[id] = a
	d.ask(register, &register.Request, func(reply *wire.Reply) {
		if d.attempts[id] != a {
			return
		}
		if delete(d.attempts, id); reply == nil {
			d.w.reach("exact: registration refused")
			return
		}
		grant := decode[wire.Grant](d.w, reply.Data)
		switch ref := (events.AgentRef{AgentID: grant.AgentID, AgentName: in.Name, InvocationID: id}); {
		case slices.Contains(a.released, ref.AgentID), d.find(func(l *held) bool { return l.AgentID == ref.AgentID }) != nil:
		case d.mayHaveStarted(grant):
			d.changed(d.recover(ref, grant.Trace).process)
		default:
			d.launches = append(d.launches, &held{process: d.start(ref, in)})
			d.enterWorktree(d.launches[len(d.launches)-1].process, in)
		}
	})
}

func (d *exactDaemon) release(id string, stop wire.Stop) {
	d.send(&wire.Accept{InvocationID: id})
	for spawn, a := range d.attempts {
		if a.released = append(a.released, stop.AgentID); stop.AgentID == "" && a.name == stop.Name {
			delete(d.attempts, spawn)
		}
	}
	l := d.find(func(l *held) bool {
		return l.AgentID == stop.AgentID || stop.AgentID == "" && l.AgentName == stop.Name && !l.gone()
	})
	if l == nil && stop.Trace != nil {
		l = d.recover(events.AgentRef{AgentID: stop.AgentID, AgentName: stop.Name}, stop.Trace)
	}
	if l == nil {
		d.reportResult(succeeded(id, wire.Released{Released: true, ProcessAbsent: true}), nil)
		return
	}
	if !slices.Contains(l.releases, id) {
		l.releases = append(l.releases, id)
	}
	if l.alive() {
		l.stop(decide.Ms(stop.GraceMs))
	} else {
		d.answerReleases(l)
	}
}

func (d *exactDaemon) changed(p *process) {
	l := d.find(func(l *held) bool { return l.process == p })
	if l == nil {
		return
	}
	if l.result == nil && (p.stable || p.stuck) {
		if l.result = succeeded(p.InvocationID, wire.Spawned{Spawned: true, Stable: true}); p.stuck {
			l.result = failed(p.InvocationID, fault.SpawnNotReady)
		}
		if !p.answered {
			d.reportResult(l.result, func(bool) { p.answered = true })
		}
	}
	if p.alive() {
		return
	}
	d.answerReleases(l)
	if !l.exitReported && (p.gone() || !p.exit.Stopped) {
		d.reportExit(l)
	}
	d.forgetIfDone(l)
}

func (d *exactDaemon) answerReleases(l *held) {
	for _, id := range l.releases {
		switch {
		case !l.gone():
			d.reportResult(failed(id, fault.ReleaseIncomplete), nil)
		case l.exitAcknowledged:
			d.reportResult(succeeded(id, wire.Released{Released: true, ProcessAbsent: true}), nil)
		default:
			l.exitReported = true
			d.reportResult(succeeded(id, wire.Released{Released: true, ProcessAbsent: true, Exit: l.exit}), func(granted bool) {
				if granted {
					l.exitAcknowledged = true
					d.forgetIfDone(l)
				} else if !l.exitAcknowledged {
					d.reportExit(l)
				}
			})
		}
	}
	l.releases = nil
}

func (d *exactDaemon) reportExit(l *held) {
	l.exitReported = true
	d.report(func() (wire.Frame, *wire.Request) {
		f := &wire.AgentDeregister{AgentID: l.AgentID, Name: l.AgentName, Exit: l.exit}
		return f, &f.Request
	}, func(bool) {
		l.exitAcknowledged = true
		d.forgetIfDone(l)
	})
}

func (d *exactDaemon) forgetIfDone(l *held) {
	if l.gone() && l.exitAcknowledged {
		l.forgotten = true
		d.launches = slices.DeleteFunc(d.launches, func(other *held) bool { return other == l })
	}
}

func (d *exactDaemon) reportResult(result *wire.Result, acknowledged func(bool)) {
	d.report(func() (wire.Frame, *wire.Request) {
		f := *result
		return &f, &f.Request
	}, acknowledged)
}

func (d *exactDaemon) report(frame func() (wire.Frame, *wire.Request), acknowledged func(bool)) {
	r := &report{frame, acknowledged}
	if d.reports = append(d.reports, r); d.ready {
		d.sendReport(r)
	}
}

func (d *exactDaemon) sendReport(r *report) {
	f, request := r.frame()
	d.ask(f, request, func(reply *wire.Reply) {
		d.reports = slices.DeleteFunc(d.reports, func(other *report) bool { return other == r })
		if r.acknowledged != nil {
			r.acknowledged(reply != nil)
		}
	})
}

func succeeded[T any](invocationID string, output T) *wire.Result {
	return &wire.Result{InvocationID: invocationID, Output: wire.JSON(output)}
}

func failed(invocationID string, code fault.Code) *wire.Result {
	return &wire.Result{InvocationID: invocationID, Error: string(code), Failure: fault.New(code, "the simulated node says so")}
}
