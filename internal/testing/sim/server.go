package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/projections"
)

var sealingKey = seal.NewKey("the simulator's sealing key")

// server is one life of a server process. It does for a Machine what the loop in package workspace does.
type server struct {
	w    *world
	name string
	disk *vfs.MemFS
	// store is nil once the server is dead.
	store   *projections.Store
	state   *projections.State
	machine *machine.Machine
	// serving says that the Machine's barrier is committed.
	serving bool
	// paused holds back all that arrives, in inbox.
	paused bool
	inbox  []func()

	links map[decide.LinkID]*link
	// newest has each node's latest link.
	newest map[string]*link
	// calls are unanswered, by ticket.
	calls      map[uint64]*call
	lastTicket uint64

	lastInput time.Duration
	// clock is the decision that an event would be part of now, and uncommitted has those of the events not yet in a commit.
	clock       decision
	uncommitted []decision
	commits
}

func newDisk() *vfs.MemFS { return vfs.NewCrashableMem() }

func (w *world) openStore(disk vfs.FS) *projections.Store {
	store, err := projections.Open(projections.Options{FS: disk})
	w.must(err)
	return store
}

// boot starts a server on a disk, and makes it the owner.
func (w *world) boot(disk *vfs.MemFS) {
	s := &server{
		w: w, name: fmt.Sprint("server", len(w.servers)+1), disk: disk, store: w.openStore(disk),
		links: map[decide.LinkID]*link{}, newest: map[string]*link{}, calls: map[uint64]*call{},
	}
	if w.owner != nil {
		s.clock.stalled = w.owner.clock.stalled
	}
	w.owner, w.servers = s, append(w.servers, s)
	s.startMachine()
	s.keepTicking()
}

func (s *server) time() machine.Time { return machine.Time{Wall: s.w.wall(), Mono: s.w.now} }

func (s *server) startMachine() {
	w := s.w
	w.tracef("%s reads the log", s.name)
	s.state, s.serving = w.catchUp(s.store), false
	s.machine = machine.New(s.state, machine.Settings{Policy: w.policy, Key: sealingKey, Server: s.name, Version: "sim"}, w.entropy, s.time())
	s.lastInput, s.clock.at, s.clock.started, s.clock.listening = w.now, w.now, w.now, w.now
	s.uncommitted, s.inFlight = []decision{s.clock}, nil
	s.step(machine.Tick{})
}

func (s *server) keepTicking() {
	if s.serving && s.w.now-s.lastInput >= s.w.tick {
		s.step(machine.Tick{})
	}
	wait := s.lastInput + s.w.tick - s.w.now
	if wait <= 0 {
		wait = s.w.tick
	}
	s.after(wait, s.keepTicking)
}

// run has the server do something: now, when it wakes, or never if it is dead.
func (s *server) run(do func()) {
	switch {
	case s.store == nil:
	case s.paused:
		s.inbox = append(s.inbox, do)
	default:
		do()
	}
}

func (s *server) after(d time.Duration, do func()) { s.w.after(d, func() { s.run(do) }) }

func (s *server) step(in machine.Input) {
	w := s.w
	w.steps++
	if gap := w.now - s.lastInput; gap >= machine.Stall {
		s.clock.listening, s.clock.stalled = w.now, s.clock.stalled+gap
	} else if s.inFlight != nil && w.now-s.inFlightSince >= machine.Stall {
		s.clock.listening = w.now // nothing that it says gets out
	}
	if _, stored := in.(machine.Committed); stored {
		s.inFlight = nil
	}
	s.clock.previous, s.clock.at, s.clock.step, s.lastInput = s.lastInput, w.now, w.steps, w.now

	before := s.state.Head().Sequence
	effects, err := s.machine.Step(in, s.time())
	w.must(err)
	for range s.state.Head().Sequence - before {
		s.uncommitted = append(s.uncommitted, s.clock)
	}
	if effects.Commit != nil {
		s.commit(effects.Commit)
	}
	for _, e := range effects.Events {
		if !w.log.holds(e.Cursor()) {
			w.failf("subscribers were told of event %d, which is not in the log", e.Sequence)
		}
	}
	for _, out := range effects.Frames {
		if l := s.links[out.Link]; l != nil && out.Frame != nil {
			l.sendDown(out.Frame)
		} else if l != nil {
			l.closeAtServer(out.Why)
		}
	}
	s.answer(effects.Replies)
}

func (s *server) hangUp(why string) {
	for _, id := range slices.Sorted(maps.Keys(s.links)) {
		s.links[id].closeAtServer(why)
	}
}

// pause stops the server's process for a while, as a swap storm or a frozen VM does.
func (s *server) pause(d time.Duration) {
	if s.paused {
		return
	}
	s.w.tracef("%s pauses for %s", s.name, d)
	s.paused = true
	s.w.after(d, func() {
		s.w.tracef("%s wakes", s.name)
		inbox := s.inbox
		s.paused, s.inbox = false, nil
		for _, do := range inbox {
			s.run(do)
		}
	})
}

func (s *server) die() {
	s.w.tracef("%s dies", s.name)
	s.hangUp("the server died")
	s.closeStore()
}

func (s *server) closeStore() {
	if store := s.store; store != nil {
		s.store = nil
		_ = store.Close() // what it held is judged before this, or is meant to be lost
	}
}
