package faults_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/wire"
)

var fullSize = flag.Bool("full", false, "run the tests of bad nodes and of large spawns at their full size")

func TestBadNodesFailFewSpawnsAndReturnOnceMended(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	var mended atomic.Bool
	start := func(name string, tamper rig.Tamperer) {
		script := w.WriteFile(name+".sh", fmt.Sprintf("test -e %s.logged-out && exit 1; echo up; exec sleep 3600", w.Path(name)))
		// However slowly the agent that is logged out dies, it is never ready, and so is never confirmed.
		config := fmt.Sprintf("[harness.work]\ncommand = ['sh', %q]\nready = '^up'\ntask_via = 'stdin'\n", script)
		n := w.NewNode(name, "--config", w.WriteFile(name+".toml", config))
		if tamper != nil {
			n.Env = append(n.Env, "MUSTER_URL="+w.Server.Tamper(tamper))
		}
		n.Start()
		w.AwaitReady(n)
	}
	answers := func(with wire.Result) rig.Tamperer {
		return func(f wire.Frame, answer func(wire.Frame)) bool {
			invoke, ok := f.(*wire.Invoke)
			if !ok || invoke.Action != "spawn:work" || mended.Load() {
				return true
			}
			result := with
			result.InvocationID = invoke.InvocationID
			answer(&result)
			return false
		}
	}
	loggedOut := w.WriteFile("dies.logged-out", "")
	start("dies", nil)
	start("claims", answers(wire.Result{Output: wire.JSON(wire.Spawned{Spawned: true, Stable: true})}))
	start("disk-full", answers(wire.Result{Failure: &fault.Error{Code: fault.SpawnFailed, Message: "no space left on device", NodeFault: true}}))
	start("sound-1", nil)
	start("sound-2", nil)

	spawned := 0
	spawn := func(node string) (string, error) {
		spawned++
		in := api.SpawnInput{Name: fmt.Sprint("w", spawned), Harness: "work", Node: node, Task: fmt.Sprint("task ", spawned), StableMs: new(int64(200))}
		out, err := w.Client.Spawn(w.Context(), in, nil)
		return out.Invocation.NodeName, err
	}
	spawns, failed := 12, map[string]int{}
	if *fullSize {
		spawns = 100
	}
	began := time.Now()
	for range spawns {
		if node, err := spawn(""); err != nil {
			failed[node]++
		}
	}
	trials := map[string]int{}
	for _, e := range w.Events(events.TypeInvocationDispatched) {
		if d := e.Data.(*events.InvocationDispatched); d.Rule == "trial" { // a slow machine lasts long enough for some
			trials[d.NodeName]++
		}
	}
	t.Logf("of %d spawns in %s, these failed: %v, with these trials: %v", spawns, time.Since(began).Round(time.Second), failed, trials)
	for node, most := range map[string]int{"dies": 2 + trials["dies"], "claims": 2 + trials["claims"], "disk-full": 0, "sound-1": 0, "sound-2": 0} {
		if failed[node] > most {
			t.Errorf("%d spawns failed on %s, want at most %d", failed[node], node, most)
		}
	}
	bad := []string{"dies", "claims", "disk-full"}
	for _, node := range bad {
		if listed, told := w.Muster("nodes", node).Run().Stdout, w.Muster("why", node).Run().Stdout; !strings.Contains(listed, "keep failing") || !strings.Contains(told, "last resort for spawn:work") {
			t.Errorf("nodes and why say of %s:\n%s%s", node, listed, told)
		}
	}

	mended.Store(true)
	if err := os.Remove(loggedOut); err != nil {
		t.Fatal(err)
	}
	began = time.Now()
	for _, node := range bad {
		if *fullSize { // it waits for the node's trial, where an operator would name the node
			w.Eventually(node+" to get work", func() bool { return must(spawn(""))(t) == node || hasRecovered(w, node) })
		} else {
			must(spawn(node))(t)
		}
		w.Await(client.EventQuery{Types: []events.Type{events.TypeHarnessRecovered}, Node: node})
	}
	t.Logf("all three had work again after %s", time.Since(began).Round(time.Second))
}

func hasRecovered(w *rig.Workspace, node string) bool {
	for _, e := range w.Events(events.TypeHarnessRecovered) {
		if e.Data.(*events.HarnessRecovered).NodeName == node {
			return true
		}
	}
	return false
}
