// Package proc identifies processes and stops families of them.
//
// A signal goes to one process at a time, after its identity has been checked.
// Nothing here signals a process group, init or the caller itself.
package proc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ID names one process for ever. A pid alone does not: it is reused, and starts over at each boot.
type ID struct {
	Boot string `json:"boot"`
	PID  int    `json:"pid"`
	// Start is in the kernel's own unit. Setting the clock does not change it.
	Start int64 `json:"start"`
}

// Tick is a time in the unit of ID.Start.
type Tick int64

// Uptime is a monotonic clock that runs on while the machine sleeps, which Go's does not.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(clockWithSleep, &now) // It fails only for a clock that the system lacks.
	return time.Duration(now.Nano())
}

// errGone says that no process has the pid.
var errGone = errors.New("no such process")

// Identify returns the identity of the process that has this pid now.
func Identify(pid int) (ID, error) {
	e, err := lookup(pid)
	return e.id, err
}

// Alive reports whether the process runs. If the kernel cannot be asked, the
// answer is yes, because absence needs proof.
func (id ID) Alive() bool {
	if id.PID <= 0 {
		return false
	}
	e, err := lookup(id.PID)
	if err != nil {
		return !errors.Is(err, errGone)
	}
	return e.id == id && !e.zombie
}

// Suspended reports whether a signal such as SIGSTOP has stopped the process.
func (id ID) Suspended() bool {
	e, err := lookup(id.PID)
	return err == nil && e.id == id && e.suspended
}

// OfThisBoot returns a partial ID for a pid of this boot. It has no start time, so it matches no process.
func OfThisBoot(pid int) ID { return ID{Boot: bootID(), PID: pid} }

// ThisBoot reports whether the process was started since the machine last booted.
func (id ID) ThisBoot() bool { return id.Boot == bootID() }

// signallable refuses the pids that kill(2) reads as a group or as everyone, init, and the caller.
func signallable(pid int) bool { return pid > 1 && pid != os.Getpid() }

// Signal sends sig to the process, unless it has ended.
func (id ID) Signal(sig syscall.Signal) error {
	if !signallable(id.PID) {
		return fmt.Errorf("refusing to signal pid %d", id.PID)
	}
	// On Linux the handle pins the process, so the pid cannot change hands after the check.
	p, err := os.FindProcess(id.PID)
	if err != nil {
		return err
	}
	defer p.Release() //nolint:errcheck // It only closes the handle.
	e, err := lookup(id.PID)
	if err != nil {
		return err
	}
	if e.id != id {
		return errGone
	}
	return p.Signal(sig)
}

// pollEvery is the pace of Wait where the kernel gives no notice of an exit.
const pollEvery = 25 * time.Millisecond

// Wait blocks until the process has ended or ctx is done, and reports whether it has ended.
func (id ID) Wait(ctx context.Context) bool {
	awaitNotice(ctx, id)
	for id.Alive() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(pollEvery):
		}
	}
	return true
}
