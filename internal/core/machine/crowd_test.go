package machine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/events"
)

// Each case drops the links of 150 nodes, and links some again in each second.
func TestACrowdOfNodesHasTimeToReturnWhileItKeepsArriving(t *testing.T) {
	const nodes = 150
	for name, c := range map[string]struct {
		returning    func(second int) (from, to int)
		wantOffline  int
		wantAtSecond int
	}{
		"all return slowly": {func(s int) (int, int) { return min(10*s, nodes), min(10*s+10, nodes) }, 0, 0},
		"none returns":      {func(int) (int, int) { return 0, 0 }, nodes, 5},
		"ten stay away":     {func(s int) (int, int) { return min(10*s, 140), min(10*s+10, 140) }, 10, 13 + 5},
		"one keeps coming":  {func(int) (int, int) { return 0, 1 }, nodes - 1, 45},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t)
			for _, verb := range []string{"node", "unlink"} {
				for i := range nodes {
					s.do(fmt.Sprint(verb, " n", i))
				}
			}
			dropped := s.now.Wall
			for second := range 50 {
				for i, to := c.returning(second); i < to; i++ {
					s.do(fmt.Sprint("link n", i))
				}
				s.do("advance 1s")
			}
			offline := slices.DeleteFunc(slices.Clone(s.log), func(e events.Event) bool { return e.Type() != events.TypeNodeOffline })
			if len(offline) != c.wantOffline {
				t.Fatalf("%d nodes went offline, want %d", len(offline), c.wantOffline)
			}
			for _, e := range offline {
				if after := e.Time.Sub(dropped); after != time.Duration(c.wantAtSecond)*time.Second {
					t.Fatalf("a node went offline after %s, want %d s", after, c.wantAtSecond)
				}
			}
		})
	}
}
