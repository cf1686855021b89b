package proc

import (
	"time"

	"github.com/prometheus/procfs"
)

// MaxRSSUnit is the number of bytes in a unit of getrusage's ru_maxrss.
const MaxRSSUnit = 1 << 10

func listPIDs() ([]int, error) {
	procs, err := procfs.AllProcs()
	pids := make([]int, len(procs))
	for i, p := range procs {
		pids[i] = p.PID
	}
	return pids, err
}

func read(pid int) (reading, bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return reading{}, false
	}
	stat, err := p.Stat()
	return reading{
		parent: stat.PPID, residentBytes: int64(stat.ResidentMemory()),
		cpu: time.Duration(stat.UTime+stat.STime) * tick, reapedCPU: time.Duration(stat.CUTime+stat.CSTime) * tick,
	}, err == nil
}

func proportionalBytes(pid int) (int64, bool) {
	p, err := procfs.NewProc(pid)
	if err != nil {
		return 0, false
	}
	memory, err := p.ProcSMapsRollup()
	return int64(memory.Pss), err == nil
}
