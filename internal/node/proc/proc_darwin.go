package proc

import (
	"context"
	"encoding/binary"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// AdoptOrphans reports false: macOS hands every orphan to launchd.
func AdoptOrphans() bool { return false }

// Imprint does nothing: macOS shows no other process's limits.
func (Mark) Imprint() {}

// UnblockSignals does nothing: Go has no call for it on macOS.
func UnblockSignals() {}

const (
	tick           = time.Nanosecond
	clockWithSleep = unix.CLOCK_MONOTONIC
)

// Now returns the present time in the unit of [ID.Start].
func Now() Tick { return Tick(time.Now().UnixNano()) }

func container() string { return "" }

func ownDescendants() ([]entry, bool) { return nil, false }

var bootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // Where it is hidden, pid and start time must do.
	return id
})

// These are SSTOP and SZOMB in <sys/proc.h>.
const (
	stateStopped = 4
	stateZombie  = 5
)

func lookup(pid int) (entry, error) {
	found, err := unix.SysctlKinfoProcSlice("kern.proc.pid", pid)
	if err != nil {
		return entry{}, err
	}
	if len(found) == 0 {
		return entry{}, errGone
	}
	return describe(&found[0]), nil
}

func describe(p *unix.KinfoProc) entry {
	pid, own := int(p.Proc.P_pid), int(p.Eproc.Ucred.Uid) == os.Geteuid()
	session, _ := unix.Getsid(pid) // It is -1 for a process that has gone.
	return entry{
		id:     ID{Boot: bootID(), PID: pid, Start: p.Proc.P_starttime.Nano()},
		parent: int(p.Eproc.Ppid), session: session, suspended: p.Proc.P_stat == stateStopped,
		traits: sync.OnceValue(func() traits { return readTraits(pid, own) }),
		zombie: p.Proc.P_stat == stateZombie,
	}
}

func list() ([]entry, error) {
	procs, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]entry, len(procs))
	for i := range procs {
		table[i] = describe(&procs[i])
	}
	return table, err
}

func readTraits(pid int, own bool) traits {
	raw, _ := unix.SysctlRaw("kern.procargs2", pid) // Another user's is unreadable.
	env := envInProcargs(raw)
	return traits{env: marksIn(env), hidden: own && len(env) == 0}
}

// envInProcargs skips what comes before the environment: the count of arguments,
// the program's path with its padding, and the arguments.
func envInProcargs(raw []byte) []string {
	if len(raw) < 4 {
		return nil
	}
	_, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	words := strings.Split(strings.Trim(rest, "\x00"), "\x00")
	return words[min(int(binary.NativeEndian.Uint32(raw)), len(words)):]
}

// awaitNotice leaves Wait to poll.
func awaitNotice(context.Context, ID) {}
