// Package pools_test runs pools with a real provisioner and the example commands, which start real nodes.
package pools_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// fixture is a workspace with the pool "p" and its provisioner.
type fixture struct {
	*rig.Workspace
	provisioner *rig.Process
}

// start wraps each of the example commands in a format, such as "%s; sleep 1".
func start(t *testing.T, create, destroy string, poolFlags ...string) fixture {
	t.Parallel()
	w := rig.Start(t, "--provisioner-timeout", "4s", "--restart-grace", "5s")
	scripts, err := filepath.Abs("../../examples/provisioner")
	check(t, err)
	check(t, os.Mkdir(w.Path("bin"), 0o700))
	check(t, os.Symlink(rig.Binary(t), w.Path("bin/muster")))
	f := fixture{w, w.Muster("provisioner", "run",
		"--create", fmt.Sprintf(create, `"$SCRIPTS"/create-local.sh "$HOME/pool" --harness sh=sh`),
		"--destroy", fmt.Sprintf(destroy, `"$SCRIPTS"/destroy-local.sh "$HOME/pool"`))}
	f.provisioner.Env = append(f.provisioner.Env, "SCRIPTS="+scripts, "PATH="+w.Path("bin")+":"+rig.ToolPath())
	f.run(append([]string{"pools", "create", "p", "--harness", "sh"}, poolFlags...)...)
	f.provisioner.Start()
	w.AwaitType(events.TypeProvisionerHealthy, events.Cursor{})
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f fixture) run(args ...string) string {
	f.T.Helper()
	result := f.Muster(args...).Run()
	if result.Status != 0 {
		f.T.Fatalf("muster %v: %+v", args, result)
	}
	return result.Stdout
}

func pooled(name string, how api.PoolInput) api.SpawnInput {
	in := rig.Script(name, "exec sleep 600")
	in.PoolInput, in.Pool = how, "p"
	return in
}

func (f fixture) spawn(name string, how api.PoolInput, want events.Path) client.Spawned {
	f.T.Helper()
	spawned, err := f.Client.Spawn(f.Context(), pooled(name, how), nil)
	if check(f.T, err); spawned.Invocation.Path != want {
		f.T.Fatalf("%s took the path %q, want %q", name, spawned.Invocation.Path, want)
	}
	return spawned
}

func (f fixture) awaitPool(what string, holds func(api.Pool) bool) {
	f.T.Helper()
	f.Eventually(what, func() bool {
		pool, err := f.Client.Pool(f.Context(), "p")
		return err == nil && holds(pool)
	})
}

// awaitNoNode waits until the pool is empty, and checks that this is true of the machine too.
func (f fixture) awaitNoNode() {
	f.T.Helper()
	f.awaitPool("an empty pool", func(p api.Pool) bool { return p.Nodes == 0 })
	for pid, command := range f.Survivors() {
		if strings.Contains(command, f.Path("pool")+"/pool-") {
			f.T.Errorf("process %d outlived its node: %s", pid, command)
		}
	}
	if left, _ := os.ReadDir(f.Path("pool")); len(left) > 0 {
		f.T.Errorf("the directory of %s is still there", left[0].Name())
	}
}

func TestColdSpawnMakesANodeAndIdlenessDestroysIt(t *testing.T) {
	f := start(t, "%s", "%s", "--max-nodes", "1", "--idle", "500ms")
	if out := f.run("spawn", "sh", "--name", "w1", "--pool", "p", "--stable", "0", "--", "-c", "exec sleep 600"); !strings.Contains(out, "cold path") {
		t.Errorf("spawn printed %q", out)
	}
	agent, err := f.Client.Agent(f.Context(), "w1", nil)
	if check(t, err); !rig.Alive(agent.PID) {
		t.Fatal("the agent is not running")
	}
	if _, err := f.Client.Spawn(f.Context(), rig.Script("unpooled", "true"), nil); !errors.Is(err, fault.HandlerUnavailable) {
		t.Errorf("a spawn that names no pool got %v", err)
	}
	if _, err := f.Client.Spawn(f.Context(), pooled("w2", api.PoolInput{}), nil); !errors.Is(err, fault.PoolFull) {
		t.Errorf("a spawn beyond max_nodes got %v", err)
	}
	f.run("release", "w1")
	f.awaitNoNode()
}

