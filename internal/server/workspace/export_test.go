package workspace

import (
	"runtime"

	"github.com/muster/muster/events"
)

// AwaitQueuedRequest returns once a request that is not a spawn waits to be decided.
func (w *Workspace) AwaitQueuedRequest() {
	for len(w.requests) == 0 {
		runtime.Gosched()
	}
}

// ReceiptFor returns the receipt that the writer would have given at a position.
func (w *Workspace) ReceiptFor(at events.Cursor) string { return w.sign(at) }
