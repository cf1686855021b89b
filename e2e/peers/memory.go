package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
)

var (
	parentLine = regexp.MustCompile(`(?m)^PPid:\s+(\d+)$`)
	pssLine    = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB$`)
)

// procNumber reads a number from one of a process's files in /proc. It returns 0 if the process has ended.
func procNumber(pid int, file string, line *regexp.Regexp) (number int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if match := line.FindSubmatch(text); match != nil {
		number, _ = strconv.Atoi(string(match[1])) // The pattern admits only digits.
	}
	return number
}

// withDescendants returns some processes and all below them, parents first.
func withDescendants(pids []int) []int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // compareProcesses has checked that it is there.
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := procNumber(pid, "status", parentLine)
			children[parent] = append(children[parent], pid)
		}
	}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, children[pids[i]]...)
		delete(children, pids[i])
	}
	return pids
}

// overheadMiB is the proportional memory (PSS) of some processes, leaving out the agents themselves.
func overheadMiB(pids []int) float64 {
	kib := 0
	for _, pid := range pids {
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "sleep\n" {
			kib += procNumber(pid, "smaps_rollup", pssLine)
		}
	}
	return float64(kib) / 1024
}
