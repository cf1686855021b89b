package workspace_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

func TestOnlyARealReceiptForALostEventStopsTheWriter(t *testing.T) {
	cfg := newConfig(t)
	w := start(t, cfg)
	old := w.Receipt()
	_, err := w.Do(t.Context(), dispatcher.RegisterIdentity{Name: "caller"}, events.Cause{})
	check(t, err)
	for _, harmless := range []string{"", wire.NoReceipt, old, w.Receipt(), "9" + w.Receipt(), strings.Repeat("/", 100), "0/"} {
		check(t, w.CheckReceipt(t.Context(), harmless))
	}
	w.Stop()

	// A writer that has only the log to check a receipt against gives the same answers.
	cfg.Store = openStore(t, vfs.NewMem())
	w = start(t, cfg)
	check(t, w.CheckReceipt(t.Context(), old))
	if err := w.CheckReceipt(t.Context(), w.ReceiptFor(events.Cursor{Sequence: 99, EventID: "01ARZ3NDEKTSV4RRFFQ69G5FAV"})); !errors.Is(err, fault.LogDamaged) {
		t.Fatalf("a receipt from beyond the log's end got %v, want log_damaged", err)
	}
	<-w.Done()
	if !errors.Is(w.Err(), fault.LogDamaged) {
		t.Errorf("the writer stopped with %v, want log_damaged", w.Err())
	}
}
