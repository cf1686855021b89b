package performance_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

// initLine is what GODEBUG=inittrace=1 prints for each package that has initialisers.
var initLine = regexp.MustCompile(`(?m)^init (\S+) @.* (\d+) bytes, \d+ allocs$`)

// Every agent pays for the initialisers that run before its shim, in time and in memory that it keeps. Every
// command, such as an agent's hook, pays for them all.
func TestAShimStartsSmall(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	for command, mostKiB := range map[string]int{"shim nowhere": 800, "--version": 1600} {
		p := r.Command(strings.Fields(command)...)
		p.Env = append(p.Env, "GODEBUG=inittrace=1")
		total, large := 0, ""
		for _, line := range initLine.FindAllStringSubmatch(p.Run().Stderr, -1) {
			bytes, _ := strconv.Atoi(line[2])
			if total += bytes; bytes > 16<<10 {
				large += fmt.Sprintf("\n%7d %s", bytes, line[1])
			}
		}
		if total == 0 || total > mostKiB<<10 {
			t.Errorf("muster %s allocates %d KiB in initialisers, and may take %d. Put off what is large with sync.OnceValue:%s", command, total>>10, mostKiB, large)
		}
	}
}

// BenchmarkFullNode times the start and stop of a real agent on a node that holds 10 others, and then 1,000.
func BenchmarkFullNode(b *testing.B) {
	const few, many = 10, 1000
	w, f := rig.Start(b), figures{}
	w.Node("n1")
	start := func(i int) error {
		_, err := w.Client.Spawn(b.Context(), rig.Script(fmt.Sprint("a", i), "exec sleep 3600"), nil)
		return err
	}
	stop := func(i int) error {
		_, err := w.Client.Release(b.Context(), api.ReleaseInput{Name: fmt.Sprint("a", i)}, nil)
		return err
	}
	forEach := func(from, to int, work func(int) error) {
		var group errgroup.Group
		group.SetLimit(20)
		for i := from; i < to; i++ {
			group.Go(func() error { return work(i) })
		}
		must(b, group.Wait())
	}
	// Each measurement lasts for longer than the periods at which a node checks and measures its agents.
	measure := func(held int) {
		times := figures{}
		for until := time.Now().Add(6 * time.Second); time.Now().Before(until); {
			began := time.Now()
			must(b, start(many))
			started := time.Now()
			must(b, stop(many))
			times.add("start", milliseconds(started.Sub(began)))
			times.add("stop", milliseconds(time.Since(started)))
		}
		for act := range times {
			f.add(fmt.Sprintf("%s-ms-with-%d", act, held), times.median(act))
		}
	}
	forEach(0, few, start)
	for range rounds {
		measure(few)
		forEach(few, many, start)
		measure(many)
		forEach(few, many, stop)
	}
	for _, act := range []string{"start", "stop"} {
		f.add(act+"-ratio", f.median(fmt.Sprintf("%s-ms-with-%d", act, many))/f.median(fmt.Sprintf("%s-ms-with-%d", act, few)))
	}
	f.report(b)
}
