package wire

import (
	"fmt"

	"github.com/muster/muster/events"
)

// AboveHighest describes the first requested limit that is above what a harness allows, or returns "". A zero in
// `highest` allows any value.
func AboveHighest(asked, highest events.Limits) string {
	for _, limit := range []struct {
		name           string
		asked, highest int64
	}{
		{"max_run_ms", asked.MaxRunMs, highest.MaxRunMs},
		{"max_idle_ms", asked.MaxIdleMs, highest.MaxIdleMs},
		{"max_memory_mb", asked.MaxMemoryMB, highest.MaxMemoryMB},
	} {
		if limit.highest > 0 && limit.asked > limit.highest {
			return fmt.Sprintf("a %s above %d", limit.name, limit.highest)
		}
	}
	return ""
}
