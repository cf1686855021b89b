package sim

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var (
	seeds = flag.Uint64("seeds", 0, "how many seeds to run, instead of the quick set")
	first = flag.Uint64("first", 1, "the first seed to run")
	steps = flag.Int("steps", 1000, "how many inputs the writer takes before the faults are healed")
	seed  = flag.Uint64("seed", 0, "run only this seed, and print its whole trace")
)

// quickSet is how many seeds a plain go test runs.
func quickSet() uint64 {
	info, _ := debug.ReadBuildInfo()
	if testing.Short() || slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return 20
	}
	return 100
}

// tally sums up runs.
type tally struct {
	sync.Mutex
	Result
	runs int
	// seedsReaching counts the seeds that reached each path.
	seedsReaching map[string]int
	failures      map[uint64]error
}

func (t *tally) add(seed uint64, r Result, err error) (failures int) {
	t.Lock()
	defer t.Unlock()
	t.runs, t.Steps, t.Events, t.Simulated = t.runs+1, t.Steps+r.Steps, t.Events+r.Events, t.Simulated+r.Simulated
	for path, n := range r.Reached {
		t.Reached[path] += n
		t.seedsReaching[path]++
	}
	if err != nil {
		t.failures[seed] = err
	}
	return len(t.failures)
}

func (t *tally) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%d seeds, %d steps, %d events, %s simulated\n%8s %8s\n", t.runs, t.Steps, t.Events, t.Simulated.Round(time.Minute), "seeds", "times")
	for _, path := range slices.Sorted(maps.Keys(t.Reached)) {
		fmt.Fprintf(&out, "%8d %8d  %s\n", t.seedsReaching[path], t.Reached[path], path)
	}
	return out.String()
}

// runSeeds runs count seeds on every core, and stops early once a few have failed.
func runSeeds(count uint64) *tally {
	enoughFailures := 10
	if flag.Lookup("test.failfast").Value.String() == "true" {
		enoughFailures = 1
	}
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // a run holds little and allocates much
	sum := &tally{Result: Result{Reached: map[string]int{}}, seedsReaching: map[string]int{}, failures: map[uint64]error{}}
	var taken atomic.Uint64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				r, err := Run(Options{Seed: *first + n - 1, Steps: *steps})
				if err != nil && testing.Verbose() { // A long run need not end before the seed is known.
					fmt.Println("seed", *first+n-1, "failed", err)
				}
				if sum.add(*first+n-1, r, err) >= enoughFailures {
					return
				}
				if n%1000 == 0 && testing.Verbose() {
					fmt.Println(n, "seeds")
				}
			}
		})
	}
	workers.Wait()
	return sum
}

func TestSeeds(t *testing.T) {
	if *seed != 0 {
		if _, err := Run(Options{Seed: *seed, Steps: *steps, Trace: os.Stdout}); err != nil {
			t.Fatal(err)
		}
		return
	}
	count := *seeds
	if count == 0 {
		count = quickSet()
	}
	sum := runSeeds(count)
	for i, failed := range slices.Sorted(maps.Keys(sum.failures)) {
		t.Errorf("seed %d failed %v", failed, sum.failures[failed])
		if i == 0 {
			var trace bytes.Buffer
			_, _ = Run(Options{Seed: failed, Steps: *steps, Trace: &trace})
			t.Logf("repeat it with: go test ./internal/testing/sim -run TestSeeds -v -steps %d -seed %d\n%s", *steps, failed, tail(trace.String()))
		}
	}
	if t.Failed() {
		t.Fatalf("%d of %d seeds failed", len(sum.failures), sum.runs)
	}
	t.Log(sum)
	for _, path := range mustReach {
		if count >= 100 && sum.Reached[path] == 0 {
			t.Errorf("no seed reached %q", path)
		}
	}
}

// mustReach are outcomes without which passing would mean little. Each occurs in over a tenth of all seeds.
var mustReach = []string{
	"job completed", "job failed", "job: another attempt", "job waits for group", "job waits for needs",
	"muster:prompt completed", "muster:answer completed", "refused: question_gone",
	"spawn completed", "release completed", "exit: crashed", "exit: node_lost", "exit: missing_from_inventory",
	"stop owed: stray", "event: node.recovered", "event: invocation.requeued", "log: commit fenced off", "caller: got its earlier invocation back",
}

func tail(trace string) string {
	const shown = 60
	lines := strings.SplitAfter(trace, "\n")
	return strings.Join(lines[max(0, len(lines)-shown):], "")
}

func TestASeedReplaysExactly(t *testing.T) {
	digest := func(seed uint64) string {
		trace := sha256.New()
		r, err := Run(Options{Seed: seed, Steps: 500, Trace: trace})
		return fmt.Sprintf("%x %v %v", trace.Sum(nil), r, err)
	}
	seen := map[string]bool{}
	for seed := range quickSet()/20 + 1 {
		once := digest(seed)
		if again := digest(seed); once != again {
			t.Errorf("seed %d gave\n%s\nand then\n%s", seed, once, again)
		}
		if seen[once] {
			t.Errorf("seed %d gave the same run as another", seed)
		}
		seen[once] = true
	}
}
