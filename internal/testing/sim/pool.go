package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

// pool is one pool, its callers, and a provisioner that crashes and whose commands fail.
type pool struct {
	w    *world
	spec events.PoolSpec
	// machines are what has been made and not destroyed, by name. One that never enrols has no host.
	machines map[string]*host
	// members are the nodes that the log has in the pool, and abandoned those that an operator forced out of it.
	members, abandoned map[string]bool

	downUntil  time.Duration
	running    map[string]bool
	badCommand float64
	// beats counts the heartbeats that were sent, and answered is the latest of them to have been answered.
	beats, answered int
}

func init() {
	extend(func(w *world) {
		if w.calm || !w.oneIn(4) {
			return
		}
		w.policy.ProvisionerTimeout = 24 * second
		p := &pool{w: w, machines: map[string]*host{}, members: map[string]bool{}, abandoned: map[string]bool{}, running: map[string]bool{}, badCommand: w.odds(0.5)}
		p.spec = events.PoolSpec{
			Name: "p", Harnesses: []string{harness}, MinWarm: pick(w, 0, 0, 1), MaxNodes: pick(w, 1, 2, 4),
			IdleMs: pick[int64](w, 2_000, 15_000), SharedSlots: 2, ProvisionMs: 15_000,
		}
		w.always("pool: spawn", 100, p.spawn)
		w.sometimes("pool: the provisioner crashes", 6, func() { p.downUntil, p.running = w.now+w.outageTime(), map[string]bool{} })
		w.onEvent = append(w.onEvent, p.event)
		w.unsettled = append(w.unsettled, p.unsettled)
		p.beat()
	})
}

func (p *pool) spawn() {
	w := p.w
	in := api.SpawnInput{Name: w.agentName(), Harness: harness, StableMs: new(int64(500)), DeadlineMs: pick[int64](w, 5_000, 40_000), Queue: w.oneIn(4)}
	in.PoolInput = api.PoolInput{Pool: p.spec.Name, Reuse: w.oneIn(2), Tier: pick(w, "", api.TierShared), Eager: new(!w.oneIn(6))}
	w.invoke(dispatcher.Invoke{Action: events.ActionSpawn, Input: wire.JSON(in)}, func(r machine.Reply) {
		if r.Refusal != nil && r.Refusal.Code == fault.PoolNotFound {
			w.request(dispatcher.SavePool(p.spec), nil)
		}
	})
}

func (p *pool) beat() {
	w := p.w
	w.after(2*second, func() {
		p.beat()
		if w.now < p.downUntil && !w.calm {
			return
		}
		running := p.running // a crash replaces it
		beat := &dispatcher.ProvisionerBeat{ProvisionerBeat: api.ProvisionerBeat{Worker: "w", Room: 4, Running: slices.Sorted(maps.Keys(running))}}
		p.beats++
		nth := p.beats
		w.request(beat, func(machine.Reply) {
			if nth < p.answered { // A provisioner gives up on one heartbeat before it sends the next.
				return
			}
			p.answered = nth
			for _, job := range beat.Assignment.Jobs {
				if !w.mishap(w.lostReply) {
					p.run(job, running)
				}
			}
		})
	})
}

// run carries out a job. A command acts at once, and may still be reported as failed, or not at all.
func (p *pool) run(job api.Job, running map[string]bool) {
	w, result := p.w, api.JobResult{}
	h, exists := p.machines[job.NodeName]
	fails := w.mishap(p.badCommand)
	switch {
	case fails:
		result.Error = "the command failed"
	case job.Kind == events.JobDestroy:
		if delete(p.machines, job.NodeName); h != nil {
			h.scrap()
		}
	case exists:
	case w.mishap(p.badCommand):
		w.reach("pool: a machine never enrols")
		p.machines[job.NodeName] = nil
	default:
		h = &host{w: w, name: job.NodeName, kind: exact, enrolment: token.Hash(job.Token)}
		if w.mishap(p.badCommand) {
			w.reach("pool: a machine enrols late")
			h.cutOffUntil = w.now + w.between(10*second, 25*second)
		}
		p.machines[job.NodeName], w.hosts = h, append(w.hosts, h)
		h.startDaemon()
	}
	if w.mishap(p.badCommand / 2) {
		result.Error = "the command failed after doing its work"
	}
	running[job.JobID] = true
	w.after(w.between(0, 4*second), func() {
		if delete(running, job.JobID); w.calm || w.now >= p.downUntil {
			w.request(dispatcher.EndJob{JobID: job.JobID, JobResult: result}, nil)
		}
	})
}

// scrap ends a machine for good.
func (h *host) scrap() {
	h.scrapped = true
	h.stopDaemon()
	h.killAll()
}

// enrolOnce trades a pool's single-use token. A node that is refused gives up.
func (h *host) enrolOnce() {
	holder, err := h.w.owner.store.Authenticate(h.enrolment, h.w.wall())
	if h.w.must(err); holder == nil {
		h.scrap()
		return
	}
	session := h.sessions
	h.w.request(dispatcher.EnrolNode{EnrolmentID: holder.ID, IdempotencyKey: h.name}, func(r machine.Reply) {
		if r.Refusal != nil {
			h.scrap()
		} else if h.sessions == session {
			h.nodeID, h.token = r.Outcome.ID, r.Outcome.Token
			h.relink()
		}
	})
}

func (p *pool) event(e entry) {
	switch d := e.Data.(type) {
	case *events.PoolPathTaken:
		p.w.reach("pool: path " + string(d.Path))
	case *events.PoolNodeRetired:
		p.w.reach("pool: retired " + d.Reason)
	case *events.JobRequested:
		if p.members[d.NodeName] = true; len(p.members) > p.spec.MaxNodes {
			p.w.failf("the pool has %d nodes, and may have %d", len(p.members), p.spec.MaxNodes)
		}
	case *events.NodeRemoved:
		delete(p.members, d.NodeName)
		p.abandoned[d.NodeName] = e.Cause.RequestID != ""
	}
}

// unsettled names a machine that has leaked: one that exists, and that the pool will never destroy or use.
func (p *pool) unsettled() string {
	for _, name := range slices.Sorted(maps.Keys(p.machines)) {
		switch h := p.machines[name]; {
		case p.abandoned[name]:
		case !p.members[name]:
			return name + " exists, and the pool has forgotten it"
		case h == nil:
			return name + " never enrolled, and has not been destroyed"
		}
	}
	return ""
}
