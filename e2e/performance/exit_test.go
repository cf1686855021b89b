package performance_test

import (
	"testing"

	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/testing/rig"
)

// BenchmarkExit sets the time from a process's death to a NATS subscriber against a bare commit.
func BenchmarkExit(b *testing.B) {
	s, f := rig.New(b).Serve(), figures{}
	for range rounds {
		f.add("bare-batch-ms", bareBatch(b))
		exits := run[bench.Exits](b, s, "--mode", "exit", "--for", span.String())
		f.add("p50-ms", exits.P50Ms)
		f.add("p99-ms", exits.P99Ms)
	}
	f.add("ratio", f.median("p50-ms")/f.median("bare-batch-ms"))
	f.report(b)
}
