package workspace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/wire"
)

const (
	// While the Machine's backlog is at spawnBacklog, no spawn is taken from its queue. At maxBacklog, no input is
	// taken at all.
	spawnBacklog = 2 * journal.MaxBatch
	maxBacklog   = 8 * journal.MaxBatch
	// commitTimeout is how long to wait for an append before its outcome counts as unknown.
	commitTimeout = 5 * time.Second
	syncEvery     = time.Second
)

// loop is the goroutine that feeds a Machine and carries out its effects.
type loop struct {
	*Workspace
	machine *machine.Machine
	epoch   time.Time
	marker  journal.Marker

	conns map[decide.LinkID]Conn
	// calls holds the requests that have been decided but not yet answered, by ticket.
	calls      map[uint64]*call
	lastTicket uint64

	inFlight *machine.Group
	// stored receives the result of the commit in flight.
	stored chan error
}

func newLoop(w *Workspace) *loop {
	return &loop{Workspace: w, epoch: time.Now(), conns: map[decide.LinkID]Conn{}, calls: map[uint64]*call{}, stored: make(chan error, 1)}
}

func (l *loop) now() machine.Time {
	now := time.Now()
	return machine.Time{Wall: now, Mono: now.Sub(l.epoch)}
}

func (l *loop) run(ctx context.Context) error {
	defer l.hangUp("the server is stopping")
	defer l.drain()
	defer l.keepSyncing()()
	ticks := time.NewTicker(machine.TickEvery)
	defer ticks.Stop()
	for ctx.Err() == nil || l.inFlight != nil {
		err := l.turn(ctx, ticks.C)
		if failed, ok := errors.AsType[appendError](err); ok {
			err = l.restart(ctx, failed)
		}
		if errors.Is(err, context.Canceled) {
			break
		} else if err != nil {
			return err
		}
	}
	return l.cfg.Store.Sync()
}

// turn waits for one input and steps the Machine with it.
func (l *loop) turn(ctx context.Context, ticks <-chan time.Time) error {
	if l.inFlight != nil && (ctx.Err() != nil || l.machine.Backlog() >= maxBacklog) {
		return l.settle(<-l.stored)
	}
	spawns := l.spawns
	if len(l.frames) > 0 || len(l.requests) > 0 || l.machine.Backlog() >= spawnBacklog {
		spawns = nil
	}
	select {
	case err := <-l.stored:
		return l.settle(err)
	case a := <-l.frames:
		switch in := a.input.(type) {
		case machine.LinkOpened:
			l.conns[in.Link] = a.conn
		case machine.LinkClosed:
			delete(l.conns, in.Link)
		case machine.Received:
			// Mail that arrived before the node registered was announced to no connection, so check for it now.
			if _, registers := in.Frame.(*wire.Register); registers && l.conns[in.Link] != nil {
				l.conns[in.Link].MailChanged()
			}
		}
		return l.step(a.input)
	case c := <-l.requests:
		return l.take(c)
	case c := <-spawns:
		return l.take(c)
	case <-ticks:
		return l.step(machine.Tick{})
	case <-ctx.Done():
		return nil
	}
}

func (l *loop) take(c *call) error {
	if !c.taken.CompareAndSwap(false, true) {
		return nil // its caller has been told that nothing happened
	}
	l.lastTicket++
	c.Ticket, l.calls[l.lastTicket] = l.lastTicket, c
	return l.step(c.Request)
}

// settle takes the result of the commit in flight.
func (l *loop) settle(err error) error {
	changes := l.inFlight.Changes
	l.inFlight = nil
	if err != nil {
		return err
	}
	defer l.announceMail(changes.Mailboxes())
	return l.step(machine.Committed{})
}

func (l *loop) step(in machine.Input) error {
	effects, err := l.machine.Step(in, l.now())
	if err != nil {
		return err
	}
	if g := effects.Commit; g != nil {
		l.inFlight = g
		go func() { l.stored <- contain.Panic(func() error { return l.commit(g) }) }()
	}
	if len(effects.Events) > 0 {
		l.tail.advance(effects.Events)
	}
	for _, out := range effects.Frames {
		if conn := l.conns[out.Link]; conn != nil && out.Frame != nil {
			conn.Send(out.Frame)
		} else if conn != nil {
			conn.Close(out.Why)
			delete(l.conns, out.Link)
		}
	}
	l.answer(effects.Replies)
	return nil
}

func (l *loop) answer(replies []machine.Reply) {
	for _, r := range replies {
		l.calls[r.Ticket].reply <- r
		delete(l.calls, r.Ticket)
	}
}

// commit stores a group: in the log, the marks and the read models. It is not
// cancelled when the writer stops, as that would make a known outcome unknown.
func (l *loop) commit(g *machine.Group) error {
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	began := time.Now()
	err := l.cfg.Log.Append(ctx, g.Events)
	if l.cfg.Appended != nil {
		l.cfg.Appended(g.Events, time.Since(began), err)
	}
	if err != nil {
		return appendError{err, g}
	}
	if err := l.marker.Set(g.Events[len(g.Events)-1].Cursor()); err != nil {
		return err
	}
	logNews(l.cfg.Logger, g.Events)
	if err := l.cfg.Store.Write(g.Changes); err != nil {
		return fmt.Errorf("writing the read models: %w", err)
	}
	return nil
}

// keepSyncing syncs the read models to disk in the background, soon after each commit. It can drop an error,
// because the Store remembers it and returns it from the next Write.
func (l *loop) keepSyncing() (stop func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			select {
			case <-time.After(syncEvery):
			case <-done:
				return
			}
			_, moved := l.Tail()
			if l.cfg.Store.Sync() != nil {
				return
			}
			select {
			case <-moved:
			case <-done:
			}
		}
	}()
	return func() {
		close(done)
		<-ended
	}
}

// hangUp closes every link, including those still waiting in the queue. Their nodes will dial again.
func (l *loop) hangUp(why string) {
	for id, conn := range l.conns {
		conn.Close(why)
		delete(l.conns, id)
	}
	for range len(l.frames) {
		if a := <-l.frames; a.conn != nil {
			a.conn.Close(why)
		}
	}
}
