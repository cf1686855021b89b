package proc

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AdoptOrphans makes the caller the parent of every descendant whose own parent
// dies, and reports whether the system can do that.
func AdoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Where it is hidden, pid and start time must do.
	return strings.TrimSpace(string(id))
})

func lookup(pid int) (entry, error) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return entry{}, classify(err)
	}
	return describe(p)
}

func describe(p procfs.Proc) (entry, error) {
	stat, err := p.Stat()
	if err != nil {
		return entry{}, classify(err)
	}
	return entry{
		id:     ID{Boot: bootID(), PID: p.PID, Start: int64(stat.Starttime)},
		parent: stat.PPID,
		// A process whose first thread has ended shows as a zombie while its other threads run.
		zombie: (stat.State == "Z" || stat.State == "X") && stat.NumThreads <= 1,
	}, nil
}

func classify(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return errGone
	}
	return err
}

func list() ([]entry, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	table := make([]entry, 0, len(procs))
	for _, p := range procs {
		switch e, err := describe(p); {
		case err == nil:
			table = append(table, e)
		case !errors.Is(err, errGone) && !errors.Is(err, fs.ErrPermission):
			return nil, err
		}
	}
	return table, nil
}

func hasEnv(pid int, entry string) bool {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	env, _ := p.Environ() // Another user's is unreadable.
	return slices.Contains(env, entry)
}

// awaitNotice sleeps on a pidfd, which becomes readable at exit. Before Linux 5.10 it returns at once.
func awaitNotice(ctx context.Context, id ID) {
	fd, err := unix.PidfdOpen(id.PID, unix.PIDFD_NONBLOCK)
	if err != nil {
		return
	}
	f := os.NewFile(uintptr(fd), "pidfd")
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.SetReadDeadline(time.Now()) })()
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Read(func(uintptr) bool { return !id.Alive() })
	}
}
