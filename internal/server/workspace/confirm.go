package workspace

import (
	"context"
	"sync"
	"time"

	"github.com/muster/muster/fault"
)

// confirmTimeout is short because NATS never answers a request that arrives during an election.
const confirmTimeout = time.Second

// confirmations batches calls of Confirm. Callers that arrive while the log is being asked share the next request,
// because the answer to the present one may predate them.
type confirmations struct {
	mu     sync.Mutex
	next   *confirmation
	asking bool
}

type confirmation struct {
	done chan struct{}
	err  error
}

// Confirm returns nil if the Store reflects all that any writer had committed
// when it was called. Where another server may have taken over, it must come
// before every read. It fails with fault.Unavailable.
func (w *Workspace) Confirm(ctx context.Context) error {
	c := &w.confirmations
	c.mu.Lock()
	if c.next == nil {
		c.next = &confirmation{done: make(chan struct{})}
	}
	mine := c.next
	if !c.asking {
		c.asking = true
		go w.confirmAll()
	}
	c.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		return errUnconfirmed(ctx.Err())
	}
}

func (w *Workspace) confirmAll() {
	for c := &w.confirmations; ; {
		c.mu.Lock()
		round := c.next
		c.next, c.asking = nil, round != nil
		c.mu.Unlock()
		if round == nil {
			return
		}
		round.err = w.reachEnd()
		close(round.done)
	}
}

// reachEnd waits until this writer's own commits reach the end of the log. If the log's last commit is another
// writer's, they never will, and it fails.
func (w *Workspace) reachEnd() error {
	ctx, cancel := context.WithTimeout(context.Background(), confirmTimeout)
	defer cancel()
	end, err := w.cfg.Log.End(ctx)
	if err != nil {
		return errUnconfirmed(err)
	}
	for {
		tail, moved := w.Tail()
		select {
		case <-w.stopping:
			return errUnavailable()
		default:
		}
		if tail.Sequence >= end {
			return nil
		}
		select {
		case <-moved:
		case <-w.stopping:
		case <-ctx.Done():
			return errUnconfirmed(ErrFenced)
		}
	}
}

func errUnconfirmed(cause error) error {
	return fault.New(fault.Unavailable, "this server cannot confirm that it has the end of the workspace's log: %v", cause)
}
