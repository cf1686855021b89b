package quota

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster/muster/fault"
)

func TestNoKindOfConnectionTakesAll(t *testing.T) {
	fill := func(c *Connections, workspace string, kind Kind, want int, limit string) (release func()) {
		t.Helper()
		for taken := 0; ; taken++ {
			switch next, err := c.Take(workspace, kind); {
			case err == nil:
				release = next
			case taken != want || !errors.Is(err, fault.WorkspaceBusy) || !strings.Contains(err.Error(), limit):
				t.Fatalf("after %d %s: %v, want %d and %q", taken, kinds[kind], err, want, limit)
			default:
				return release
			}
		}
	}
	fill(&Connections{OfAKind: 2, InAll: 30}, "a", Wait, 2, "--workspace-connections")
	c := &Connections{OfAKind: 100, InAll: 30}
	fill(c, "a", Wait, 10, "open files")
	release := fill(c, "a", Link, 17, "open files")
	fill(c, "a", Request, 3, "open files")
	release()
	fill(c, "a", Request, 1, "open files")
	fill(c, "b", Request, 10, "open files")
	fill(c, "b", Link, 20, "open files")
}

func TestAPaceSpreadsASecondsWorthAndRefusesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace, began := NewPace(10, 1), time.Now()
		turns := make(chan time.Duration, 100)
		var callers sync.WaitGroup
		for range cap(turns) {
			callers.Go(func() {
				if pace.Await(t.Context(), "a") {
					turns <- time.Since(began)
				} else if waited := time.Since(began); waited > 0 && waited < patience {
					t.Errorf("a refusal took %s", waited)
				}
			})
		}
		synctest.Wait()
		if pace.Allow("a") || !pace.Allow("b") {
			t.Error("workspaces share their turns")
		}
		callers.Wait()
		for i := range 10 {
			if at := <-turns; at.Round(time.Millisecond) != time.Duration(i)*100*time.Millisecond {
				t.Errorf("turn %d came after %s", i, at)
			}
		}
		if len(turns) > 1 { // the turn at a whole second may go either way
			t.Errorf("%d more had a turn", len(turns))
		}
	})
}
