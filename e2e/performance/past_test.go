package performance_test

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

// BenchmarkPast sets the roster at a past moment against a replay of the whole log, and measures what reading the
// past costs the writer. Each moment is drawn afresh, so none is found among those that the server keeps.
func BenchmarkPast(b *testing.B) {
	g, f, random := startGrowing(b, 5*time.Second), figures{}, rand.New(rand.NewPCG(1, 2))
	events := g.growTo(b, *history)
	readPast := func(ctx context.Context) (ms float64, _ error) {
		began := time.Now()
		_, err := g.client.At(api.Moment{Sequence: 1 + random.Uint64N(events)}).Agents(ctx, client.AgentQuery{})
		return milliseconds(time.Since(began)), err
	}
	times := figures{}
	for range 41 {
		ms, err := readPast(b.Context())
		must(b, err)
		times.add("ms", ms)
	}
	f.add("events", float64(events))
	f.add("past-roster-ms", times.median("ms"))
	f.add("past-roster-worst-ms", slices.Max(times["ms"]))

	g.Stop()
	began := time.Now()
	if rebuild := g.Rig().Command("rebuild", "--data", g.Data).Run(); rebuild.Status != 0 {
		b.Fatalf("%+v", rebuild)
	}
	f.add("replay-ms", milliseconds(time.Since(began)))
	f.add("replay/past", f.median("replay-ms")/f.median("past-roster-ms"))
	f.add("replay/worst-past", f.median("replay-ms")/f.median("past-roster-worst-ms"))
	g.Start()

	// One caller leaves the machine a spare core, so a wait that shows is the writer's and not the scheduler's.
	write := func(prefix string) {
		for range 200 {
			began := time.Now()
			_, err := g.client.CreateEnrolment(b.Context(), api.NewEnrolment{Name: "spare"})
			must(b, err)
			times.add(prefix, milliseconds(time.Since(began)))
			<-time.After(5 * time.Millisecond) // spreads the writes over several past reads
		}
	}
	g.Rig().Eventually("the nodes to return", func() bool { return metric(b, g.Server, "muster_node_links") == float64(g.nodes) })
	for range rounds {
		write("write-")
		ctx, stop := context.WithCancel(b.Context())
		var reader sync.WaitGroup
		reader.Go(func() {
			for ctx.Err() == nil {
				if _, err := readPast(ctx); err != nil && ctx.Err() == nil {
					b.Error(err)
					return
				}
			}
		})
		write("write-beside-past-")
		stop()
		reader.Wait()
	}
	for _, prefix := range []string{"write-", "write-beside-past-"} {
		f.add(prefix+"p50-ms", times.median(prefix))
		f.add(prefix+"p99-ms", slices.Sorted(slices.Values(times[prefix]))[len(times[prefix])*99/100])
	}
	f.report(b)
}
