// Package past serves a workspace's read models as they were at an earlier moment.
//
// A moment is rebuilt in memory from a keyframe and a short run of the log: see [projections.Store.Rewind]. That
// takes nothing from the writer but processor time, and this package bounds how much:
//  1. Few moments are built at once, and a workspace waits in line with only one of its own.
//  2. The last few are kept for a short while, because a page reads several lists at one moment.
package past

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

const (
	// keptMoments is how many moments a server keeps, and keptFor how long after the last use.
	keptMoments = 4
	keptFor     = time.Minute
	// maxWait is how long a request waits for its turn to build a moment.
	maxWait = 10 * time.Second
)

// Reader serves the past of all of a server's workspaces. It is safe for concurrent use.
type Reader struct {
	// building has a token for each moment that is being built.
	building chan struct{}

	mu sync.Mutex
	// kept has the least recently used first.
	kept []*kept
	// busy has a channel for each workspace that is building a moment or waiting to. It is closed when that ends.
	busy map[*projections.Store]chan struct{}
}

type kept struct {
	present, past *projections.Store
	sequence      uint64
	expiry        *time.Timer
}

// NewReader returns a Reader that builds one moment at a time for every four cores.
func NewReader() *Reader {
	return &Reader{building: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4)), busy: map[*projections.Store]chan struct{}{}}
}

// At returns the read models as they were at a sequence or a time, and the end of the commit that they reflect.
func (r *Reader) At(ctx context.Context, present *projections.Store, log Log, asked api.Moment) (*projections.Store, api.Moment, error) {
	h, err := HistoryOf(ctx, log, present.Checkpoint().Sequence)
	if err != nil {
		return nil, asked, err
	}
	at, err := h.commitAt(ctx, asked)
	if err != nil {
		return nil, asked, err
	}
	past, err := r.findOrBuild(ctx, present, at.Sequence, func() (*projections.Store, error) {
		return present.Rewind(at.Sequence, h.first.Sequence, func(after uint64) ([]events.Event, error) {
			return log.Page(ctx, after, at.Sequence, journal.MaxBatch)
		})
	})
	return past, at, err
}

func (r *Reader) findOrBuild(ctx context.Context, present *projections.Store, sequence uint64, build func() (*projections.Store, error)) (*projections.Store, error) {
	waiting, cancel := context.WithTimeout(ctx, maxWait)
	defer cancel()
	for {
		past, busy := r.findOrClaim(present, sequence)
		if past != nil {
			return past, nil
		} else if busy == nil {
			break
		}
		select {
		case <-busy:
		case <-waiting.Done():
			return nil, errBusy()
		}
	}
	defer r.release(present)
	select {
	case r.building <- struct{}{}:
		defer func() { <-r.building }()
	case <-waiting.Done():
		return nil, errBusy()
	}
	past, err := build()
	if err == nil {
		r.keep(&kept{present: present, past: past, sequence: sequence})
	}
	return past, err
}

func errBusy() error {
	return fault.New(fault.WorkspaceBusy, "too many past moments are being read at once")
}

// findOrClaim returns a kept moment, or else a channel to wait on while the workspace builds another. If it returns
// neither, it is the caller's turn to build, and the caller must release that.
func (r *Reader) findOrClaim(present *projections.Store, sequence uint64) (past *projections.Store, busy <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.IndexFunc(r.kept, func(k *kept) bool { return k.present == present && k.sequence == sequence }); i >= 0 {
		found := r.kept[i]
		found.expiry.Reset(keptFor)
		r.kept = append(slices.Delete(r.kept, i, i+1), found)
		return found.past, nil
	}
	if busy = r.busy[present]; busy == nil {
		r.busy[present] = make(chan struct{})
	}
	return nil, busy
}

func (r *Reader) release(present *projections.Store) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.busy[present])
	delete(r.busy, present)
}

func (r *Reader) keep(k *kept) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k.expiry = time.AfterFunc(keptFor, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.kept = slices.DeleteFunc(r.kept, func(other *kept) bool { return other == k })
	})
	if r.kept = append(r.kept, k); len(r.kept) > keptMoments {
		r.kept[0].expiry.Stop()
		r.kept = slices.Delete(r.kept, 0, 1)
	}
}
