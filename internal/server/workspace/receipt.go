package workspace

import (
	"context"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// When a server's whole disk goes back in time, nothing on it shows the loss, and
// the agents that were spawned since would be stopped as strays. So each node keeps
// a receipt: a position in the log, with a signature. The signature covers the log's
// edition, so no node can make one up, and a restore or a rebuild voids them all.

type receipt struct {
	at   events.Cursor
	text string
}

// Receipt returns a receipt for all that has been committed.
func (w *Workspace) Receipt() string {
	end, _ := w.Tail()
	latest := w.receipt.Load()
	if latest == nil || latest.at != end {
		latest = &receipt{end, w.sign(end)}
		w.receipt.Store(latest)
	}
	return latest.text
}

func (w *Workspace) sign(at events.Cursor) string {
	signature := w.cfg.Key.Derive("receipt", w.id, w.cfg.Log.Edition(), at.String())
	return at.String() + "/" + hex.EncodeToString(signature[:16])
}

// CheckReceipt must pass before a node's link is attached. If the receipt is for an
// event that the log has lost, the writer stops, and both end with fault.LogDamaged.
// Text that is not a receipt of this edition proves nothing, and passes.
func (w *Workspace) CheckReceipt(ctx context.Context, text string) error {
	position, _, _ := strings.Cut(text, "/")
	at, err := events.ParseCursor(position)
	if err != nil || subtle.ConstantTimeCompare([]byte(text), []byte(w.sign(at))) != 1 {
		return nil //nolint:nilerr // See above.
	}
	if found, err := w.Events(ctx, at.Sequence-1, 1); err == nil && len(found) == 1 && found[0].Cursor() == at {
		return nil
	}
	if err := w.cfg.Log.Holds(ctx, at); !errors.Is(err, fault.LogDamaged) {
		return err
	} else if lost := (&lostError{err, at}); w.lost.CompareAndSwap(nil, lost) {
		w.stop()
	}
	return w.lost.Load()
}

// lostError says that the log lacks the event of a receipt.
type lostError struct {
	error
	at events.Cursor
}

func (e *lostError) Unwrap() error { return e.error }
