package screen

import (
	"runtime"
	"strings"
	"testing"
)

func TestAScreenHoldsLittleMoreThanItsCells(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, screens := live(), make([]*Screen, 10)
	for i := range screens {
		screens[i] = newScreen()
		screens[i].Resize(DefaultCols, DefaultRows)
		screens[i].Write([]byte("\x1b[?1049h" + strings.Repeat("x", DefaultCols*DefaultRows)))
	}
	if each := (live() - before) / len(screens); each > 3<<19 {
		t.Errorf("a full screen holds %d bytes, and should fit 1.5 MiB", each)
	}
	if got := strings.Count(screens[0].Text(), "x"); got != DefaultCols*DefaultRows {
		t.Errorf("a full screen shows %d characters", got)
	}
}
