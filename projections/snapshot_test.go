package projections

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

func storeOn(t *testing.T, disk vfs.FS) *Store {
	t.Helper()
	store, err := Open(Options{Dir: "models", FS: disk})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func packed(lines string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	fmt.Fprint(w, lines)
	w.Close()
	return out.Bytes()
}

const workspaceRow = `{"table":"workspace","id":"self","row":{"id":"ws_1","name":"a"}}` + "\n"

func TestASnapshotThatIsNotUnderstoodIsRefused(t *testing.T) {
	sound := packed(workspaceRow)
	for name, tc := range map[string]struct {
		content []byte
		rows    int
		want    fault.Code
	}{
		"later format":  {sound, Format + 1, fault.NotSupported},
		"unknown table": {packed(workspaceRow + `{"table":"later","id":"x","row":{}}`), Format, fault.NotSupported},
		"unknown field": {packed(`{"table":"workspace","id":"self","row":{"later":1}}`), Format, fault.NotSupported},
		"cut short":     {sound[:len(sound)-4], Format, fault.LogDamaged},
		"empty":         {nil, Format, fault.LogDamaged},
	} {
		store := storeOn(t, vfs.NewMem())
		if err := store.Import(bytes.NewReader(tc.content), events.Cursor{Sequence: 9}, tc.rows); !errors.Is(err, tc.want) || store.Checkpoint().Sequence != 0 {
			t.Errorf("%s: %v at %s, want %s and an empty store", name, err, store.Checkpoint(), tc.want)
		}
		store.Close()
	}
}

func TestAnImportThatDidNotEndLeavesNoRows(t *testing.T) {
	disk := vfs.NewMem()
	store := storeOn(t, disk)
	overOneBatch := fmt.Sprintf(`{"table":"workspace","id":"self","row":{"name":"%0*d"}}`, importBatchBytes, 0)
	if err := store.Import(bytes.NewReader(packed(overOneBatch+"{")), events.Cursor{Sequence: 9}, Format); !errors.Is(err, fault.LogDamaged) {
		t.Fatalf("got %v, want log_damaged", err)
	}
	store.Close()
	store = storeOn(t, disk)
	defer store.Close()
	if _, err := store.Dump(func(key, _ []byte) error { return fmt.Errorf("%q is left", key) }); err != nil {
		t.Error(err)
	}
}

func TestReadModelsOfALaterFormatAreRefused(t *testing.T) {
	disk := vfs.NewMem()
	store := storeOn(t, disk)
	if err := errors.Join(store.db.Set(checkpointKey, fmt.Appendf(nil, `{"format":%d}`, format+1), pebble.Sync), store.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(Options{Dir: "models", FS: disk}); !errors.Is(err, fault.NotSupported) {
		t.Errorf("got %v, want not_supported", err)
	}
}

func FuzzImport(f *testing.F) {
	f.Add(workspaceRow)
	f.Add(`{"table":"agent","id":"agt_1","row":{}}{"table":"invocation","id":"inv_1","row":{}}{"table":"node","id":"node_1","row":null}`)
	f.Fuzz(func(t *testing.T, lines string) {
		store := storeOn(t, vfs.NewMem())
		defer store.Close()
		err := store.Import(bytes.NewReader(packed(lines)), events.Cursor{Sequence: 9}, Format)
		if _, typed := errors.AsType[*fault.Error](err); err != nil && !typed || (err == nil) != (store.Checkpoint().Sequence == 9) {
			t.Errorf("%v, at %s", err, store.Checkpoint())
		}
	})
}
