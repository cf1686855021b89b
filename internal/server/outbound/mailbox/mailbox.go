// Package mailbox turns a mailbox's entries, which only point into the log, into
// deliveries for a reader or a link.
//
// What a mailbox holds is decided by the fold, in package projections. This
// package only reads, and reading the log is I/O, which is why pushing is done
// beside each link and not in the workspace's writer: a slow node or a long
// backlog holds up nobody else.
package mailbox

import (
	"cmp"
	"context"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/projections"
)

// pageWeight ends a page at about 4 MiB of callers' text.
const pageWeight = 512

// Query chooses the waiting deliveries of one mailbox.
type Query struct {
	// OwnerID is a roster entry, or "" for the workspace key.
	OwnerID string
	// After skips the deliveries whose Seq is this or lower.
	After uint64
	Limit int
}

// Read returns deliveries, oldest first. If there are none, it waits for one until the context `wait` ends. `ctx`
// bounds only the reading of the log.
func Read(ctx, wait context.Context, w *workspace.Workspace, q Query) (page projections.List[api.Delivery], err error) {
	w.AwaitMail(wait, q.OwnerID, func() bool {
		page, err = read(ctx, w, q)
		return err != nil || len(page.Items) > 0
	})
	return page, err
}

func read(ctx context.Context, w *workspace.Workspace, q Query) (projections.List[api.Delivery], error) {
	mail, err := w.Store().Mail(q.OwnerID, q.After, q.Limit)
	page := projections.List[api.Delivery]{Items: []api.Delivery{}, Sequence: mail.Sequence}
	if err != nil {
		return page, err
	}
	owner, err := w.Store().AgentPrincipal(q.OwnerID)
	if err != nil {
		return page, err
	}
	queued := func(seq uint64) api.Delivery {
		id := projections.DeliveryID(cmp.Or(q.OwnerID, w.ID()), seq)
		return api.Delivery{ID: id, Status: api.DeliveryQueued, Seq: seq, AgentID: q.OwnerID, MessageID: id, Mode: api.ModeWait}
	}
	// A gap takes the place of its last entry, so it is seen in order and acknowledged like any other.
	if gap := mail.Gap; gap.Last > q.After {
		d := queued(gap.Last)
		d.Reason, d.Missed, d.CreatedAt, d.Text = api.ReasonMissed, &gap.Missed, gap.At, missedText(gap.Missed)
		page.Items = append(page.Items, d)
	}
	weight := 0
	for _, entry := range mail.Entries {
		if len(page.Items) == q.Limit || weight >= pageWeight {
			break
		}
		e, err := event(ctx, w, entry.Event)
		if err != nil {
			return page, err
		}
		weight += machine.Weight(e)
		e = withhold.From(owner, w.Store(), e)
		d := queued(entry.Seq)
		d.Reason, d.Event, d.CreatedAt, d.Text, d.MessageID = string(e.Type()), &e, e.Time, text(e), e.ID
		if dm, ok := e.Data.(*events.DMSent); ok {
			d.MessageID, d.Mode = dm.MessageID, dm.Mode
			d.Message = &api.Message{ID: dm.MessageID, AgentID: dm.SenderID, AgentName: dm.SenderName, Text: dm.Text, Metadata: dm.Metadata, CreatedAt: e.Time}
		}
		page.Items = append(page.Items, d)
	}
	return page, nil
}

func event(ctx context.Context, w *workspace.Workspace, sequence uint64) (events.Event, error) {
	found, err := w.Events(ctx, sequence-1, 1)
	switch {
	case err != nil:
		return events.Event{}, err
	case len(found) == 0: // the Store takes a commit just before the writer's tail does
		return w.Log().Get(ctx, sequence)
	}
	return found[0], nil
}
