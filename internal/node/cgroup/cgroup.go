// Package cgroup has the kernel hold an agent's memory limit, on Linux with cgroup v2.
//
// It touches only a cgroup that was plainly delegated to the node: one that is
// marked as delegated, as systemd's Delegate= does, and in which the daemon was
// placed in a subgroup called "muster", as DelegateSubgroup=muster does. It moves
// no process and changes nothing above that cgroup.
package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	mountPoint     = "/sys/fs/cgroup"
	daemonSubgroup = "muster"
	agentPrefix    = "agent-"
)

// Delegated returns the folder of the cgroup that was delegated to this process, or "" if none was.
func Delegated() string {
	membership, _ := os.ReadFile("/proc/self/cgroup") // Only Linux has it.
	return delegated(mountPoint, string(membership))
}

func delegated(mount, membership string) string {
	for line := range strings.Lines(membership) {
		own, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if !unified || filepath.Base(own) != daemonSubgroup {
			continue
		}
		dir, mark := filepath.Join(mount, filepath.Dir(own)), make([]byte, 1)
		if _, err := unix.Getxattr(dir, "user.delegate", mark); err == nil && mark[0] == '1' {
			return dir
		}
	}
	return ""
}

// Prepare turns the memory controller on below a delegated cgroup, and removes the groups that killed shims left.
func Prepare(dir string) error {
	left, _ := filepath.Glob(filepath.Join(dir, agentPrefix+"*"))
	for _, group := range left {
		_ = os.Remove(group) // The kernel refuses while it has a process.
	}
	return Group(dir).set("cgroup.subtree_control", "+memory")
}

// Group is the folder of one agent's cgroup.
type Group string

// New makes a group whose processes are all killed when together they need more than maxBytes.
func New(dir, name string, maxBytes int64) (Group, error) {
	g := Group(filepath.Join(dir, agentPrefix+name))
	if err := os.Mkdir(string(g), 0o755); err != nil {
		return "", err
	}
	// With swap, a runaway would fill that before it was stopped. A kernel without swap has no such file.
	noSwap := g.set("memory.swap.max", "0")
	if errors.Is(noSwap, os.ErrNotExist) {
		noSwap = nil
	}
	if err := errors.Join(noSwap, g.set("memory.max", strconv.FormatInt(maxBytes, 10)), g.set("memory.oom.group", "1")); err != nil {
		g.Remove()
		return "", err
	}
	return g, nil
}

func (g Group) set(file, value string) error {
	f, err := os.OpenFile(filepath.Join(string(g), file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

// RanOut reports whether the kernel has killed in the group for passing its own limit, and not for the machine's lack of memory.
func (g Group) RanOut() bool {
	counts, _ := os.ReadFile(filepath.Join(string(g), "memory.events")) // Without it, the exit is a crash by SIGKILL.
	happened := map[string]bool{}
	for line := range strings.Lines(string(counts)) {
		event, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		happened[event] = count != "0"
	}
	return happened["oom"] && happened["oom_kill"]
}

// Remove removes the group, unless a process is left in it.
func (g Group) Remove() { _ = os.Remove(string(g)) }