func TestOnlyTheColdPathNeedsTheProvisioner(t *testing.T) {
	f := start(t, "%s", "%s", "--max-nodes", "9", "--min-warm", "3")
	f.awaitPool("three warm nodes", func(p api.Pool) bool { return p.Warm == 3 })
	f.provisioner.Kill()
	f.awaitPool("an unhealthy provisioner", func(p api.Pool) bool { return !p.ProvisionerHealthy })

	first := f.spawn("w1", api.PoolInput{Tier: api.TierShared}, events.PathWarm)
	if again := f.spawn("w1", api.PoolInput{Reuse: true}, events.PathReuse); again.AgentID != first.AgentID {
		t.Errorf("reuse gave %s, want %s", again.AgentID, first.AgentID)
	}
	if second := f.spawn("w2", api.PoolInput{Tier: api.TierShared}, events.PathShared); second.NodeID != first.NodeID {
		t.Errorf("w2 is on %s, and the shared node is %s", second.NodeID, first.NodeID)
	}
	deferred := f.spawn("w3", api.PoolInput{Eager: new(false)}, events.PathDeferred)
	// The later spawn inherits the pool and the arguments.
	started, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: "w3", Harness: "sh"}, nil)
	if check(t, err); started.AgentID != deferred.AgentID || started.Invocation.Path != events.PathWarm || !rig.Alive(started.PID) {
		t.Errorf("the deferred %s was started as %+v", deferred.AgentID, started)
	}
	f.spawn("w4", api.PoolInput{}, events.PathWarm)

	before := f.Now()
	for _, how := range []api.PoolInput{{}, {Reuse: true, ForceCreate: true}} {
		_, err := f.Client.Spawn(f.Context(), pooled("w5", how), nil)
		if why := fault.From(err); why.Code != fault.ProvisionerUnhealthy || !why.Retryable || why.RetryAfterMs == 0 {
			t.Errorf("a cold spawn with %+v got %+v", how, why)
		}
	}
	if after := f.Now(); after != before {
		t.Errorf("the refusals moved the log from %s to %s", before, after)
	}
}

func TestKillsAtEachStepLeakNoNode(t *testing.T) {
	// Each command stops before and after its work, until the test has struck and opened the gate.
	gate := func(name string) string {
		return fmt.Sprintf(`touch "$HOME/at-%[1]s"; until [ -e "$HOME/go-%[1]s" ]; do sleep 0.05; done`, name)
	}
	victims := map[string]func(fixture){
		"server":      func(f fixture) { f.Server.Kill(); f.Server.Start() },
		"provisioner": func(f fixture) { f.provisioner.Kill(); f.provisioner.Start() },
	}
	for name, kill := range victims {
		t.Run(name, func(t *testing.T) {
			f := start(t, gate("0")+"; %s; "+gate("1"), gate("2")+"; %s; "+gate("3"), "--max-nodes", "1", "--idle", "500ms")
			f.Server.Args = append(f.Server.Args, "--offline-after", "1m") // a node can take longer to return than the short grace
			strikeAt := func(step string) {
				f.Eventually("step "+step, func() bool { _, err := os.Stat(f.Path("at-" + step)); return err == nil })
				kill(f)
				f.WriteFile("go-"+step, "")
			}
			spawn, err := f.Client.StartSpawn(f.Context(), pooled("w1", api.PoolInput{}), nil)
			check(t, err)
			kill(f) // with the job just enqueued
			strikeAt("0")
			strikeAt("1")
			_, err = f.Client.WaitInvocation(f.Context(), spawn.ID, nil)
			check(t, err)
			f.run("release", "w1")
			kill(f) // with the node idle
			strikeAt("2")
			strikeAt("3")
			f.awaitNoNode()
			if jobs := f.Events(events.TypeJobRequested); len(jobs) != 2 {
				t.Errorf("%d jobs were enqueued, want one to create and one to destroy", len(jobs))
			}
		})
	}
}

func TestANodeThatNeverEnrolsIsDestroyed(t *testing.T) {
	f := start(t, "MUSTER_URL=http://127.0.0.1:1 %s", "%s", "--max-nodes", "1", "--provision-within", "5s")
	if _, err := f.Client.Spawn(f.Context(), pooled("w1", api.PoolInput{}), nil); !errors.Is(err, fault.ProvisioningFailed) {
		t.Errorf("got %v, want provisioning_failed", err)
	}
	f.awaitNoNode()
}

func TestAFailedCreateSaysWhyAndKeepsItsSecrets(t *testing.T) {
	f := start(t, `echo "no quota"; env | grep _live_; exit 3; %s`, "%s", "--max-nodes", "1")
	_, err := f.Client.Spawn(f.Context(), pooled("w1", api.PoolInput{}), nil)
	if !errors.Is(err, fault.ProvisioningFailed) || !strings.Contains(err.Error(), "no quota\nMUSTER_TOKEN=[redacted]") || strings.Contains(err.Error(), "_live_") {
		t.Errorf("got %v", err)
	}
	f.awaitNoNode()
}

