package workspace

import (
	"context"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// LoadSnapshot replaces what a Store holds with the snapshot of a trimmed log.
func LoadSnapshot(ctx context.Context, log History, store *projections.Store) error {
	snapshot, content, err := log.Snapshot(ctx)
	if err != nil {
		return err
	} else if content == nil {
		return fault.New(fault.LogDamaged, "the log is damaged: sequence 1 is missing from its start, and it has no snapshot; restore it from a backup")
	}
	if err := log.Check(ctx, snapshot.At); journal.IsForeign(err) {
		return fault.New(fault.LogDamaged, "the snapshot reflects event %s, which the log does not hold; restore it from a backup", snapshot.At)
	} else if err != nil {
		return err
	}
	return store.Import(content, snapshot.At, snapshot.Rows)
}
