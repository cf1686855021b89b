package shim

import (
	"sync/atomic"
	"syscall"
	"time"

	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

// usage counts what the agent's processes use. The shim waits for every one of
// them, or for its parent, so the kernel does the adding up.
type usage struct {
	// before is what the shim's children, such as git and the worktree's setup, had already used when the agent
	// started.
	before syscall.Rusage
	// peakBytes is the most memory that the whole family was seen to hold.
	peakBytes atomic.Int64
}

func (u *usage) begin() { u.before = rusage(syscall.RUSAGE_CHILDREN) }

func rusage(who int) (r syscall.Rusage) {
	_ = syscall.Getrusage(who, &r) // It fails only for an unknown who.
	return r
}

func cpuTime(r syscall.Rusage) time.Duration { return time.Duration(r.Utime.Nano() + r.Stime.Nano()) }

// account adds the agent's result and usage to its exit, once its processes have ended.
func (s *shim) account(exit *wire.Exit) {
	s.leaveCgroup(exit)
	lastTurn, told := s.tracker.Totals()
	if exit.Usage = told; !s.handle.ReadResult(exit) {
		exit.Result, exit.ResultCut = lastTurn.Result, lastTurn.ResultCut
	}

	after, peak := rusage(syscall.RUSAGE_CHILDREN), s.usage.peakBytes.Load()
	// The kernel keeps the peak of the largest single process. A child starts out
	// with the shim's own figure, so one that is no higher says nothing of the agent.
	if after.Maxrss > max(s.usage.before.Maxrss, rusage(syscall.RUSAGE_SELF).Maxrss) {
		peak = max(peak, after.Maxrss*proc.MaxRSSUnit)
	}
	exit.Usage.CPUMs, exit.Usage.PeakMemoryMB = (cpuTime(after) - cpuTime(s.usage.before)).Milliseconds(), proc.MB(peak)
}
