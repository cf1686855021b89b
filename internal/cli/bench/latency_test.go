package bench

import (
	"testing"
	"time"
)

func TestPercentilesAreByNearestRank(t *testing.T) {
	for count, want := range map[int]Latency{0: {}, 1: {1, 1, 1}, 3: {2, 3, 3}, 200: {100, 198, 200}} {
		var took []time.Duration
		for ms := count; ms > 0; ms-- {
			took = append(took, time.Duration(ms)*time.Millisecond)
		}
		if got := Summarise(took); got != want {
			t.Errorf("1 to %d ms give %+v, want %+v", count, got, want)
		}
	}
}
