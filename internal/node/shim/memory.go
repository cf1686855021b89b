package shim

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/cgroup"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

// The wait between two samples is the time in which a process that fills memory
// as fast as it can would reach the limit, within these bounds.
const (
	fastestGrowth = 1 << 30 // bytes a second
	shortestWait  = 100 * time.Millisecond
	longestWait   = 2 * time.Second
)

func (s *shim) maxMemoryBytes() int64 { return s.spec.Limits.MaxMemoryMB << 20 }

// sampleMemory kills the agent's family, with no grace, once it is seen to hold more than its limit.
func (s *shim) sampleMemory() {
	var meter proc.Meter
	for limit := s.maxMemoryBytes(); ; {
		_ = meter.LookBelowSelf() // Out of descriptors, say. The last picture still serves.
		began, held := time.Now(), meter.Below(os.Getpid()).MemoryBytes
		if held > limit { // That sum counts a shared page once for each process, so measure exactly before killing.
			held = meter.ExactMemoryBelow(os.Getpid())
		}
		s.usage.peakBytes.Store(max(s.usage.peakBytes.Load(), held))
		if held > limit {
			detail := fmt.Sprintf("its processes held %d MB, and its max_memory_mb is %d", proc.MB(held), s.spec.Limits.MaxMemoryMB)
			s.stops <- Stop{Limit: events.ExitOutOfMemory, Detail: detail}
			return
		}
		untilFull := time.Duration(float64(limit-held) / fastestGrowth * float64(time.Second))
		// A large family that sits near its limit must not keep a core busy with measuring.
		time.Sleep(min(max(untilFull, shortestWait, 10*time.Since(began)), longestWait))
	}
}

// confine makes the agent start in a cgroup of its own, if it has a memory limit and the node has been delegated a
// cgroup. Call `release` once the agent has started.
func (s *shim) confine(attr *syscall.SysProcAttr) (release func()) {
	if s.spec.Cgroup == "" || s.spec.Limits.MaxMemoryMB == 0 {
		return func() {}
	}
	var folder *os.File
	group, err := cgroup.New(s.spec.Cgroup, filepath.Base(s.handle.Dir), s.maxMemoryBytes())
	if err == nil {
		folder, err = os.Open(string(group))
	}
	if err != nil {
		s.record(fmt.Appendf(nil, "muster: max_memory_mb is held by sampling, as no cgroup could be made: %v\n", err))
		return func() {}
	}
	s.cgroup = group
	cgroup.StartIn(folder, attr)
	return func() { folder.Close() }
}

// leaveCgroup removes the agent's cgroup, and notes in the exit if the kernel killed the agent for its limit.
func (s *shim) leaveCgroup(exit *wire.Exit) {
	if s.cgroup == "" {
		return
	}
	if s.cgroup.RanOut() && !exit.Stopped && exit.Limit == "" {
		exit.Limit, exit.Detail = events.ExitOutOfMemory, fmt.Sprintf("its processes needed more than its max_memory_mb of %d", s.spec.Limits.MaxMemoryMB)
		s.usage.peakBytes.Store(s.maxMemoryBytes())
	}
	s.cgroup.Remove()
}
