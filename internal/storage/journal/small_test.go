package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/natstest"
)

const tornEvents = 4

// The server dies before each message of a small commit, and after the last. In half of the cases a second writer
// has just begun a commit for the same place. Two writers and a reader then start at once on what is left.
func TestACrashInsideASmallCommitTearsNothing(t *testing.T) {
	first, torn := commit(0, 2, "acknowledged"), commit(2, tornEvents, "in flight")
	for stored := range tornEvents + 1 {
		for _, rival := range []bool{false, true} {
			t.Run(fmt.Sprintf("%d_stored_rival_%t", stored, rival), func(t *testing.T) {
				if dir := os.Getenv(crashDirVariable); dir != "" {
					dieInsideASmallCommit(t, natstest.Start(t, dir).JetStream(), first, torn, stored, rival)
				}
				t.Parallel()
				js := natstest.Start(t, crashInChild(t)).JetStream()
				if end, err := open(t, js).End(t.Context()); err != nil || end != uint64(len(first)+stored) {
					t.Fatalf("the crash left %d events (%v), so it was not where it was meant to be", end, err)
				}
				var wg sync.WaitGroup
				for _, text := range []string{"a", "b"} {
					l := open(t, js)
					wg.Go(func() { appendAtTheEnd(t, l, text) })
				}
				seen, seenErr := replay(t.Context(), open(t, js), 0)
				wg.Wait()

				got, err := replay(t.Context(), open(t, js), 0)
				want := [][]events.Event{first, torn}
				if stored == 0 && len(got) == 3 { // A commit that had not begun may be dropped.
					want = want[:1]
				}
				if err != nil || len(got) != len(want)+2 || !reflect.DeepEqual(got[:len(want)], want) {
					t.Fatalf("%d commits, %v; want %d from before the crash, whole, and one of each writer", len(got), err, len(want))
				}
				if seenErr != nil || !reflect.DeepEqual(seen, got[:len(seen)]) {
					t.Errorf("a reader saw %d commits that are not the log's first: %v", len(seen), seenErr)
				}
			})
		}
	}
}

func dieInsideASmallCommit(t *testing.T, js jetstream.JetStream, first, torn []events.Event, at int, rival bool) {
	l := create(t, js)
	if err := l.Append(t.Context(), first); err != nil {
		t.Fatal(err)
	}
	l.beforeMessage = func(stored int) {
		if stored < at {
			return
		}
		if rival {
			// This writer waits for the lock. Were it not to, it would overwrite the pending commit.
			second, ended := open(t, js), make(chan error, 1)
			go func() { ended <- second.Append(t.Context(), commit(2, 2, "rival")) }()
			select {
			case err := <-ended:
				t.Fatalf("the second writer did not wait: %v", err)
			case <-time.After(50 * time.Millisecond):
			}
		}
		t.Error(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		select {}
	}
	t.Fatal(l.Append(t.Context(), torn))
}

func open(t *testing.T, js jetstream.JetStream) *Log {
	t.Helper()
	l, err := Open(t.Context(), js, workspace)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// appendAtTheEnd does what a writer does when it starts.
func appendAtTheEnd(t *testing.T, l *Log, text string) {
	err := ErrConflict
	for errors.Is(err, ErrConflict) {
		var last uint64
		if last, err = l.Last(t.Context()); err == nil {
			err = l.Append(t.Context(), commit(last, 2, text))
		}
	}
	if err != nil {
		t.Error(err)
	}
}

// A writer gives up between two messages, and NATS lives on. Whatever a stale writer then tries, it is refused, and
// a subscriber hears each event of the first commit once.
func TestAStaleWriterCannotComeBetweenTwoMessages(t *testing.T) {
	for _, size := range []int{1, 2, smallCommitEvents + 1} {
		js := natstest.JetStream(t)
		l, want := create(t, js), commit(0, tornEvents, "first")
		heard, err := js.Conn().SubscribeSync(events.Subject(workspace, ">"))
		if err != nil {
			t.Fatal(err)
		}
		ctx, giveUp := context.WithCancel(t.Context())
		l.beforeMessage = func(stored int) {
			if stored == 2 {
				giveUp()
			}
		}
		if err := l.Append(ctx, want); !errors.Is(err, context.Canceled) {
			t.Fatalf("the first writer: %v", err)
		}
		if err := open(t, js).Append(t.Context(), commit(0, size, "stale")); !errors.Is(err, ErrConflict) {
			t.Fatalf("a stale commit of %d: %v", size, err)
		}
		if got, err := replay(t.Context(), open(t, js), 0); err != nil || !reflect.DeepEqual(slices.Concat(got...), want) {
			t.Fatalf("after a stale commit of %d: %d commits, %v", size, len(got), err)
		}
		for _, e := range want {
			if msg, err := heard.NextMsg(time.Minute); err != nil || !bytes.Equal(msg.Data, encoded(t, e)) {
				t.Fatalf("a subscriber did not hear event %d next: %v", e.Sequence, err)
			}
		}
	}
}

func TestThePendingFileKeepsNothingAndIgnoresHalfAWrite(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	path, whole := filepath.Join(l.dir, pendingName), []byte(nil)
	ctx, giveUp := context.WithCancel(t.Context())
	l.beforeMessage = func(int) {
		whole, _ = os.ReadFile(path)
		giveUp()
	}
	if err := l.Append(ctx, commit(0, 3, "never sent")); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	l.beforeMessage = func(int) {}
	for i, cut := range []int{3, len(whole) / 2, len(whole) - 1} {
		if err := errors.Join(os.WriteFile(path, whole[:cut], 0o600), l.Append(t.Context(), commit(uint64(2*i), 2, "a secret"))); err != nil {
			t.Fatalf("with %d bytes of a commit in the file: %v", cut, err)
		}
		if left, err := os.ReadFile(path); err != nil || bytes.Contains(left, []byte("a secret")) {
			t.Errorf("the file keeps a commit that is in the log (%v)", err)
		}
	}
}
