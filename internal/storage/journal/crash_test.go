package journal

import (
	"errors"
	"os"
	"os/exec"
	"reflect"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/natstest"
)

const crashDirVariable = "MUSTER_TEST_CRASH_DIR"

// crashInChild runs the present test in a child process, which must kill itself, and returns the child's store.
func crashInChild(t *testing.T) (dir string) {
	t.Helper()
	dir = t.TempDir()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), crashDirVariable+"="+dir)
	output, err := child.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		t.Fatalf("the child was not killed: %v\n%s", err, output)
	}
	return dir
}

// The child dies as soon as the stream has begun to store a batch.
func TestACrashInsideABatchLeavesWholeCommits(t *testing.T) {
	if dir := os.Getenv(crashDirVariable); dir != "" {
		dieInsideABatch(t, natstest.Start(t, dir).JetStream())
	}
	l, err := Open(t.Context(), natstest.Start(t, crashInChild(t)).JetStream(), workspace)
	if err != nil {
		t.Fatal(err)
	}
	got, err := replay(t.Context(), l, 0)
	want := [][]events.Event{commit(0, 2, "acknowledged"), commit(2, MaxBatch, "in flight")}
	if err != nil || !reflect.DeepEqual(got, want) && !reflect.DeepEqual(got, want[:1]) {
		t.Fatalf("%d commits, %v; want the first, and all or none of the second", len(got), err)
	}
}

func dieInsideABatch(t *testing.T, js jetstream.JetStream) {
	l := create(t, js)
	_, err := js.Conn().Subscribe(events.Subject(workspace, ">"), func(m *nats.Msg) {
		if m.Header.Get(jetstream.SequenceHeader) == "3" {
			t.Error(syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}
	})
	if err := errors.Join(err, l.Append(t.Context(), commit(0, 2, "acknowledged")), l.Append(t.Context(), commit(2, MaxBatch, "in flight"))); err != nil {
		t.Fatal(err)
	}
	select {}
}
