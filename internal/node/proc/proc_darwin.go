package proc

import (
	"bytes"
	"context"
	"sync"

	"golang.org/x/sys/unix"
)

// AdoptOrphans reports false: macOS hands every orphan to launchd.
func AdoptOrphans() bool { return false }

var bootID = sync.OnceValue(func() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // Where it is hidden, pid and start time must do.
	return id
})

// stateZombie is SZOMB in <sys/proc.h>.
const stateZombie = 5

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
	return entry{
		id:     ID{Boot: bootID(), PID: int(p.Proc.P_pid), Start: p.Proc.P_starttime.Nano()},
		parent: int(p.Eproc.Ppid),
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

func hasEnv(pid int, entry string) bool {
	argsAndEnv, _ := unix.SysctlRaw("kern.procargs2", pid) // Another user's is unreadable.
	return bytes.Contains(argsAndEnv, []byte("\x00"+entry+"\x00"))
}

// awaitNotice leaves Wait to poll.
func awaitNotice(context.Context, ID) {}
