// Package gcpace gives the heap more room to grow between collections.
//
// Go collects whenever the heap has doubled. A busy server with little alive in
// it would do so several times a second, and each time scan every caller's stack.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Between two collections, at least this much may be allocated, and this share of what is alive.
const headroom, leastPercent = 192 << 20, 150

// Start sets the pace of this process's collector after each collection, unless GOGC sets it.
// Under a cgroup's memory limit it collects sooner as the heap nears that, unless GOMEMLIMIT gives another.
func Start() {
	_, _ = memlimit.Set(memlimit.WithRatio(0.8)) // it fails where there are no cgroups, and so no such limit
	if os.Getenv("GOGC") == "" {
		started.Do(func() { adjust(struct{}{}) })
	}
}

var started sync.Once

func adjust(struct{}) {
	// These are what the runtime multiplies by the percentage.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(samples)
	var scanned uint64
	for _, s := range samples {
		scanned += s.Value.Uint64()
	}
	debug.SetGCPercent(percent(scanned))
	heedDataLimit()
	// The cleanup runs after the next collection. An object with no pointer might share its block with a live one.
	runtime.AddCleanup(new(*byte), adjust, struct{}{})
}

// heedDataLimit keeps the heap to half of what `ulimit -d` allows, which can change while the process runs. That
// limit also counts the pages that the heap has given back, and to pass it is fatal.
func heedDataLimit() {
	var data syscall.Rlimit
	if os.Getenv("GOMEMLIMIT") == "" && syscall.Getrlimit(syscall.RLIMIT_DATA, &data) == nil {
		debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), int64(data.Cur/2)))
	}
}

// percent is the growth that is allowed to a heap of this size.
func percent(scanned uint64) int {
	const smallest = 8 << 20 // the runtime scales its 4 MiB minimum by the percentage too
	return max(leastPercent, int(100*headroom/max(scanned, smallest)))
}
