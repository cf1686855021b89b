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

// awaitIdle returns once the agent has gone for this long with no output, no work and no question.
func (s *shim) awaitIdle(limit time.Duration) {
	// A look is late by at most a twentieth of the limit, or a second.
	every := min(max(limit/20, 10*time.Millisecond), time.Second)
	var written int64
	for since := time.Now(); time.Since(since) < limit; {
		time.Sleep(every)
		s.mu.Lock()
		if now := s.log.Written(); now != written {
			written, since = now, time.Now()
		}
		s.mu.Unlock()
	}
}
