package directory

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/storage/journal"
)

// Remove takes a workspace off the list for good, and frees its name. It deletes nothing else: the record that it
// appends tells every server, whenever it reads it, to delete what it has of the workspace.
func (d *Directory) Remove(ctx context.Context, id string) error {
	if err := d.takeTurn(ctx); err != nil {
		return err
	}
	defer d.endTurn()
	removal := record{Format: removalFormat, RemovedAt: events.At(time.Now())}
	for {
		if err := d.catchUp(ctx); err != nil {
			return err
		}
		var listed bool
		if removal.Entry, listed = d.known(d.byID, id); !listed {
			return notFound("id", id)
		}
		data, err := json.Marshal(removal)
		if err != nil {
			return err
		}
		_, err = d.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequence(d.last))
		switch {
		case err == nil:
			d.apply(removal)
			return nil
		case journal.IsWrongSequence(err): // another server has written first
		case d.catchUp(context.WithoutCancel(ctx)) == nil && d.IsRemoved(id): // only the answer was lost
			return nil
		default:
			return fault.New(fault.OutcomeUnknown, "the workspace %q may have been removed: %v; try again", removal.Name, err)
		}
	}
}

// Find returns the workspace with this id, or else this name. Unlike the other look-ups it always asks the stream, so
// it never returns one that another server has removed.
func (d *Directory) Find(ctx context.Context, nameOrID string) (Entry, error) {
	if err := d.refresh(ctx); err != nil {
		return Entry{}, err
	}
	if e, listed := d.known(d.byID, nameOrID); listed {
		return e, nil
	}
	if e, listed := d.known(d.byName, normalise(nameOrID)); listed {
		return e, nil
	}
	return Entry{}, notFound("name or id", nameOrID)
}

// IsRemoved reports whether this server has read of a workspace's removal.
func (d *Directory) IsRemoved(id string) bool {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.isRemoved[id]
}

// Removals returns the ids of all the workspaces whose removal this server has read of, oldest first, and a channel
// that is closed when there are more.
func (d *Directory) Removals() (ids []string, more <-chan struct{}) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return slices.Clip(d.removals), d.moreRemovals
}

// unlist applies a removal. The caller holds mu.
func (d *Directory) unlist(e Entry) {
	d.entries = slices.DeleteFunc(d.entries, func(listed Entry) bool { return listed.ID == e.ID })
	delete(d.byID, e.ID)
	delete(d.byName, e.Name)
	delete(d.byRoute, token.Route(e.ID))
	d.isRemoved[e.ID], d.removals = true, append(d.removals, e.ID)
	close(d.moreRemovals)
	d.moreRemovals = make(chan struct{})
}
