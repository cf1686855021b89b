// Package performance_test takes the figures of docs/performance.md that need no
// peer. Each benchmark does its own rounds, so run it with -benchtime 1x.
package performance_test

import (
	"bufio"
	"flag"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/cli/gcpace"
	"github.com/muster/muster/internal/testing/rig"
)

const rounds = 3

var (
	span    = flag.Duration("for", 15*time.Second, "how long each round of load lasts")
	callers = flag.Int("callers", 1024, "how many callers make the load")
)

func must(tb testing.TB, err error) {
	if err != nil { // Helper is too slow for the loops that are timed
		tb.Helper()
		tb.Fatal(err)
	}
}

func load(s *rig.Server) bench.Config {
	return bench.Config{Server: client.Config{URLs: []string{s.URL}, Token: s.AdminToken}, Nodes: 100, Callers: *callers, For: *span}
}

func startFleet(b *testing.B, cfg bench.Config) *bench.Fleet {
	gcpace.Start() // as muster bench does
	fleet, err := bench.StartFleet(b.Context(), cfg)
	must(b, err)
	return fleet
}

func clean(b *testing.B, run bench.Run, err error) {
	b.Helper()
	if must(b, err); run.Errors > 0 {
		b.Fatalf("%d errors, of which the first is: %s", run.Errors, run.FirstError)
	}
}

func lifecycles(b *testing.B, fleet *bench.Fleet) bench.Lifecycles {
	result, err := fleet.MeasureLifecycles(b.Context())
	clean(b, result.Run, err)
	return result
}

// figures collects each round's value under its unit.
type figures map[string][]float64

func (f figures) add(unit string, value float64) { f[unit] = append(f[unit], value) }

func (f figures) median(unit string) float64 {
	sorted := slices.Sorted(slices.Values(f[unit]))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// report gives each median as a metric, and logs the rounds.
func (f figures) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit := range f {
		b.ReportMetric(f.median(unit), unit)
	}
	for _, unit := range slices.Sorted(maps.Keys(f)) {
		b.Logf("%s: %.2f", unit, f[unit])
	}
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// metric returns the value of one series of a server's metrics.
func metric(tb testing.TB, s *rig.Server, name string) float64 {
	scrape, err := http.Get(s.URL + "/metrics")
	must(tb, err)
	defer scrape.Body.Close()
	for lines := bufio.NewScanner(scrape.Body); lines.Scan(); {
		if text, found := strings.CutPrefix(lines.Text(), name+" "); found {
			value, err := strconv.ParseFloat(text, 64)
			must(tb, err)
			return value
		}
	}
	tb.Fatalf("the server has no metric %s", name)
	return 0
}
