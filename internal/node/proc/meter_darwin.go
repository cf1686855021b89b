package proc

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// MaxRSSUnit is the number of bytes in a unit of getrusage's ru_maxrss.
const MaxRSSUnit = 1

func listPIDs() ([]int, error) {
	table, err := list()
	pids := make([]int, len(table))
	for i, e := range table {
		pids[i] = e.id.PID
	}
	return pids, err
}

func read(pid int) (reading, bool) {
	e, err := lookup(pid)
	if err != nil {
		return reading{}, false
	}
	r, p := reading{parent: e.parent}, process.Process{Pid: int32(pid)}
	// Another user's process cannot be asked, and is none of an agent's.
	if times, err := p.Times(); err == nil {
		r.cpu = time.Duration((times.User + times.System) * float64(time.Second))
	}
	if memory, err := p.MemoryInfo(); err == nil {
		r.residentBytes = int64(memory.RSS)
	}
	return r, true
}

// proportionalBytes reports false: macOS does not divide shared pages.
func proportionalBytes(int) (int64, bool) { return 0, false }
