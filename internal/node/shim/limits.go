package shim

import (
	"fmt"
	"time"

	"github.com/muster/muster/events"
)

// holdLimits stops the agent when it passes one of its limits. The watchers end with the shim.
func (s *shim) holdLimits() {
	limits := s.spec.Limits
	s.mu.Lock()
	s.state.Limited = limits != events.Limits{} // It is recorded with the agent's start.
	s.mu.Unlock()
	if run := time.Duration(limits.MaxRunMs) * time.Millisecond; run > 0 {
		time.AfterFunc(run, func() { s.timeOut("it ran for %s, which is its max_run_ms", run) })
	}
	if idle := time.Duration(limits.MaxIdleMs) * time.Millisecond; idle > 0 {
		go func() {
			s.awaitIdle(idle)
			s.timeOut("it was idle for %s, which is its max_idle_ms", idle)
		}()
	}
	if limits.MaxMemoryMB > 0 && s.cgroup == "" {
		go s.sampleMemory()
	}
}

// timeOut gives the agent the usual grace, in which it can still write its result.
func (s *shim) timeOut(format string, limit time.Duration) {
	s.stops <- Stop{GraceMs: DefaultGraceMs, Limit: events.ExitTimedOut, Detail: fmt.Sprintf(format, limit)}
}

// awaitIdle returns once the agent has gone for `limit` with no output and no change of activity. Time spent
// waiting at a question never counts, because closing the question is such a change.
func (s *shim) awaitIdle(limit time.Duration) {
	for left := limit; left > 0; {
		time.Sleep(left)
		since, asking := s.tracker.QuietSince()
		if left = limit - time.Since(since); asking {
			left = max(limit, time.Second)
		}
	}
}
