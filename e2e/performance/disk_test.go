package performance_test

import (
	"flag"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/internal/server"
)

var retained = flag.Duration("retain", 2*time.Second, "the period of retention and forgetting")

// bytesIn adds up the files under a folder, of which a running server may remove some meanwhile.
func bytesIn(dir string) (bytes float64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				bytes += float64(info.Size())
			}
		}
		return nil
	})
	return bytes
}

// BenchmarkDisk divides the size of a data directory among the lifecycles that filled it. It measures after a
// restart, which empties Pebble's write-ahead files: those do not grow with history.
func BenchmarkDisk(b *testing.B) {
	const eventsInALifecycle = 10
	g, f := startGrowing(b, 5*time.Second), figures{}
	count := float64(g.growTo(b, *history)) / eventsInALifecycle
	g.restart(b, g.Stop)
	f.add("lifecycles", count)
	f.add("log-B/lifecycle", bytesIn(filepath.Join(g.Data, server.LogDir))/count)
	f.add("models-B/lifecycle", bytesIn(filepath.Join(g.Data, server.ProjectionsDir))/count)
	f.add("B/lifecycle", bytesIn(g.Data)/count)
	f.report(b)
}

// BenchmarkForgetting runs a steady load with retention and forgetting on, and measures the server at two lengths of
// its history.
func BenchmarkForgetting(b *testing.B) {
	g, f := startGrowing(b, *retained, "--retain", retained.String(), "--forget-after", retained.String()), figures{}
	measure := func(prefix string) {
		for range rounds {
			lifecycles(b, g.fleet)
			f.add(prefix+"log-MiB", bytesIn(filepath.Join(g.Data, server.LogDir))/(1<<20))
			f.add(prefix+"models-MiB", bytesIn(filepath.Join(g.Data, server.ProjectionsDir))/(1<<20))
			f.add(prefix+"disk-MiB", bytesIn(g.Data)/(1<<20))
			f.add(prefix+"resident-MiB", metric(b, g.Server, "process_resident_memory_bytes")/(1<<20))
		}
		for range rounds { // These come last, since a restart also frees memory and files.
			lifecycles(b, g.fleet)
			f.add(prefix+"start-after-kill-ms", g.restart(b, g.Kill))
		}
		f.add(prefix+"events", float64(g.growTo(b, 0)))
	}
	// The first events cannot be trimmed until the workspace key's mailbox, which nobody reads, has overflowed.
	g.growTo(b, *history/20)
	measure("short-")
	g.growTo(b, 10*uint64(f.median("short-events")))
	measure("long-")
	for _, unit := range []string{"disk-MiB", "resident-MiB", "start-after-kill-ms"} {
		f.add("ratio-"+unit, f.median("long-"+unit)/f.median("short-"+unit))
	}
	f.report(b)
}
