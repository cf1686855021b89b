package quota

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Bytes bounds the memory that each workspace, and all of them together, may hold for one purpose. It is safe for concurrent use.
type Bytes struct {
	each       int64
	all        *semaphore.Weighted
	workspaces sync.Map // id → *semaphore.Weighted
}

// NewBytes returns a bound of so many bytes for each workspace, and for all.
func NewBytes(each, all int64) *Bytes { return &Bytes{each: each, all: semaphore.NewWeighted(all)} }

// Take counts `n` bytes against a workspace until `release` is called, which is safe to do more than once. It
// waits for room, and returns nil if ctx ends first. A request above the workspace's limit counts as exactly that
// limit, so that it can still pass alone.
func (b *Bytes) Take(ctx context.Context, workspaceID string, n int64) (release func()) {
	n = min(n, b.each)
	found, _ := b.workspaces.LoadOrStore(workspaceID, semaphore.NewWeighted(b.each))
	own := found.(*semaphore.Weighted)
	acquire := func(from *semaphore.Weighted) bool { return from.TryAcquire(n) || from.Acquire(ctx, n) == nil }
	if !acquire(own) {
		return nil
	}
	if !acquire(b.all) {
		own.Release(n)
		return nil
	}
	return sync.OnceFunc(func() {
		b.all.Release(n)
		own.Release(n)
	})
}

// Forget drops the count of a workspace that no longer exists.
func (b *Bytes) Forget(workspaceID string) { b.workspaces.Delete(workspaceID) }
