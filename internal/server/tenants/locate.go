package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/lease"
)

// OwnerPatience is how long a request waits for its workspace to have an owner
// that answers. It outlasts a takeover, and most elections in NATS.
const OwnerPatience = 8 * time.Second

// Elsewhere is the error for a workspace that another server owns. To a caller
// that does not forward, it is fault.Unavailable.
type Elsewhere struct {
	WorkspaceID, URL string
	// Lasts is a context that ends when that server is no longer the owner.
	Lasts context.Context
}

func (e *Elsewhere) Error() string { return "the workspace is owned by " + e.URL }

func (*Elsewhere) Unwrap() error {
	return fault.New(fault.Unavailable, "another server owns the workspace")
}

// elsewhere returns the other server that owns the workspace, or nil.
func (t *tenant) elsewhere() *Elsewhere {
	r := &t.role
	r.mu.Lock()
	defer r.mu.Unlock()
	owner, mine := t.cfg.Leases.Owner(t.entry.ID)
	if mine {
		owner = lease.Server{}
	}
	if owner.Run != r.owner.Run {
		if r.forgetOwner != nil {
			r.forgetOwner()
		}
		r.owner = owner
		r.ownerLasts, r.forgetOwner = context.WithCancel(context.Background())
	}
	if owner.Run == "" {
		return nil
	}
	return &Elsewhere{WorkspaceID: t.entry.ID, URL: owner.URL, Lasts: r.ownerLasts}
}

// locate returns this server's writer if its reads are known not to be stale, or
// else an *Elsewhere. While neither holds, it waits.
//
// The log's end shows whether another writer has started. A NATS leader that is
// cut off can still report an old end for some seconds, but the lease cannot be
// renewed on that side, so it is checked too.
func (t *tenant) locate(ctx context.Context) (*workspace.Workspace, error) {
	ctx, cancel := context.WithTimeout(ctx, OwnerPatience)
	defer cancel()
	for {
		changed := t.changed.next()
		if err := t.Reachable(); err != nil { // a server that is cut off does not know the present owner either
			return nil, err
		}
		if other := t.elsewhere(); other != nil {
			return nil, other
		}
		var why error
		switch now := t.state.Load(); {
		case t.ctx.Err() != nil:
			return nil, t.whyEnded()
		case t.cfg.Leases.Unrenewed() >= lease.Term:
			why = fault.New(fault.Unavailable, "the server cannot renew its lease: NATS is electing a leader, or is out of reach")
		case now == nil:
			why = errReading()
		case now.writer != nil:
			if why = now.writer.Confirm(ctx); why == nil {
				return now.writer, nil
			}
		case errors.Is(now.err, fault.Unavailable):
			why = now.err
		default:
			return nil, now.err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, why
		}
	}
}
