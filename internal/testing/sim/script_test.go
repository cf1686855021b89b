package sim

import (
	"bytes"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// These are faults that a seed once found, written out so that they do not depend on what any seed draws.

// play runs a script in a world with default timers and no chance faults, under all
// the usual checks. The run must reach each of the paths.
func play(t *testing.T, script func(*world), paths ...string) {
	t.Helper()
	var trace bytes.Buffer
	w := newWorld(Options{Trace: &trace}, true)
	if err := w.play(func() { script(w) }); err != nil {
		t.Fatalf("%v\n%s", err, tail(trace.String()))
	}
	for _, path := range paths {
		if w.reached[path] == 0 {
			t.Errorf("%q was not reached\n%s", path, tail(trace.String()))
		}
	}
}

// linkedHost adds a host and waits until it is online.
func (w *world) linkedHost(k kind) *host {
	h := w.addHost(k, 0)
	w.runFor(2 * second)
	return h
}

func (w *world) spawn(in api.SpawnInput) {
	in.Harness = harness
	w.invoke(dispatcher.Invoke{Action: events.ActionSpawn, Input: wire.JSON(in)}, nil)
}

func TestASlowLogIsNotBlamedOnANode(t *testing.T) {
	play(t, func(w *world) {
		w.linkedHost(exact).sheltered = true
		w.log.lag = 4 * second
		w.spawn(api.SpawnInput{Name: "first"})
		w.runFor(second)
		w.spawn(api.SpawnInput{Name: "behind it"})
		w.runFor(20 * second)
	}, "spawn completed")
}

func TestANodeThatGaveUpOnAStalledServerHasTimeToReturn(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(exact)
		h.sheltered = true
		w.owner.pause(30 * second)
		h.cutOffUntil = w.now + 45*second // as if it were trying another server's address
		w.runFor(60 * second)
	}, "link: found dead by the node")
}

func TestALinkThatWaitedOutAStallMayEndWithoutBlame(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(exact)
		h.sheltered = true
		w.owner.pause(10 * second)
		h.relink()
		w.runFor(12 * second)
		h.cutOffUntil = w.now + 10*second
		h.relink()
		w.runFor(20 * second)
	})
}

func TestACancelledSpawnIsNotProvedAbsentWhileAnEarlierNodeMayRunIt(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(broker)
		h.link.up.dead, h.cutOffUntil = true, w.now+60*second
		w.spawn(api.SpawnInput{Name: "w1", Queue: true})
		w.runFor(30 * second)
		w.release(api.ReleaseInput{Name: "w1"})
		w.runFor(second)
		w.release(api.ReleaseInput{Name: "w1", Force: true})
		w.runFor(50 * second)
		w.release(api.ReleaseInput{Name: "w1"})
		w.runFor(second)
	}, "broker: starts a process without a grant", "release failed: release_incomplete", "release completed")
}

func TestAStopThatWasWrittenOffIsNoProof(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(broker)
		h.tell(ignoresAll, 5*second)
		w.spawn(api.SpawnInput{Name: "w1"})
		w.runFor(second)
		w.release(api.ReleaseInput{Name: "w1"})
		w.runFor(second)
		w.request(dispatcher.RemoveNode{Node: h.name, Force: true}, nil)
		w.runFor(10 * second)
		w.release(api.ReleaseInput{Name: "w1"})
		w.runFor(5 * second)
	}, "release completed")
}

func TestANodeThatWatchesItsWindowMustSayThatItPassed(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(exact)
		w.spawn(api.SpawnInput{Name: "w1", DeadlineMs: 10_000})
		w.runFor(second)
		p := h.processes[0]
		p.stopping = true // so that it never counts as stable
		h.send(succeeded(p.InvocationID, wire.Spawned{Spawned: true}))
		w.runFor(30 * second)
	}, "spawn failed: spawn_unconfirmed")
}

func TestAQueuedSpawnDoesNotWaitForANodeThatCannotBeSentItAgain(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(broker)
		h.tell(ignoresAll, 10*second)
		w.spawn(api.SpawnInput{Name: "w1", Node: h.name, Queue: true})
		w.runFor(10 * second)
	}, "spawn failed: node_timeout")
}

func TestANodeReturnsUnderItsIDAfterRemoval(t *testing.T) {
	play(t, func(w *world) {
		h := w.linkedHost(broker)
		for range 2 {
			w.spawn(api.SpawnInput{Name: "w1"})
			w.runFor(5 * second)
			w.request(dispatcher.RemoveNode{Node: h.name, Force: true}, nil)
			w.runFor(10 * second)
		}
	}, "exit: node_lost", "stop owed: stray")
}
