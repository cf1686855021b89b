package storage_test

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

const mib = 1 << 20

// smallDisk returns the path of a real file system of 64 MiB. It is mounted in
// the namespace of a process that ends with the test, so it cannot be left behind.
func smallDisk(t *testing.T) string {
	dir := t.TempDir()
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=64m small "$0" && echo mounted && exec cat`, dir)
	var why strings.Builder
	holder.Stderr = &why
	in, inErr := holder.StdinPipe()
	out, outErr := holder.StdoutPipe()
	check(t, errors.Join(inErr, outErr))
	if err := holder.Start(); err != nil {
		t.Skipf("no small file system can be mounted here: %v", err)
	}
	if !bufio.NewScanner(out).Scan() {
		t.Skipf("no small file system can be mounted here: %v: %s", holder.Wait(), &why)
	}
	t.Cleanup(func() { check(t, errors.Join(in.Close(), holder.Wait())) })
	return fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir)
}

// serveOnSmallDisk returns a workspace, and a function that fills the disk until so many bytes are free.
func serveOnSmallDisk(t *testing.T, reserve string) (w *rig.Workspace, fill func(leave int64) (free func())) {
	disk := smallDisk(t)
	s := rig.New(t).NewServer("--data", filepath.Join(disk, "data"), "--disk-reserve", reserve)
	s.Start()
	return s.Workspace("test"), func(leave int64) func() {
		var fs syscall.Statfs_t
		check(t, syscall.Statfs(disk, &fs))
		ballast := filepath.Join(disk, "ballast")
		if err := os.WriteFile(ballast, make([]byte, int64(fs.Bavail)*int64(fs.Bsize)-leave), 0o600); !errors.Is(err, syscall.ENOSPC) { //nolint:unconvert // Bsize's type differs by system
			check(t, err)
		}
		return func() { check(t, os.Remove(ballast)) }
	}
}

func TestAFullDiskRefusesNewWorkAndLetsTheOldEnd(t *testing.T) {
	t.Parallel()
	w, fill := serveOnSmallDisk(t, "24MiB")
	w.Node("alpha")
	w.Spawn("released", "sleep 600")
	w.Spawn("exits", "until [ -e "+w.Path("go")+" ]; do sleep 0.1; done; exit 7")
	free := fill(12 * mib)
	w.Eventually("the server to notice", func() bool { return !ask(w, http.MethodGet, "/readyz", "").OK })
	refused(w, "/readyz", fault.StorageFull)

	end := w.Now()
	for path, body := range map[string]string{"/v1/agents/spawn": `{"name":"new","cli":"sh"}`, "/v1/agents": `{"name":"new"}`} {
		if reply := ask(w, http.MethodPost, path, body); reply.OK || reply.Error.Code != fault.StorageFull || !reply.Error.Retryable || reply.Error.RetryAfterMs == 0 {
			t.Errorf("POST %s: got %s %+v, want storage_full with a delay", path, reply.Data, reply.Error)
		}
	}
	if now := w.Now(); now != end {
		t.Errorf("refusals moved the log from %s to %s", end, now)
	}
	if released, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "released"}, nil); err != nil || !released.Confirmed {
		t.Errorf("the release gave %+v, %v", released, err)
	}
	w.WriteFile("go", "")
	if exit := w.AwaitExit("exits"); exit.ExitCode == nil || *exit.ExitCode != 7 {
		t.Errorf("the exit is %+v", exit)
	}

	free()
	w.Spawn("new", "sleep 600") // the client retries until the server has noticed
	if reply := ask(w, http.MethodGet, "/readyz", ""); !reply.OK {
		t.Errorf("the server is not ready again: %v", reply.Error)
	}
}

func TestARealWriteErrorEndsTheServerAndLosesNothing(t *testing.T) {
	t.Parallel()
	w, fill := serveOnSmallDisk(t, "0")
	impatient, err := client.New(client.Config{URLs: []string{w.Server.URL}, Token: w.Key, RetryFor: -1, RequestTimeout: rig.Patience})
	check(t, err)
	addIdentities(w, "early", 1)
	free := fill(64 << 10)
	var answered []string
	for err == nil && len(answered) < 10_000 {
		var made api.Agent
		if made, err = impatient.CreateIdentity(w.Context(), api.NewIdentity{Name: fmt.Sprint("caller", len(answered))}); err == nil {
			answered = append(answered, made.ID)
		}
	}
	if status := w.Server.Wait(); status == 0 || len(answered) == 0 || !strings.Contains(w.Server.Stderr(), "no space left") {
		t.Fatalf("after %d answers and %v, the server ended with status %d", len(answered), err, status)
	}
	free()
	w.Server.Start()
	stored := w.Events(events.TypeIdentityRegistered)[1:]
	for i, id := range answered {
		if i >= len(stored) || stored[i].Refs().AgentID != id {
			t.Fatalf("answer %d of %d is not in the log, which has %d", i, len(answered), len(stored))
		}
	}
	addIdentities(w, "late", 1)
}
