package gcpace

import "testing"

func TestSmallHeapsGetTheHeadroomAndLargeOnesAShare(t *testing.T) {
	for scanned, want := range map[uint64]int{0: 2400, 48 << 20: 400, 128 << 20: 150, 8 << 30: 150} {
		if got := percent(scanned); got != want {
			t.Errorf("a heap of %d MiB may grow by %d%%, want %d%%", scanned>>20, got, want)
		}
	}
}
