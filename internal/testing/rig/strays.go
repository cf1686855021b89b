package rig

import (
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"
)

// Alive reports whether a process exists and is not a zombie.
func Alive(pid int) bool {
	status, err := (&process.Process{Pid: int32(pid)}).Status()
	return err == nil && !slices.Contains(status, process.Zombie)
}

// KillPID is kill -9 for a process that the rig's own processes started, such as an agent.
func (r *Rig) KillPID(pid int) {
	r.T.Helper()
	if _, ours := r.Survivors()[pid]; !ours {
		r.T.Fatalf("pid %d is not a living process of this test", pid)
	}
	r.must(syscall.Kill(pid, syscall.SIGKILL))
}

// Survivors returns the command line, by pid, of every living process that the
// test caused. Shims and agents outlive their parents, so they are known by the
// rig's directory: they run in it or name it, or descend from one that does.
func (r *Rig) Survivors() map[int]string {
	r.T.Helper()
	found, err := within(r.Dir)
	r.must(err)
	return found
}

// KillWithin ends the processes that run in a scratch directory, for a program that is not a test.
func KillWithin(dir string) {
	strays, _ := within(dir) // Without a process table there is nothing to go on.
	for pid := range strays {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It fails only for one that has ended.
	}
}

func within(dir string) (map[int]string, error) {
	holds := func(path string) bool { return strings.HasPrefix(path+"/", dir+"/") }
	pids, err := process.Pids()
	found, children := map[int]string{}, map[int][]int{}
	var add func(pid int)
	add = func(pid int) {
		if _, seen := found[pid]; seen || pid <= 1 || pid == os.Getpid() || !Alive(pid) {
			return
		}
		found[pid], _ = (&process.Process{Pid: int32(pid)}).Cmdline()
		for _, child := range children[pid] {
			add(child)
		}
	}
	var roots []int
	for _, pid := range pids {
		// An error means that the process has gone, or is another user's.
		p := &process.Process{Pid: pid}
		parent, _ := p.Ppid()
		children[int(parent)] = append(children[int(parent)], int(pid))
		cwd, _ := p.Cwd()
		argv, _ := p.CmdlineSlice()
		isShim := len(argv) > 2 && argv[1] == "shim" && slices.ContainsFunc(argv[2:], holds)
		if holds(cwd) || isShim {
			roots = append(roots, int(pid))
		}
	}
	for _, pid := range roots {
		add(pid)
	}
	return found, err
}

func (r *Rig) killStrays() {
	r.Eventually("the test's processes to end", func() bool {
		strays := r.Survivors()
		for pid := range strays {
			_ = syscall.Kill(pid, syscall.SIGKILL) // the next round shows whether it worked
		}
		return len(strays) == 0
	})
}
