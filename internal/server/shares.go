package server

import (
	"runtime"
	"syscall"
	"time"

	"github.com/muster/muster/internal/server/quota"
)

// newShares divides the cores that Go may use, which under a cgroup's limit are fewer than the machine has.
func newShares() *quota.Shares { return quota.NewShares(runtime.GOMAXPROCS(0), processorTime) }

// processorTime is how much of it this process has used, in its own code and in the kernel.
func processorTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
