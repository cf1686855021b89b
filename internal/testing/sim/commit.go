package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/server/workspace"
)

// commitTimeout is when a server counts the outcome of an append as unknown.
const commitTimeout = 5 * second

// commits is a server's traffic with the log.
type commits struct {
	inFlight      *machine.Group
	inFlightSince time.Duration
	doubt         workspace.Doubt
	lastSync      time.Duration
}

// commit sends a group to the log. It is on its way whatever then becomes of the server.
func (s *server) commit(g *machine.Group) {
	w := s.w
	decided := s.uncommitted[:len(g.Events)]
	s.uncommitted, s.inFlight, s.inFlightSince = s.uncommitted[len(g.Events):], g, w.now
	land := func() bool { return w.appendCommit(g.Events, decided) }

	if w.mishap(w.unknownCommit) {
		giveUp := pick(w, w.diskDelay, commitTimeout)
		switch w.rand.IntN(3) {
		case 0:
			w.reach("log: unknown outcome, never stored")
		case 1:
			w.reach("log: unknown outcome, stored")
			w.after(0, func() { land() })
		case 2:
			w.after(giveUp+w.between(ms, w.diskDelay), func() {
				if land() {
					w.reach("log: unknown outcome, stored late and ahead of the barrier")
				}
			})
		}
		s.after(giveUp, s.recover)
		return
	}
	delay := w.between(0, w.diskDelay) + w.log.lag
	w.after(delay, func() {
		if land() {
			s.after(w.between(0, w.diskDelay), s.committed)
		} else {
			s.after(w.between(0, w.diskDelay), s.recover)
		}
	})
}

func (s *server) committed() {
	w := s.w
	w.must(s.store.Write(s.inFlight.Changes))
	if w.now-s.lastSync >= syncEvery {
		s.lastSync = w.now
		w.must(s.store.Sync())
	}
	s.step(machine.Committed{})
	if s.serving {
		return
	}

	// That was the barrier, so what the log holds of an earlier commit is final.
	s.serving = true
	replies, again, err := s.doubt.Settle(context.Background(), &w.log, slices.Sorted(maps.Keys(s.calls)))
	w.must(err)
	s.answer(replies)
	for _, ticket := range again {
		s.decide(ticket)
	}
}

// syncEvery is far longer than a real server's, so that a crash has a tail to lose.
const syncEvery = 15 * second

// recover replaces the Machine after a commit that was not acknowledged.
func (s *server) recover() {
	if s != s.w.owner {
		s.w.reach("server: a stale writer gave up")
		s.die()
		return
	}
	s.doubt.Raise(s.inFlight)
	s.hangUp("the server is reading its log again")
	s.startMachine()
}
