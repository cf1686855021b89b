package workspace

import "runtime"

// AwaitQueuedRequest returns once a request that is not a spawn waits to be decided.
func (w *Workspace) AwaitQueuedRequest() {
	for len(w.requests) == 0 {
		runtime.Gosched()
	}
}
