package proc

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// AdoptOrphans makes the caller the parent of every descendant whose own parent
// dies, and reports whether the system can do that.
func AdoptOrphans() bool { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == nil }

// Imprint puts the mark on the caller and its descendants in a form that outlasts a
// cleared environment: the soft limit on file locks, which Linux has ignored since 2.4.25.
// Under a hard limit it does nothing, and the environment and the session must do.
func (m Mark) Imprint() {
	var limit unix.Rlimit
	if m.valid() && unix.Getrlimit(unix.RLIMIT_LOCKS, &limit) == nil {
		limit.Cur = m.number()
		_ = unix.Setrlimit(unix.RLIMIT_LOCKS, &limit)
	}
}

// UnblockSignals clears the signal mask of the calling thread, which its children inherit.
func UnblockSignals() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) }

const (
	// tick is USER_HZ, the unit in which /proc gives a process's start, on the clock that counts sleep.
	tick           = 10 * time.Millisecond
	clockWithSleep = unix.CLOCK_BOOTTIME
)

// Now returns the present time in the unit of [ID.Start].
func Now() Tick { return Tick(Uptime() / tick) }

// container identifies the caller's pid namespace. Namespaces' numbers are reused, so the start time of its init
// is added.
func container() string {
	namespace, _ := os.Readlink("/proc/self/ns/pid")
	first, _ := lookup(1)
	return fmt.Sprint(namespace, first.id.Start)
}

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
		parent: stat.PPID, session: stat.Session, suspended: stat.State == "T",
		traits: sync.OnceValue(func() traits { return readTraits(p) }),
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

func readTraits(p procfs.Proc) traits {
	env, _ := p.Environ()   // Another user's is unreadable.
	limits, _ := p.Limits() // Any user's limits are readable, until the process has gone.
	return traits{env: marksIn(env), number: limits.FileLocks}
}

// ownDescendants reads the caller and those below it, and nothing of the rest of the
// machine. It can miss one that moves meanwhile. Not every kernel lists children.
func ownDescendants() (table []entry, ok bool) {
	for pids := []int{os.Getpid()}; len(pids) > 0; pids = pids[1:] {
		e, err := lookup(pids[0])
		if err != nil {
			continue
		}
		table = append(table, e)
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", e.id.PID))
		for _, list := range lists {
			children, err := os.ReadFile(list)
			ok = ok || err == nil
			for child := range strings.FieldsSeq(string(children)) {
				if pid, err := strconv.Atoi(child); err == nil {
					pids = append(pids, pid)
				}
			}
		}
	}
	return table, ok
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
