// Package chaos_test injects faults into real processes under load, and checks
// what callers saw against the log, the processes and a sequential model.
// docs/fault-testing.md has the method.
package chaos_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testing/rig"
)

var (
	seedFlag   = flag.Uint64("chaos.seed", 0, "the seed of the faults and of the callers' choices (default: a random one)")
	faultsFlag = flag.Int("chaos.faults", 0, "how many faults each test injects (default: a short run)")
	withinFlag = flag.Duration("chaos.within", 0, "stop injecting after this long, check what ran, and fail if faults were left")
)

// violation begins the report of a broken promise, as opposed to a harness that could not go on.
const violation = "VIOLATION"

// trial is one run: a workspace with nodes, callers that record what they see, and faults.
type trial struct {
	*rig.Workspace
	seed     uint64
	dice     *rand.Rand
	began    time.Time
	nodes    []node
	agents   ledger
	history  history
	stopLoad func()
	injected map[string]int
}

// node reaches each server through a proxy of its own.
type node struct {
	*rig.Node
	links []*rig.Proxy
}

func newTrial(w *rig.Workspace, servers ...*rig.Server) *trial {
	seed := cmp.Or(*seedFlag, rand.Uint64N(1e9))
	r := &trial{Workspace: w, seed: seed, dice: rand.New(rand.NewPCG(seed, 0)), began: time.Now(), agents: ledger(w.Dir), injected: map[string]int{}}
	r.T.Logf("seed %d: go test ./e2e/chaos -v -timeout 0 -run '^%s$' -chaos.seed %[1]d -chaos.faults %[3]d", seed, r.T.Name(), *faultsFlag)
	for i := range 2 {
		var n node
		var urls []string
		for j := range servers {
			link := w.Proxy(strings.TrimPrefix(servers[(i+j)%len(servers)].URL, "http://"))
			n.links, urls = append(n.links, link), append(urls, link.URL)
		}
		n.Node = w.NodeVia(strings.Join(urls, ","), fmt.Sprint("node-", i))
		r.nodes = append(r.nodes, n)
	}
	r.startLoad(servers)
	return r
}

func (r *trial) violated(format string, args ...any) {
	r.T.Helper()
	r.T.Errorf("%s at %s: %s", violation, r.now().Round(time.Millisecond), fmt.Sprintf(format, args...))
}

func (r *trial) now() time.Duration { return time.Since(r.began) }

// note counts a fault that has been injected.
func (r *trial) note(fault string) {
	r.injected[fault]++
	r.T.Logf("%s (%s) fault %d: %s", time.Now().Format(time.TimeOnly), r.now().Round(time.Millisecond), r.faults(), fault)
}

func (r *trial) faults() (n int) {
	for _, count := range r.injected {
		n += count
	}
	return n
}

// linger lets the load run for a random time. It sets when faults land, and no check depends on it.
func (r *trial) linger(most time.Duration) { time.Sleep(time.Duration(r.dice.Int64N(int64(most)))) }

// run plays rounds, each of which injects faults and undoes them, and then checks all that happened.
func (r *trial) run(shortRun int, round func(left int)) {
	// A spawn needs a node to have linked again, which takes far longer than a write.
	const roundsPerSpawn = 4
	want := cmp.Or(*faultsFlag, shortRun)
	for i := 0; r.faults() < want && (*withinFlag == 0 || r.now() < *withinFlag); i++ {
		r.awaitProgress(i%roundsPerSpawn == 0)
		round(want - r.faults())
	}
	r.awaitProgress(true)
	r.check()
	for _, fault := range slices.Sorted(maps.Keys(r.injected)) {
		r.T.Logf("%4d × %s", r.injected[fault], fault)
	}
	if r.faults() < want {
		r.T.Errorf("only %d of %d faults were injected within %s", r.faults(), want, *withinFlag)
	}
}

// awaitProgress keeps a run from passing because nothing worked.
func (r *trial) awaitProgress(spawnToo bool) {
	writes, spawns := r.history.progress()
	r.Eventually("the callers to make progress", func() bool {
		if r.T.Failed() {
			r.T.FailNow()
		}
		w, s := r.history.progress()
		return w > writes && (s > spawns || !spawnToo)
	})
}

func TestKillsOfTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	r := newTrial(w, w.Server)
	r.run(10, func(int) {
		r.linger(500 * time.Millisecond)
		w.Server.Kill()
		r.note("kill the server")
		w.Server.Start()
	})
}

func TestFaultsOnTheCluster(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{Proxied: true})
	r := newTrial(c.Workspace("test"), c.Servers...)
	r.run(8, (&nemesis{r, c}).round)
}

// The owner wakes with requests waiting, and with another server's commits in its log.
func TestADeposedOwnerWakes(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	r := newTrial(c.Workspace("test"), c.Servers...)
	r.run(1, func(int) {
		owner := c.Owner(r.Workspace)
		owner.Signal(syscall.SIGSTOP)
		r.note("pause the owner until it is replaced")
		r.awaitProgress(false) // this may be an answer that was already on its way
		r.awaitProgress(false)
		owner.Signal(syscall.SIGCONT)
	})
}
