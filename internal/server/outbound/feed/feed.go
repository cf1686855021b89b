// Package feed reads a workspace's committed events for a subscriber.
//
// A subscriber is a cursor on the log, and pulls. Nothing is queued for it, so
// one that is slow holds up nobody and costs no memory beyond the run of events
// that it is reading. It sees each event once and in order, or gets an error.
package feed

import (
	"context"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/server/workspace"
)

const (
	// runEvents is how many events are fetched at a time.
	runEvents = 256
	// maxExamined bounds the work of one Read whose filter lets little through.
	maxExamined = 10_000
)

// Reader is one subscriber's place in the log. It belongs to one goroutine.
type Reader struct {
	caller tenants.Caller
	filter matcher
	at     events.Cursor
	// passed says that the next event is later than the filter's Until.
	passed bool
}

// Open returns a Reader of the events after a cursor that the caller may see.
// A caller with no Principal is the server itself, and sees all. It fails with
// fault.CursorAhead, fault.CursorMismatch or fault.CursorTrimmed.
func Open(ctx context.Context, caller tenants.Caller, after events.Cursor, filter Filter) (*Reader, error) {
	at, err := check(ctx, caller.Workspace, after)
	if err != nil {
		return nil, err
	}
	return &Reader{caller: caller, filter: matcher{Filter: filter}, at: at}, nil
}

// check validates a cursor, and returns it with its event's id filled in. A subscriber that keeps up is checked
// from memory.
func check(ctx context.Context, w *workspace.Workspace, c events.Cursor) (events.Cursor, error) {
	if c.Sequence > 0 {
		run, err := w.Events(ctx, c.Sequence-1, 1)
		if err == nil && len(run) == 1 && (c.EventID == "" || c.EventID == run[0].ID) {
			return run[0].Cursor(), nil
		}
	}
	return c, w.Log().Check(ctx, c)
}

// Cursor is the position of the last event examined, whether or not it was selected.
func (r *Reader) Cursor() events.Cursor { return r.at }

// Latest is the sequence of the log's last event.
func (r *Reader) Latest() uint64 {
	tail, _ := r.caller.Workspace.Tail()
	return max(tail.Sequence, r.at.Sequence) // a list's sequence can be a moment ahead of the tail
}

// Read calls `take` with the next selected events, until it returns false or the log ends. Read may stop sooner,
// and [Reader.Wait] then returns at once. It fails as soon as the caller's token is no longer valid.
func (r *Reader) Read(ctx context.Context, take func(events.Event) (more bool)) error {
	w := r.caller.Workspace
	select {
	case <-w.Done():
		return fault.New(fault.Unavailable, "the workspace has stopped on this server")
	default:
	}
	for examined := 0; examined < maxExamined; {
		run, err := w.Events(ctx, r.at.Sequence, runEvents)
		if err == nil && r.caller.Principal != nil {
			err = r.refresh() // after the read, so that nothing from after a revocation gets out
		}
		if err != nil || len(run) == 0 {
			return err
		}
		store := r.caller.Store()
		r.filter.learn(store, run)
		for _, e := range run {
			if r.passed = r.filter.isPast(e.Sequence, e.Time.Time); r.passed {
				return nil
			}
			selected := r.filter.matches(e) && r.visible(e)
			if selected {
				if selected, err = store.Shows(e); err != nil {
					return err
				}
			}
			if r.at = e.Cursor(); selected && !take(withhold.From(r.caller.Principal, w.Store(), e)) {
				return nil
			}
		}
		if examined += len(run); r.at.Sequence == r.Latest() {
			break
		}
	}
	return nil
}

// Ended reports whether the filter has an Until, and all events up to it have been read.
func (r *Reader) Ended() bool {
	return r.passed || r.at.Sequence == r.Latest() && r.filter.isPast(r.at.Sequence+1, time.Now())
}

// Withholds reports whether the events that Read now gives are without agents' output.
func (r *Reader) Withholds() bool { return withhold.Applies(r.caller.Principal) }

// refresh takes up any change to the caller's token.
func (r *Reader) refresh() error {
	now, err := r.caller.Refresh()
	if err != nil {
		return err
	}
	if slices.Contains(r.caller.Principal.Scopes, api.ScopeStream) && !slices.Contains(now.Principal.Scopes, api.ScopeStream) {
		return fault.New(fault.InsufficientScope, "the observer token has lost the scope %s", api.ScopeStream)
	}
	r.caller = now
	return nil
}

func (r *Reader) visible(e events.Event) bool {
	p := r.caller.Principal
	if alias, known := r.filter.Aliases[e.Type()]; known && p != nil && OfType(alias, p.Filters.EventTypes) {
		anyType := *p
		anyType.Filters.EventTypes = nil
		p = &anyType
	}
	return p == nil || Visible(p, e)
}

// Wait returns when Read would have an event or an error to give, or when ctx ends.
func (r *Reader) Wait(ctx context.Context) {
	tail, moved := r.caller.Workspace.Tail()
	if tail.Sequence > r.at.Sequence {
		return
	}
	var expired <-chan time.Time
	if p := r.caller.Principal; p != nil && !p.ExpiresAt.IsZero() {
		expired = time.After(time.Until(p.ExpiresAt))
	}
	select {
	case <-moved:
	case <-expired:
	case <-r.caller.Workspace.Done():
	case <-ctx.Done():
	}
}
