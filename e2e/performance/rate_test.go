package performance_test

import (
	"flag"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/testing/rig"
)

var fleetNodes = flag.Int("nodes", 10_000, "the size of the large fleet, which has 20 agents on each node")

// addRates starts a fleet, and measures it some times.
func (f figures) addRates(b *testing.B, prefix string, cfg bench.Config, rounds int) {
	fleet := startFleet(b, cfg)
	defer fleet.Retire(b.Context())
	for range rounds {
		result := lifecycles(b, fleet)
		f.add(prefix+"lifecycles/s", result.PerSecond)
		if cfg.Callers == 1 {
			f.add(prefix+"p50-ms", result.P50Ms)
		}
		if cfg.Feeds > 0 {
			f.add(prefix+"catch-up-ms", result.CatchUpMs)
		}
	}
}

// BenchmarkLargeFleet sets a large fleet against a small one. The small one is measured before
// and after, while the large one does not exist, since its heartbeats would slow both alike.
func BenchmarkLargeFleet(b *testing.B) {
	r, f := rig.New(b), figures{}
	small := func() {
		s := r.Serve()
		defer s.Stop()
		f.addRates(b, "small-", load(s), rounds)
	}
	small()

	s := r.Serve()
	cfg := load(s)
	cfg.Nodes, cfg.Agents = *fleetNodes, 20**fleetNodes
	fleet := startFleet(b, cfg)
	for range rounds {
		f.add("large-lifecycles/s", lifecycles(b, fleet).PerSecond)
		idle, err := fleet.MeasureIdle(b.Context())
		clean(b, idle.Run, err) // a false offline is an error
		f.add("relink-ms", idle.RelinkMs)
	}
	server, err := procfs.NewProc(s.PID())
	must(b, err)
	status, err := server.NewStatus()
	must(b, err)
	f.add("peak-MiB", float64(status.VmHWM>>20))
	fleet.Retire(b.Context())
	s.Stop()

	small()
	f.add("percent", 100*f.median("large-lifecycles/s")/f.median("small-lifecycles/s"))
	f.report(b)
}

// BenchmarkSubscribers attaches a webhook and 100 feeds, to exits and then to every event.
func BenchmarkSubscribers(b *testing.B) {
	s, f := rig.New(b).Serve("--webhook-allow", "127.0.0.0/8"), figures{}
	for range rounds {
		cfg := load(s)
		f.addRates(b, "alone-", cfg, 1)
		cfg.Feeds, cfg.Webhook, cfg.Watch = 100, true, "agent.exited"
		f.addRates(b, "exits-", cfg, 1)
		cfg.Watch = "*"
		f.addRates(b, "all-", cfg, 1)
	}
	f.report(b)
}

// BenchmarkCluster runs three NATS servers and one muster server on this machine.
func BenchmarkCluster(b *testing.B) {
	cfg, f := load(rig.New(b).Cluster(rig.ClusterOptions{Servers: 1}).Servers[0]), figures{}
	f.addRates(b, "", cfg, rounds)
	cfg.Callers = 1
	f.addRates(b, "one-caller-", cfg, rounds)
	f.report(b)
}