func TestFreshNodesQualify(t *testing.T) {
	f := start(t, "%s", "%s", "--max-nodes", "2", "--min-warm", "2")
	f.awaitPool("two warm nodes", func(p api.Pool) bool { return p.Warm == 2 })
	var nodes []api.Node
	check(t, json.Unmarshal([]byte(f.run("nodes", "--json")), &nodes))
	f.run("qualify", nodes[0].Name, nodes[1].Name, "--harness", "sh", "--stable", "100ms", "--", "-c", "exec sleep 600")
}

func TestConcurrentSpawnsWhileHealthFlips(t *testing.T) {
	const callers, maxNodes = 100, 12
	f := start(t, "%s", "%s", "--max-nodes", fmt.Sprint(maxNodes), "--min-warm", "2", "--shared-slots", "3")
	f.awaitPool("two warm nodes", func(p api.Pool) bool { return p.Warm == 2 })

	// Each caller keeps asking through both flips, until it is accepted or the test has seen them.
	accepted, flipped := make(chan api.Invocation, callers), make(chan struct{})
	var all sync.WaitGroup
	f.provisioner.Signal(syscall.SIGSTOP)
	f.awaitPool("an unhealthy provisioner", func(p api.Pool) bool { return !p.ProvisionerHealthy })
	from := f.Now()
	for i := range callers {
		all.Go(func() {
			how := []api.PoolInput{{}, {Tier: api.TierShared}, {Reuse: true}, {Eager: new(false)}}[i%4]
			f.Eventually("an answer", func() bool {
				v, err := f.Client.StartSpawn(f.Context(), pooled(fmt.Sprint("w", i), how), nil)
				if err == nil {
					accepted <- v
				} else if !errors.Is(err, fault.ProvisionerUnhealthy) && !errors.Is(err, fault.PoolFull) {
					t.Error(err)
				}
				select {
				case <-flipped:
					return true
				default:
					return !errors.Is(err, fault.ProvisionerUnhealthy)
				}
			})
		})
	}
	f.AwaitType(events.TypeAgentDeferred, from)
	f.provisioner.Signal(syscall.SIGCONT)
	f.AwaitType(events.TypeJobRequested, from)
	f.provisioner.Signal(syscall.SIGSTOP)
	f.AwaitType(events.TypeProvisionerUnhealthy, from)
	f.provisioner.Signal(syscall.SIGCONT)
	close(flipped)
	all.Wait()
	close(accepted)

	paths, alone := map[events.Path]int{}, map[string]string{}
	for v := range accepted {
		paths[v.Path]++
		if v.Path == events.PathDeferred {
			_, err := f.Client.Agent(f.Context(), v.AgentID, nil)
			check(t, err)
			continue
		}
		ended, err := f.Client.WaitInvocation(f.Context(), v.ID, nil)
		check(t, err)
		if shares := strings.Contains(string(v.Input), api.TierShared); alone[ended.NodeName] == "dedicated" || alone[ended.NodeName] != "" && !shares {
			t.Errorf("node %s was claimed twice", ended.NodeName)
		} else {
			alone[ended.NodeName] = map[bool]string{true: "shared", false: "dedicated"}[shares]
		}
	}
	if made := len(f.Events(events.TypeJobRequested)); made > maxNodes || paths[events.PathWarm] < 2 || paths[events.PathCold] == 0 || paths[events.PathDeferred] != callers/4 {
		t.Errorf("%d nodes were made, and the paths were %v", made, paths)
	}
}

func TestASpawnLeavesAClaimedNodeThatIsDrained(t *testing.T) {
	f := start(t, `until [ -e "$HOME/go" ]; do sleep 0.05; done; %s`, "%s", "--max-nodes", "1", "--idle", "500ms")
	in := pooled("w1", api.PoolInput{})
	in.Queue = true
	spawn, err := f.Client.StartSpawn(f.Context(), in, nil)
	check(t, err)
	first := f.Events(events.TypeJobRequested)[0].Refs().NodeID
	f.run("node", "drain", first)
	f.WriteFile("go", "")
	if spawn, err = f.Client.WaitInvocation(f.Context(), spawn.ID, nil); err != nil || *spawn.DispatchedNodeID == first {
		t.Errorf("the spawn ended as %+v: %v", spawn, err)
	}
}

func TestAgentsAreDestroyedWithANodeWhoseDaemonDied(t *testing.T) {
	f := start(t, "%s --lost-after 1s", "%s", "--max-nodes", "1", "--idle", "500ms")
	agent := f.spawn("w1", api.PoolInput{}, events.PathCold)
	for pid, command := range f.Survivors() {
		if strings.Contains(command, "node run --stop-agents") {
			f.KillPID(pid)
		}
	}
	f.awaitNoNode()
	if rig.Alive(agent.PID) {
		t.Error("the agent outlived its node")
	}
}
