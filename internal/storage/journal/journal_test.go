package journal

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/natstest"
)

const workspace = "ws_test"

func create(t testing.TB, js jetstream.JetStream) *Log {
	t.Helper()
	l, err := Create(t.Context(), js, workspace, 1)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func eventID(seq uint64) string { return fmt.Sprintf("%026d", seq) }

// commit returns n stamped events that follow a sequence, each carrying text.
func commit(after uint64, n int, text string) []events.Event {
	evs := make([]events.Event, n)
	for i := range evs {
		seq := after + 1 + uint64(i)
		evs[i] = events.Event{
			ID: eventID(seq), Workspace: workspace, Time: events.At(time.Unix(1e9, 0)), Sequence: seq, CommitEnd: after + uint64(n),
			Data: &events.AgentExited{Reason: events.ExitCrashed, LogTail: text},
		}
	}
	return evs
}

// fill appends commits of these sizes to an empty log.
func fill(t testing.TB, l *Log, sizes ...int) (commits [][]events.Event) {
	t.Helper()
	var last uint64
	for _, n := range sizes {
		evs := commit(last, n, "é <ok>")
		if err := l.Append(t.Context(), evs); err != nil {
			t.Fatal(err)
		}
		commits, last = append(commits, evs), last+uint64(n)
	}
	return commits
}

func replay(ctx context.Context, l *Log, after uint64) (commits [][]events.Event, err error) {
	err = l.Replay(ctx, after, func(c []events.Event) error { commits = append(commits, c); return nil })
	return commits, err
}

func TestReplayReturnsTheCommitsThatWereAppended(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	if got, err := replay(t.Context(), l, 0); err != nil || got != nil {
		t.Errorf("an empty log gave %v, %v", got, err)
	}
	want := fill(t, l, 1, 3, MaxBatch, 1, 2) // the large one straddles two pages
	for after, skipped := range map[uint64]int{0: 0, 4: 2, MaxBatch + 5: 4} {
		if got, err := replay(t.Context(), l, after); err != nil || !reflect.DeepEqual(got, want[skipped:]) {
			t.Errorf("after %d: %d commits, %v; want the last %d as appended", after, len(got), err, len(want)-skipped)
		}
	}
	if last, err := l.Last(t.Context()); err != nil || last != MaxBatch+7 {
		t.Errorf("Last = %d, %v", last, err)
	}
}

func TestReplayStops(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	fill(t, l, 1, 1, 1)
	calls, stop := 0, errors.New("stop")
	if err := l.Replay(ctx, 0, func([]events.Event) error { calls++; return stop }); !errors.Is(err, stop) || calls != 1 {
		t.Errorf("at an error: %v after %d calls", err, calls)
	}
	last := uint64(3)
	err := l.Replay(ctx, 0, func([]events.Event) error { last++; return l.Append(ctx, commit(last-1, 1, "")) })
	if err != nil || last != 6 {
		t.Errorf("at the end that it first saw: %v after %d calls", err, last-3)
	}
}

func TestOneOfTwoWritersIsFenced(t *testing.T) {
	js := natstest.JetStream(t)
	writers := []*Log{create(t, js), create(t, js)}
	var want [][]events.Event
	var last uint64
	sizes := []int{1, 3, smallCommitEvents + 1}
	for round := range 27 { // each pairing of a lone event, a small commit and a batch, and first of all on an empty log
		tries := [][]events.Event{commit(last, sizes[round%3], "a"), commit(last, sizes[round/3%3], "b")}
		errs := make([]error, 2)
		var wg sync.WaitGroup
		for i, l := range writers {
			wg.Go(func() { errs[i] = l.Append(t.Context(), tries[i]) })
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		if winner < 0 || !errors.Is(errs[1-winner], ErrConflict) {
			t.Fatalf("round %d: %v, want one success and one conflict", round, errs)
		}
		want, last = append(want, tries[winner]), last+uint64(len(tries[winner]))
	}
	if got, err := replay(t.Context(), writers[0], 0); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the log is not the winners' commits: %v", err)
	}
}

func TestSubscribersHearOnlyWhatWasStored(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	l := create(t, js)
	sub, err := js.Conn().SubscribeSync(events.Subject(workspace, ">"))
	if err != nil {
		t.Fatal(err)
	}
	want := fill(t, l, 2)[0]
	for _, stale := range [][]events.Event{commit(0, 3, "stale"), commit(1, 1, "stale"), commit(7, 2, "ahead")} {
		if err := l.Append(ctx, stale); !errors.Is(err, ErrConflict) {
			t.Fatalf("append at %d: %v", stale[0].Sequence, err)
		}
	}
	want = append(want, commit(2, 1, "after")...)
	if err := l.Append(ctx, want[2:]); err != nil {
		t.Fatal(err)
	}
	for _, want := range want {
		msg, err := sub.NextMsg(time.Minute)
		if err != nil {
			t.Fatal(err)
		}
		var got events.Event
		if err := got.UnmarshalJSON(msg.Data); err != nil || !reflect.DeepEqual(got, want) || msg.Subject != events.Subject(workspace, want.Type()) {
			t.Fatalf("heard %s on %s (%v), want event %d", msg.Data, msg.Subject, err, want.Sequence)
		}
	}
}

func TestAppendRefusesWhatCouldNotBeReadBack(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	spoilt := func(spoil func(*events.Event)) []events.Event {
		evs := commit(0, 2, "")
		spoil(&evs[1])
		return evs
	}
	for name, evs := range map[string][]events.Event{
		"none":            nil,
		"too many":        commit(0, MaxBatch+1, ""),
		"half a commit":   commit(0, 3, "")[:2],
		"a gap":           spoilt(func(e *events.Event) { e.Sequence++ }),
		"other workspace": spoilt(func(e *events.Event) { e.Workspace = "ws_other" }),
		"no id":           spoilt(func(e *events.Event) { e.ID = "" }),
		"no data":         spoilt(func(e *events.Event) { e.Data = nil }),
		"too deep": spoilt(func(e *events.Event) {
			e.Data = &events.InvocationCompleted{Output: []byte(strings.Repeat("[", maxJSONDepth-1) + strings.Repeat("]", maxJSONDepth-1))}
		}),
		"too large": spoilt(func(e *events.Event) { e.Cause.RequestID = strings.Repeat("x", int(l.js.Conn().MaxPayload())) }),
	} {
		if err := l.Append(t.Context(), evs); err == nil || errors.Is(err, ErrConflict) {
			t.Errorf("%s: %v", name, err)
		}
	}
	fill(t, l, 2) // the log is still empty, and takes a good commit
}

func TestPage(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	l.stallAfter = time.Hour // a stall may shorten a page, and these are compared whole
	all := slices.Concat(fill(t, l, 4, 1, 5)...)
	for _, c := range []struct {
		after, until uint64
		limit        int
		want         []events.Event
	}{
		{0, 10, 100, all}, {2, 10, 3, all[2:5]}, {2, 7, 100, all[2:7]}, {9, 10, 1, all[9:]},
		{10, 10, 5, nil}, {11, 10, 5, nil}, {0, 10, 0, nil},
	} {
		if got, err := l.Page(t.Context(), c.after, c.until, c.limit); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("Page(%d, %d, %d) = %d events, %v; want %d", c.after, c.until, c.limit, len(got), err, len(c.want))
		}
	}
	if err := l.Append(t.Context(), commit(10, 4, strings.Repeat("x", pageBytes/2))); err != nil {
		t.Fatal(err)
	}
	if got, err := l.Page(t.Context(), 10, 14, 100); err != nil || len(got) != 2 {
		t.Errorf("a page of large events has %d, %v; want 2", len(got), err)
	}
}

