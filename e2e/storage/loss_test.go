package storage_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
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

func spawnSleepers(w *rig.Workspace, prefix string, n int) (agents []client.Spawned) {
	w.T.Helper()
	for i := range n {
		agents = append(agents, w.Spawn(fmt.Sprint(prefix, i), "exec sleep 3600"))
	}
	return agents
}

func allRun(t testing.TB, agents []client.Spawned) {
	t.Helper()
	for _, a := range agents {
		if err := syscall.Kill(a.PID, 0); err != nil {
			t.Fatalf("the healthy agent %s was stopped: %v", a.Name, err)
		}
	}
}

func flip(t *testing.T, path string, at func(content []byte) int) (harmed []byte) {
	t.Helper()
	harmed, err := os.ReadFile(path)
	check(t, err)
	harmed[at(harmed)] ^= 1
	check(t, os.WriteFile(path, harmed, 0o600))
	return harmed
}

func TestALogThatIsCutAfterACrashStopsNoAgent(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	other := w.Server.Workspace("other")
	w.Node("alpha")
	agents := spawnSleepers(w, "worker", 6)
	victim, end := w.Events(events.TypeInvocationRequested)[2], w.Now()
	w.Server.Kill()
	block := filepath.Join(streamDir(w), "msgs", "1.blk")
	harmed := flip(t, block, func(content []byte) int { return bytes.Index(content, []byte(victim.ID)) })
	// The loss shows even with no read models.
	check(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections")))

	ends(t, w.Command("verify", "--data", w.Server.Data), 1, end.String())
	w.Server.Start()
	refused(w, "/v1/agents", fault.LogDamaged, end.String(), "muster rebuild")
	ends(t, w.Muster("verify"), 1, "log_damaged")
	ends(t, backUp(w, "muster.bak"), 1, w.ID)
	addIdentities(other, "unharmed", 1)
	w.Server.Stop()
	ends(t, w.Command("verify", "--data", w.Server.Data), 1, end.String())
	allRun(t, agents)

	// The kept bytes are all there: with the bit set right, they are the log again.
	copies, _ := filepath.Glob(filepath.Join(w.Server.Data, "log", "damaged", "*"+w.ID, "1.blk.*"))
	if len(copies) != 1 || !strings.Contains(w.Server.Stderr(), copies[0]) {
		t.Fatalf("the copies are %q, and the server's log should name the one", copies)
	}
	mended := flip(t, copies[0], func([]byte) int { return bytes.Index(harmed, []byte(victim.ID[1:])) - 1 })
	check(t, os.WriteFile(block, mended, 0o600))
	w.Server.Start()
	for _, a := range agents {
		_, err := w.Client.Release(w.Context(), api.ReleaseInput{AgentID: a.AgentID}, nil)
		check(t, err)
	}
}

func TestNodesShowThatAWholeDiskWentBackInTime(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	known := spawnSleepers(w, "known", 1)
	w.Server.Stop()
	replace(t, w.Path("image"), w.Server.Data)
	w.Server.Start()
	later := spawnSleepers(w, "later", 2)
	w.Server.Kill()
	replace(t, w.Server.Data, w.Path("image"))

	w.Server.Start()
	w.Server.AwaitOutput("the workspace is stopped")
	refused(w, "/v1/agents", fault.LogDamaged, "muster rebuild")
	w.Server.Stop()
	allRun(t, append(later, known...))

	// Once the operator has accepted the loss, the agents that the log does not know are strays.
	ends(t, w.Command("rebuild", "--data", w.Server.Data), 0, "are lost")
	w.Server.Start()
	for _, a := range later {
		w.Eventually("a stray to be stopped", func() bool { return syscall.Kill(a.PID, 0) != nil })
	}
	allRun(t, known)
}

func TestALostStartIsNotCalledATrim(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Unreadable = true
	second := filepath.Join(streamDir(w), "msgs", "2.blk")
	for i := 0; !exists(second); i++ {
		_, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: fmt.Sprint("large", i), Persona: strings.Repeat("x", 400<<10)})
		check(t, err)
	}
	w.Server.Stop()
	check(t, os.Remove(filepath.Join(streamDir(w), "msgs", "1.blk")))

	w.Server.Start()
	w.Server.AwaitOutput("the log has lost events")
	refused(w, "/v1/events?after=0", fault.LogDamaged, "missing from its start")
	refused(w, "/v1/events?after=earliest", fault.LogDamaged, "missing from its start")
	ends(t, w.Muster("verify"), 1, "missing from its start")
	ends(t, backUp(w, "muster.bak"), 1, "missing from its start")
	addIdentities(w, "served", 1)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestDamagedReadModelsAreFoldedAgain(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	other := w.Server.Workspace("other")
	addIdentities(w, "caller", 40)
	before := answers(w)
	w.Server.Stop()
	w.Server.Start() // Pebble makes a table of its write-ahead log
	w.Server.Stop()
	tables, _ := filepath.Glob(filepath.Join(w.Server.Data, "projections", w.ID, "*.sst"))
	if len(tables) == 0 {
		t.Fatal("Pebble has made no table")
	}
	flip(t, tables[0], func([]byte) int { return 20 })

	w.Server.Start()
	sameAnswers(w, before)
	addIdentities(other, "unharmed", 1)
	if !exists(filepath.Join(w.Server.Data, "projections", "damaged-"+w.ID, filepath.Base(tables[0]))) {
		t.Error("the damaged table was not kept")
	}
}

func TestRootLeavesTheDataToItsOwner(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("it needs root")
	}
	const owner = 54321
	eachFile := func(dir string, visit func(path string, file fs.FileInfo) error) {
		t.Helper()
		check(t, filepath.Walk(dir, func(path string, file fs.FileInfo, err error) error {
			if err != nil {
				return err
			}
			return visit(path, file)
		}))
	}
	w := rig.Start(t)
	ends(t, backUp(w, "muster.bak"), 0)
	w.Server.Stop()
	check(t, os.Mkdir(w.Path("empty"), 0o700))
	for dir, command := range map[string][]string{w.Server.Data: {"rebuild"}, w.Path("empty"): {"restore", "muster.bak"}} {
		eachFile(dir, func(path string, _ fs.FileInfo) error { return os.Chown(path, owner, owner) })
		ends(t, w.Command(append(command, "--data", dir)...), 0)
		eachFile(dir, func(path string, file fs.FileInfo) error {
			if stat := file.Sys().(*syscall.Stat_t); stat.Uid != owner || stat.Gid != owner {
				t.Errorf("after %s, %s belongs to %d:%d", command[0], path, stat.Uid, stat.Gid)
			}
			return nil
		})
	}
}

// systemd's units restart a daemon unless it ends with status 2.
func TestACrashIsNotTakenForAMistakeInTheSettings(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	for _, daemon := range []*rig.Process{w.Node("alpha").Process, w.Server.Process} {
		daemon.Signal(syscall.SIGSEGV) // Go ends as it does after a panic
		if status := daemon.Wait(); status != -1 {
			t.Errorf("%s ended with status %d, and not by a signal", daemon, status)
		}
	}
	ends(t, w.Command("serve", "--queue-size", "0"), 2)
}
