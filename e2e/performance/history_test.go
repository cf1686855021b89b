package performance_test

import (
	"flag"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/rig"
	"github.com/muster/muster/internal/server"
)

var history = flag.Uint64("events", 1_000_000, "the shorter history; the longer has ten times as many events, and each takes about 1 KB of disk")

// BenchmarkHistory measures one workspace that has 100 nodes and 1,000 agents, at two lengths of its log.
func BenchmarkHistory(b *testing.B) {
	r, f := rig.New(b), figures{}
	s := r.Serve("--log-level", "warn")
	cfg := load(s)
	cfg.Agents, cfg.For = 1000, 5*time.Second
	fleet := startFleet(b, cfg)
	defer fleet.Retire(b.Context())
	c := s.Client(fleet.Key())
	grow := func(events uint64) uint64 {
		for {
			latest, err := c.Latest(b.Context())
			if must(b, err); latest.Sequence >= events {
				return latest.Sequence
			}
			lifecycles(b, fleet)
		}
	}

	short := grow(*history)
	f.add("short-events", float64(short))
	f.addStarts(b, "short-", s, c)

	s.Stop()
	for range rounds {
		f.add("bare-replay-events/s", bareReplay(b, filepath.Join(s.Data, server.LogDir)))
		began := time.Now()
		if rebuild := r.Command("rebuild", "--data", s.Data).Run(); rebuild.Status != 0 {
			b.Fatalf("%+v", rebuild)
		}
		f.add("rebuild-events/s", float64(short)/time.Since(began).Seconds())
	}
	s.Start()

	f.add("long-events", float64(grow(10*short)))
	f.addStarts(b, "long-", s, c)
	f.report(b)
}

// addStarts restarts a server, and measures what should not depend on its history.
func (f figures) addStarts(b *testing.B, prefix string, s *rig.Server, c *client.Client) {
	ctx := b.Context()
	lists := []func() error{
		func() error { _, err := c.Nodes(ctx, client.NodeQuery{}); return err },
		func() error { _, err := c.Agents(ctx, client.AgentQuery{}); return err },
		func() error { _, err := c.Agents(ctx, client.AgentQuery{Status: api.AgentExited}); return err },
		func() error { _, err := c.Invocations(ctx, client.InvocationQuery{}); return err },
	}
	for range rounds {
		s.Stop()
		began := time.Now()
		s.Start()
		f.add(prefix+"start-ms", milliseconds(time.Since(began)))
		f.add(prefix+"heap-MiB", metric(b, s, "go_memstats_heap_alloc_bytes")/(1<<20))
		f.add(prefix+"resident-MiB", metric(b, s, "process_resident_memory_bytes")/(1<<20))
		times := figures{}
		for range 51 {
			began := time.Now()
			for _, list := range lists {
				must(b, list())
			}
			times.add("ms", milliseconds(time.Since(began)))
		}
		f.add(prefix+"four-lists-ms", times.median("ms"))
	}
}
