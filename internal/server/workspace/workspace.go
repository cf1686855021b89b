// Package workspace runs the one writer of a workspace.
//
// A [machine.Machine] makes every decision, as Step(input, now) → effects. [Workspace] is
// the thin shell around it that owns the goroutines, the clock, the queues and
// the I/O. A simulator replaces the shell and nothing else.
//
// Invariants:
//  1. Nothing is said to a caller, node or subscriber before the events that it
//     rests on are in the log and in the Store.
//  2. One commit is in flight at a time, and each expects the log's last
//     sequence. The next group is decided meanwhile.
//  3. After a failed commit the Machine is dropped. A new one folds the log and
//     commits a barrier, after which the log says whether the commit was stored.
package workspace

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// DefaultQueueSize is how many requests of each class may wait to be decided.
const DefaultQueueSize = 4096

// ErrFenced means that the log is another server's to write.
var ErrFenced = errors.New("another server has taken the workspace over")

// Config is what a Workspace runs on.
type Config struct {
	Log   *journal.Log
	Store *projections.Store
	// Marks are told where the log ends, after each commit.
	Marks  journal.Marks
	Policy decide.Policy
	Key    *seal.Key
	// Server and Version name this writer in the log.
	Server    string
	Version   string
	Logger    zerolog.Logger
	QueueSize int
	// Appended, if set, is told how each group's append went. It must not block.
	Appended func(commit []events.Event, took time.Duration, err error)
	// MayWrite, if set, is called before each barrier, after the log has been read. Returning [ErrFenced] stops
	// the writer, which would otherwise win the log back from its new owner. If the new owner commits its barrier
	// after this check, ours conflicts and the check is made again.
	MayWrite func(context.Context) error
	// Room, if set, returns why there is no room for new work, or nil.
	Room func() error
}

// Workspace is a running writer. Any goroutine may use it.
type Workspace struct {
	cfg Config
	id  string

	// Spawns have a queue of their own, which is served last, so that releases,
	// exits and heartbeats get in under a flood of them.
	frames   chan arrival
	requests chan *call
	spawns   chan *call

	tail          *tail
	receipt       atomic.Pointer[receipt]
	lost          atomic.Pointer[lostError]
	confirmations confirmations
	lastLink      atomic.Uint64
	heard         sync.Map // node id → *atomic.Int64 of Unix milliseconds
	links         sync.Map // node id → its latest *Link, while that is attached
	probes        sync.Map // id of a caller's probe → chan *wire.Result

	stop     context.CancelFunc
	stopping <-chan struct{}
	done     chan struct{}
	err      error // set before done is closed
}

// Start folds the events that the Store lacks, commits a barrier and starts the writer. ctx bounds only the start,
// not the writer's life.
func Start(ctx context.Context, cfg Config) (*Workspace, error) {
	if cfg.QueueSize <= 0 {
		cfg.QueueSize = DefaultQueueSize
	}
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	w := &Workspace{
		cfg: cfg, tail: newTail(), stop: stop, stopping: running.Done(), done: make(chan struct{}),
		frames: make(chan arrival, DefaultQueueSize), requests: make(chan *call, max(cfg.QueueSize, DefaultQueueSize)), spawns: make(chan *call, cfg.QueueSize),
	}
	l := newLoop(w)
	var err error
	if l.marker, err = cfg.Marks.Open(); err == nil {
		err = contain.Panic(func() error { return l.start(ctx) })
	}
	if err != nil {
		stop()
		l.drain()
		return nil, errors.Join(err, l.marker.Close())
	}
	w.id = l.machine.WorkspaceID()
	go func() {
		defer close(w.done)
		defer stop()
		w.err = contain.Panic(func() error { return l.run(running) })
		if lost := w.lost.Load(); lost != nil {
			// Move the marks to the lost event, so that the next start refuses the log before any node has linked.
			w.err = errors.Join(lost, l.marker.Set(lost.at))
		}
		w.err = errors.Join(w.err, l.marker.Close())
	}()
	return w, nil
}

// Stop commits what has been decided, refuses what has not, and closes the links.
func (w *Workspace) Stop() {
	w.stop()
	<-w.done
}

// Done is closed when the writer has stopped.
func (w *Workspace) Done() <-chan struct{} { return w.done }

// Err says why the writer stopped by itself. It is nil while it runs, and after Stop.
func (w *Workspace) Err() error {
	select {
	case <-w.done:
		return w.err
	default:
		return nil
	}
}

// ID is the workspace's id.
func (w *Workspace) ID() string { return w.id }

// Store has the committed read models.
func (w *Workspace) Store() *projections.Store { return w.cfg.Store }

// Log is the workspace's log. Only the writer may append to it.
func (w *Workspace) Log() *journal.Log { return w.cfg.Log }

// call is a request on its way through the loop.
type call struct {
	machine.Request
	// taken is set by whoever comes first: the loop, when it decides the call, or the caller, when it gives up.
	// Only a caller that sets it can be sure that nothing happened.
	taken atomic.Bool
	reply chan machine.Reply
}

// sheddable is implemented by the commands that are refused first when the writer is busy.
type sheddable interface{ Sheddable() }

// growing is implemented by the commands that, like sheddable ones, are refused when the disk is nearly full.
type growing interface{ Grows() }

// maxWait bounds a caller's wait for a log that does not answer.
const maxWait = 20 * time.Second

// Do has a command decided, and returns once its events are in the log and the
// Store. Any error but fault.OutcomeUnknown means that nothing changed.
func (w *Workspace) Do(ctx context.Context, command decide.Command, cause events.Cause) (decide.Outcome, error) {
	c, queue := &call{Request: machine.Request{Command: command, Cause: cause}, reply: make(chan machine.Reply, 1)}, w.requests
	_, sheds := command.(sheddable)
	if sheds {
		queue = w.spawns
	}
	if _, grows := command.(growing); (sheds || grows) && w.cfg.Room != nil {
		if err := w.cfg.Room(); err != nil {
			return decide.Outcome{}, err
		}
	}
	select {
	case queue <- c:
	default:
		return decide.Outcome{}, fault.New(fault.WorkspaceBusy, "%d requests are already waiting to be written", cap(queue))
	}
	patience := time.NewTimer(maxWait)
	defer patience.Stop()
	select {
	case r := <-c.reply:
		return result(r)
	case <-ctx.Done():
	case <-patience.C:
	case <-w.done:
	}
	if c.taken.CompareAndSwap(false, true) {
		return decide.Outcome{}, errUnavailable()
	}
	select {
	case r := <-c.reply:
		return result(r)
	default:
		return decide.Outcome{}, fault.New(fault.OutcomeUnknown, "the log has not said whether the request was stored: repeat it with the same idempotency key")
	}
}

func result(r machine.Reply) (decide.Outcome, error) {
	if r.Refusal != nil {
		return decide.Outcome{}, r.Refusal
	}
	return r.Outcome, nil
}

func errUnavailable() *fault.Error {
	return fault.New(fault.Unavailable, "the workspace is not being written on this server now")
}
