package wire

import (
	"fmt"

	"github.com/muster/muster/events"
)

// AboveHighest names a limit that is asked for above the highest that a harness allows, or returns "". Zero is no highest.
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
