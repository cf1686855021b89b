package performance_test

import (
	"flag"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/testing/rig"
)

var history = flag.Uint64("events", 1_000_000, "the shorter history; the longer has ten times as many events, and each takes about 300 bytes of disk")

var standing = flag.Int("roster", 1000, "how many agents stay on the roster while the history grows")

// growing is a server with one workspace, which has 100 nodes and a standing roster.
type growing struct {
	*rig.Server
	fleet  *bench.Fleet
	client *client.Client
	nodes  int
}

// startGrowing returns a server whose load comes in runs that last `step`.
func startGrowing(b *testing.B, step time.Duration, flags ...string) growing {
	s := rig.New(b).Serve(append(flags, "--log-level", "warn")...)
	cfg := load(s)
	cfg.Agents, cfg.For = *standing, step
	fleet := startFleet(b, cfg)
	b.Cleanup(func() { fleet.Retire(b.Context()) })
	return growing{s, fleet, s.Client(fleet.Key()), cfg.Nodes}
}

// growTo runs lifecycles until the log has this many events, and returns how many it has.
func (g growing) growTo(b *testing.B, events uint64) uint64 {
	for {
		latest, err := g.client.Latest(b.Context())
		if must(b, err); latest.Sequence >= events {
			return latest.Sequence
		}
		lifecycles(b, g.fleet)
	}
}

// restart ends the server and starts it again. It returns the time until the server was ready, and returns once
// its nodes are back.
func (g growing) restart(b *testing.B, end func()) (ms float64) {
	end()
	began := time.Now()
	g.Process.Start()
	for tick := time.Tick(time.Millisecond); !g.Ready(); <-tick {
		if !g.Running() {
			b.Fatal(g.Stderr())
		}
	}
	ms = milliseconds(time.Since(began))
	g.Rig().Eventually("the nodes to return", func() bool { return metric(b, g.Server, "muster_node_links") == float64(g.nodes) })
	return ms
}

// BenchmarkHistory measures one workspace at two lengths of its log.
func BenchmarkHistory(b *testing.B) {
	g, f := startGrowing(b, 5*time.Second), figures{}
	short := g.growTo(b, *history)
	f.add("short-events", float64(short))
	f.addStarts(b, "short-", g)
	f.add("long-events", float64(g.growTo(b, 10*short)))
	f.addStarts(b, "long-", g)
	for _, unit := range []string{"start-ms", "start-after-kill-ms", "heap-MiB", "nodes-ms", "roster-ms", "exited-ms", "invocations-ms"} {
		f.add("ratio-"+unit, f.median("long-"+unit)/f.median("short-"+unit))
	}
	f.report(b)
}

// BenchmarkRebuild sets the whole of `muster rebuild` against reading the same log.
func BenchmarkRebuild(b *testing.B) {
	g, f := startGrowing(b, 5*time.Second), figures{}
	events := g.growTo(b, *history)
	g.Stop()
	defer g.Start() // so that the fleet can be retired
	for range rounds {
		byConsumer, byDirectGet := bareReplay(b, filepath.Join(g.Data, server.LogDir))
		f.add("consumer-events/s", byConsumer)
		f.add("direct-get-events/s", byDirectGet)
		began := time.Now()
		if rebuild := g.Rig().Command("rebuild", "--data", g.Data).Run(); rebuild.Status != 0 {
			b.Fatalf("%+v", rebuild)
		}
		f.add("rebuild-events/s", float64(events)/time.Since(began).Seconds())
	}
	f.report(b)
}

// addStarts restarts a server, and measures what should not depend on its history.
func (f figures) addStarts(b *testing.B, prefix string, g growing) {
	ctx, s, c := b.Context(), g.Server, g.client
	lists := map[string]func() error{
		"nodes":       func() error { _, err := c.Nodes(ctx, client.NodeQuery{}); return err },
		"roster":      func() error { _, err := c.Agents(ctx, client.AgentQuery{}); return err },
		"exited":      func() error { _, err := c.Agents(ctx, client.AgentQuery{Status: api.AgentExited}); return err },
		"invocations": func() error { _, err := c.Invocations(ctx, client.InvocationQuery{}); return err },
	}
	for range rounds {
		f.add(prefix+"start-ms", g.restart(b, g.Stop))
		f.add(prefix+"start-after-kill-ms", g.restart(b, g.Kill))
		for name, list := range lists {
			times := figures{}
			for range 51 {
				began := time.Now()
				must(b, list())
				times.add("ms", milliseconds(time.Since(began)))
			}
			f.add(prefix+name+"-ms", times.median("ms"))
		}
		// A collector that runs all the time leaves little in the heap but what is alive.
		usual := s.Env
		s.Env = append(slices.Clip(usual), "GOGC=2")
		g.restart(b, g.Stop)
		f.add(prefix+"heap-MiB", metric(b, s, "go_memstats_heap_alloc_bytes")/(1<<20))
		s.Env = usual
	}
	g.restart(b, g.Stop)
}
