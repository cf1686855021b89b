package sim

import (
	"fmt"
	"time"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
)

// swarm is one seed's kind of world. Each seed leaves out many faults and
// exaggerates others, which reaches states that an even mixture would not.
type swarm struct {
	policy decide.Policy
	// tick is the longest that a running server goes without an input.
	tick time.Duration
	// pace is the mean time between actions.
	pace                  time.Duration
	heartbeat             time.Duration
	netLatency, diskDelay time.Duration
	// names is how many agent names the callers fight over.
	names int
	// encodeFrames passes frames through their JSON, which is too slow for every seed.
	encodeFrames bool

	// The rest are probabilities.
	unknownCommit            float64
	lostReply, repeatedFrame float64
	badProgram               float64
}

func (w *world) drawSwarm() {
	w.swarm = swarm{policy: decide.DefaultPolicy(), tick: machine.TickEvery, heartbeat: 5 * second, netLatency: 2 * ms, diskDelay: 2 * ms}
	if w.calm {
		return
	}
	w.tick = pick(w, 250*ms, second, machine.Stall-100*ms)
	w.pace = pick(w, 500*ms, 2*second, 3*second, 5*second)
	w.heartbeat = pick(w, 2*second, 3*second, 5*second)
	w.netLatency, w.diskDelay = pick(w, 2*ms, 30*ms, 200*ms), pick(w, 2*ms, 20*ms, 150*ms)
	w.names, w.encodeFrames = pick(w, 3, 8, 20, 60), w.oneIn(10)

	w.policy.OfflineAfter = pick(w, 2*second, 5*second)
	w.policy.LostAfter = pick(w, 3*second, 10*second, 30*second, decide.Never)
	w.policy.OutageHold = pick(w, 20*second, 60*second)
	// Time for a node to find that its link is dead, and to dial again.
	w.policy.RestartGrace = (missedHeartbeats+1)*w.heartbeat + 2*maxRedial

	w.unknownCommit = w.odds(0.015)
	w.lostReply, w.repeatedFrame, w.badProgram = w.odds(0.3), w.odds(0.1), w.odds(0.5)
	w.tracef("swarm %+v", w.swarm)
}

// odds returns this seed's probability for a fault: 0 for half of all seeds, and else up to most.
func (w *world) odds(most float64) float64 {
	if w.oneIn(2) {
		return 0
	}
	return most * w.rand.Float64()
}

// populate makes the fleet. Its first node is sheltered.
func (w *world) populate() {
	kinds := pick(w, []kind{exact}, []kind{broker}, []kind{exact, broker}, []kind{exact, exact, broker, broker, blind})
	for i := range pick(w, 2, 3, 3, 4, 6) {
		w.addHost(pick(w, kinds...), pick(w, 0, 1, 2, 4)).sheltered = i == 0
	}
}

// action is something that an actor does at random moments, until the world is healed.
type action struct {
	name   string
	weight int
	do     func()
}

// always adds an action that every seed has. Its weight is relative to a spawn's 100.
func (w *world) always(name string, weight int, do func()) {
	w.actions = append(w.actions, action{name, weight, do})
}

// sometimes adds an action that half of all seeds have, and some of those far more often.
func (w *world) sometimes(name string, weight int, do func()) {
	w.always(name, weight*pick(w, 0, 0, 0, 1, 1, 4), do)
}

// act does one action after another.
func (w *world) act() {
	w.after(w.between(0, 2*w.pace), func() {
		if w.calm {
			return
		}
		total := 0
		for _, a := range w.actions {
			total += a.weight
		}
		n := w.rand.IntN(total)
		for _, a := range w.actions {
			if n -= a.weight; n < 0 {
				w.reach(a.name)
				a.do()
				break
			}
		}
		w.act()
	})
}

func (w *world) agentName() string { return fmt.Sprint("a", w.rand.IntN(w.names)) }
