package bench

import (
	"math"
	"slices"
	"time"
)

// Latency sums up how long something took. It is zero if that never happened.
type Latency struct {
	P50Ms float64 `json:"p50_ms"`
	P99Ms float64 `json:"p99_ms"`
	MaxMs float64 `json:"max_ms"`
}

// Summarise sorts took, and returns its percentiles by nearest rank.
func Summarise(took []time.Duration) Latency {
	if len(took) == 0 {
		return Latency{}
	}
	slices.Sort(took)
	at := func(percent int) float64 { return milliseconds(took[(len(took)*percent+99)/100-1]) }
	return Latency{P50Ms: at(50), P99Ms: at(99), MaxMs: at(100)}
}

func milliseconds(d time.Duration) float64 { return math.Round(d.Seconds()*1e5) / 100 }
