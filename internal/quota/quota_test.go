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

func TestConnectionsAreBoundedByKindAndInAll(t *testing.T) {
	c := &Connections{OfAKind: 2, InAll: 3}
	take := func(workspace string, kind Kind, refusal string) (release func()) {
		t.Helper()
		release, err := c.Take(workspace, kind)
		if refusal == "" && err != nil || refusal != "" && (!errors.Is(err, fault.WorkspaceBusy) || !strings.Contains(err.Error(), refusal)) {
			t.Fatalf("%s in %s: %v, want %q", kinds[kind], workspace, err, refusal)
		}
		return release
	}
	take("a", Link, "")
	release := take("a", Link, "")
	take("a", Link, "--workspace-connections")
	take("a", Wait, "")
	take("a", Request, "open files")
	take("b", Request, "")
	release()
	take("a", Request, "")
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
