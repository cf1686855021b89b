package quota

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, which moves only when every goroutine waits.

// requestCost is the processor time of one request, so one core serves 2,000 in a second.
const requestCost = 500 * time.Microsecond

// machine is a server of two cores that counts what its requests would cost. It never slows down, so whatever
// holds a caller back is the Shares.
type machine struct {
	*Shares
	t       *testing.T
	used    atomic.Int64
	running sync.WaitGroup
}

func onMachine(t *testing.T, test func(*machine)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		m := &machine{t: t}
		m.Shares = NewShares(2, func() time.Duration { return time.Duration(m.used.Load()) })
		t.Cleanup(m.running.Wait)
		test(m)
	})
}

// traffic is some callers of one workspace.
type traffic struct {
	served, delayed atomic.Int64
	stop            context.CancelFunc
}

// send starts callers that each send a request, pause, and repeat. They start evenly spread over one pause.
func (m *machine) send(workspace string, callers int, pause time.Duration, bytes int) *traffic {
	ctx, stop := context.WithCancel(m.t.Context())
	tr := &traffic{stop: stop}
	for i := range callers {
		m.running.Go(func() {
			for time.Sleep(pause * time.Duration(i) / time.Duration(callers)); ctx.Err() == nil; time.Sleep(pause) {
				if asked := time.Now(); m.Await(ctx, workspace, false) {
					m.Charge(workspace, bytes)
					m.used.Add(int64(requestCost) * int64(1+bytes/turnBytes))
					tr.served.Add(1)
					if time.Since(asked) > 0 {
						tr.delayed.Add(1)
					}
				}
			}
		})
	}
	return tr
}

// flood offers 5,000 requests a second, which would take two and a half cores.
func (m *machine) flood(workspace string) *traffic {
	return m.send(workspace, 100, 20*time.Millisecond, 0)
}

// steady has the workspace "b" offer 50 requests a second.
func (m *machine) steady() *traffic {
	return m.send("b", 1, 20*time.Millisecond, 0)
}

// expectRate lets a second pass, and checks how many requests were served in it.
func (m *machine) expectRate(tr *traffic, least, most int64) {
	m.t.Helper()
	before := tr.served.Load()
	time.Sleep(time.Second)
	if got := tr.served.Load() - before; got < least || got > most {
		m.t.Errorf("%d requests were served in a second, want %d to %d", got, least, most)
	}
}

func (m *machine) expectNoDelay(tr *traffic) {
	m.t.Helper()
	if tr.served.Load() == 0 || tr.delayed.Load() > 0 {
		m.t.Errorf("%d of %d requests were delayed", tr.delayed.Load(), tr.served.Load())
	}
}

func TestALoneWorkspaceNeverWaits(t *testing.T) {
	onMachine(t, func(m *machine) {
		flood := m.flood("a")
		time.Sleep(time.Second)
		m.expectNoDelay(flood)
	})
}

func TestNobodyWaitsOnAQuietServer(t *testing.T) {
	onMachine(t, func(m *machine) {
		busy, light := m.send("a", 16, 20*time.Millisecond, 0), m.steady()
		time.Sleep(2 * time.Second)
		m.expectNoDelay(busy)
		m.expectNoDelay(light)
	})
}

func TestAFloodLeavesRoomForALightWorkspaceUntilItGoes(t *testing.T) {
	onMachine(t, func(m *machine) {
		flood, light := m.flood("a"), m.steady()
		time.Sleep(500 * time.Millisecond)
		m.expectRate(flood, 900, 1000) // half a core, less the light one's 50
		m.expectNoDelay(light)

		light.stop()
		time.Sleep(2 * time.Second)
		m.expectRate(flood, 950, 1050) // a pause does not end its protection
		time.Sleep(mostActive - 2*time.Second)
		m.expectRate(flood, 4900, 5100)
	})
}

func TestHeavyWorkspacesGetEqualSharesOfMostOfTheMachine(t *testing.T) {
	onMachine(t, func(m *machine) {
		few, many := m.flood("a"), m.send("b", 400, 20*time.Millisecond, 0)
		time.Sleep(time.Second)
		m.expectRate(few, 1600, 1700) // half of 1.65 cores
		m.expectRate(many, 1600, 1700)

		many.stop()
		time.Sleep(500 * time.Millisecond)
		m.expectRate(few, 4900, 5100)
	})
}

func TestAFloodThatHasEndedDoesNotHoldBackTheNext(t *testing.T) {
	onMachine(t, func(m *machine) {
		first := m.flood("a")
		time.Sleep(time.Second)
		first.stop()
		time.Sleep(time.Second)
		next := m.flood("b")
		time.Sleep(time.Second)
		m.expectNoDelay(next)
	})
}

func TestAWorkspaceThatSeldomCallsCostsAFloodLittle(t *testing.T) {
	onMachine(t, func(m *machine) {
		flood, poller := m.flood("a"), m.send("b", 1, time.Second, 0)
		time.Sleep(time.Second)
		m.expectRate(flood, 4250, 5100)
		m.expectNoDelay(poller)
	})
}

func TestLargeRequestsTakeMoreTurns(t *testing.T) {
	onMachine(t, func(m *machine) {
		large, light := m.send("a", 10, 20*time.Millisecond, 19*turnBytes), m.steady()
		time.Sleep(time.Second)
		m.expectRate(large, 40, 55) // each costs as much as 20 small ones
		m.expectNoDelay(light)
	})
}

func TestOtherWorkDoesNotStopRequests(t *testing.T) {
	onMachine(t, func(m *machine) {
		started := time.Now()
		m.Shares.used = func() time.Duration { return 2 * time.Since(started) }
		flood, light := m.flood("a"), m.steady()
		time.Sleep(time.Second)
		m.expectRate(flood, 195, 205)
		m.expectNoDelay(light)
	})
}

func TestUrgentRequestsPassAQueueThatOthersGiveUpOn(t *testing.T) {
	onMachine(t, func(m *machine) {
		m.send("a", 8000, time.Second, 0)
		m.steady()
		time.Sleep(2 * time.Second)

		asked := time.Now()
		if !m.Await(m.t.Context(), "a", true) || time.Since(asked) > 5*time.Millisecond {
			m.t.Errorf("an urgent request took %s", time.Since(asked))
		}
		var refused atomic.Int64
		var burst sync.WaitGroup
		asked = time.Now()
		for range 100 {
			burst.Go(func() {
				if !m.Await(m.t.Context(), "a", false) {
					refused.Add(1)
				}
			})
		}
		if burst.Wait(); refused.Load() == 0 || time.Since(asked) != TurnPatience {
			m.t.Errorf("behind 7 s of requests, %d more were refused after %s", refused.Load(), time.Since(asked))
		}
	})
}
