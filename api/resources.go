package api

import "github.com/muster/muster/events"

// Resources is what a live agent and its descendants use, as its node last
// measured. Like a heartbeat it is not in the log, and is absent while the node has no link.
type Resources struct {
	// CPUPercent is the mean since the measurement before. 100 is one core.
	CPUPercent int64 `json:"cpu_percent"`
	// CPUMs is all the processor time so far.
	CPUMs int64 `json:"cpu_ms"`
	// MemoryMB is the sum of the processes' resident memory.
	MemoryMB   int64       `json:"memory_mb"`
	MeasuredAt events.Time `json:"measured_at,omitzero"`
}