func TestLastNeverShowsHalfACommit(t *testing.T) {
	for name, size := range map[string]int{"small commits": smallCommitEvents, "batches": 100} {
		t.Run(name, func(t *testing.T) { watchLast(t, size) })
	}
}

func watchLast(t *testing.T, size int) {
	const commits = 20
	l := create(t, natstest.JetStream(t))
	var written atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer written.Store(true)
	wg.Go(func() {
		for !written.Load() {
			if last, err := l.Last(t.Context()); err != nil || last%uint64(size) != 0 {
				t.Errorf("Last = %d, %v", last, err)
				return
			}
		}
	})
	fill(t, l, slices.Repeat([]int{size}, commits)...)
}

func TestCheck(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	check := func(seq uint64, id string, want error) {
		t.Helper()
		err := l.Check(ctx, events.Cursor{Sequence: seq, EventID: id})
		if !errors.Is(err, want) || err != nil && !strings.Contains(err.Error(), resynchronise) {
			t.Errorf("Check(%d, %q) = %v, want %v", seq, id, err, want)
		}
	}
	check(0, "", nil)
	check(1, "", fault.CursorAhead)
	fill(t, l, 3, 3)
	check(0, "", nil)
	check(2, "", nil)
	check(6, eventID(6), nil)
	check(6, eventID(5), fault.CursorMismatch)
	check(7, eventID(7), fault.CursorAhead)

	if err := l.stream.Purge(ctx, jetstream.WithPurgeSequence(4)); err != nil {
		t.Fatal(err)
	}
	// No snapshot stands in for those events, so they were lost and not trimmed.
	wantDamage(t, "Check", l.Check(ctx, events.Cursor{}), "missing from its start")
	wantDamage(t, "Check", l.Check(ctx, events.Cursor{Sequence: 2, EventID: eventID(2)}), "missing from its start")
	check(3, eventID(3), nil)
	check(4, eventID(3), fault.CursorMismatch)
	if _, err := l.Page(ctx, 2, 6, 10); !errors.Is(err, fault.LogDamaged) {
		t.Errorf("a page from before the start: %v", err)
	}
	if _, err := replay(ctx, l, 0); !errors.Is(err, fault.LogDamaged) {
		t.Errorf("a replay from before the start: %v", err)
	}
}

func TestSingleEventsCannotBeDeleted(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	fill(t, l, 3)
	if err := l.stream.DeleteMsg(t.Context(), 2); err == nil {
		t.Error("NATS deleted an event")
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{1, 2, smallCommitEvents, smallCommitEvents + 1, 128, MaxBatch} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l := create(b, natstest.JetStream(b))
			var last uint64
			for b.Loop() {
				if err := l.Append(b.Context(), commit(last, size, "")); err != nil {
					b.Fatal(err)
				}
				last += uint64(size)
			}
			b.ReportMetric(float64(last)/b.Elapsed().Seconds(), "events/s")
		})
	}
}

func BenchmarkReplay(b *testing.B) {
	const size, commits = 500, 100
	l := create(b, natstest.JetStream(b))
	fill(b, l, slices.Repeat([]int{size}, commits)...)
	for b.Loop() {
		if err := l.Replay(b.Context(), 0, func([]events.Event) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*size*commits)/b.Elapsed().Seconds(), "events/s")
}
