package journal

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/natstest"
)

func snapshotOf(seq uint64, content []byte) func(io.Writer) (Snapshot, error) {
	return func(w io.Writer) (Snapshot, error) {
		_, err := w.Write(content)
		return Snapshot{At: events.Cursor{Sequence: seq, EventID: eventID(seq)}, Rows: 1}, err
	}
}

func wantSnapshot(t *testing.T, l *Log, seq uint64, want []byte) {
	t.Helper()
	snapshot, content, err := l.Snapshot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(content); err != nil || snapshot.At.Sequence != seq || !bytes.Equal(got, want) {
		t.Fatalf("the snapshot has %d bytes at %s (%v), want %d at %d", len(got), snapshot.At, err, len(want), seq)
	}
}

func TestOnlyAWholeAndLaterSnapshotReplacesOne(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	large := bytes.Repeat([]byte("0123456"), chunkBytes/3)
	if err := l.SaveSnapshot(ctx, snapshotOf(5, large)); err != nil {
		t.Fatal(err)
	}
	_, stale, _ := l.Snapshot(ctx)
	for name, write := range map[string]func(io.Writer) (Snapshot, error){
		"older": snapshotOf(4, []byte("old")),
		"broken off": func(w io.Writer) (Snapshot, error) {
			s, _ := snapshotOf(6, large)(w)
			return s, io.ErrClosedPipe
		},
	} {
		if l.SaveSnapshot(ctx, write) == nil {
			t.Errorf("a snapshot that is %s was saved", name)
		}
		wantSnapshot(t, l, 5, large)
	}

	// A former owner is paused in the middle of its snapshot while the new one saves a later.
	err := l.SaveSnapshot(ctx, func(w io.Writer) (Snapshot, error) {
		s, err := snapshotOf(6, large)(w)
		return s, errors.Join(err, l.SaveSnapshot(ctx, snapshotOf(7, []byte("new"))))
	})
	if err == nil {
		t.Error("an overtaken snapshot was saved")
	}
	wantSnapshot(t, l, 7, []byte("new"))
	if _, err := io.ReadAll(stale); !errors.Is(err, fault.Unavailable) {
		t.Errorf("reading a snapshot that was replaced: %v, want unavailable", err)
	}
}

func TestTrimKeepsWholeCommitsAndStaysBehindTheSnapshot(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	fill(t, l, 2, 3, 4, 1) // commits start at 1, 3, 6 and 10
	trim := func(keep, want uint64) {
		t.Helper()
		err := l.Trim(ctx, keep)
		if first, firstErr := l.First(ctx); errors.Join(err, firstErr) != nil || first != want {
			t.Fatalf("keeping %d, the log starts at %d (%v, %v), want %d", keep, first, err, firstErr, want)
		}
	}
	trim(10, 1)
	if err := l.SaveSnapshot(ctx, snapshotOf(9, []byte("rows"))); err != nil {
		t.Fatal(err)
	}
	trim(0, 1)
	trim(2, 1)
	trim(5, 3)
	trim(100, 6)
	if err := l.Check(ctx, events.Cursor{Sequence: 4}); !errors.Is(err, fault.CursorTrimmed) {
		t.Errorf("got %v, want cursor_trimmed", err)
	}

	if err := l.js.DeleteStream(ctx, snapshotStream(workspace)); err != nil {
		t.Fatal(err)
	}
	_, err := l.First(ctx)
	wantDamage(t, "First, with the snapshot lost", err, "sequence 1 ")
}

func TestASnapshotOfALaterFormatIsRefused(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	err := l.SaveSnapshot(ctx, snapshotOf(1, []byte("rows")))
	if _, publishErr := l.js.Publish(ctx, l.snapshotSubject("manifest"), []byte(`{"format":2,"at":{"later":true}}`)); errors.Join(err, publishErr) != nil {
		t.Fatal(err, publishErr)
	}
	if _, _, err := l.Snapshot(ctx); !errors.Is(err, fault.NotSupported) {
		t.Errorf("got %v, want not_supported", err)
	}
}
