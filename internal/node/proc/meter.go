package proc

import "time"

// Use is what some processes use.
type Use struct {
	// CPU is all the processor time so far, including that of children which have ended.
	CPU time.Duration
	// MemoryBytes is the resident memory now.
	MemoryBytes int64
}

// reading is one process's row in the table, with what it uses.
type reading struct {
	parent int
	// cpu is the process's own, and reapedCPU that of the children which it has waited for.
	cpu, reapedCPU time.Duration
	residentBytes  int64
}

// Meter measures the descendants of processes, again and again. It remembers who
// is whose child, so that a look costs a list of pids and one read for each
// process that is new or is measured. The zero value is ready. It signals nothing.
type Meter struct {
	parents  map[int]int
	children map[int][]int
}

// Look brings the meter's picture of the process table up to date.
func (m *Meter) Look() error {
	pids, err := listPIDs()
	if err != nil {
		return err
	}
	parents := make(map[int]int, len(pids))
	for _, pid := range pids {
		parents[pid] = 0
	}
	m.children = map[int][]int{}
	for _, pid := range pids {
		parent, known := m.parents[pid]
		if _, listed := parents[parent]; !known || parent != 0 && !listed { // An orphan has a new parent.
			r, ok := read(pid)
			if !ok {
				delete(parents, pid)
				continue
			}
			parent = r.parent
		}
		parents[pid], m.children[parent] = parent, append(m.children[parent], pid)
	}
	m.parents = parents
	return nil
}

// LookBelowSelf is Look for a caller that measures only its own descendants. Where the
// kernel lists a process's children, its cost does not grow with the rest of the machine.
func (m *Meter) LookBelowSelf() error {
	table, ok := ownDescendants()
	if !ok {
		return m.Look()
	}
	m.children = map[int][]int{}
	for _, e := range table {
		m.children[e.parent] = append(m.children[e.parent], e.id.PID)
	}
	return nil
}

// descendants lists those of a process at the last look, parents first.
func (m *Meter) descendants(root int) []int {
	found := append([]int(nil), m.children[root]...)
	for i := 0; i < len(found); i++ {
		if found[i] != root { // Reused pids could close a circle.
			found = append(found, m.children[found[i]]...)
		}
	}
	return found
}

// Below returns what the descendants of a process use, without the process itself.
// Memory that they share is counted once for each of them.
func (m *Meter) Below(root int) (use Use) {
	if r, ok := read(root); ok {
		use.CPU = r.reapedCPU
	}
	for _, pid := range m.descendants(root) {
		if r, ok := read(pid); ok {
			use.CPU += r.cpu + r.reapedCPU
			use.MemoryBytes += r.residentBytes
		}
	}
	return use
}

// ExactMemoryBelow is the memory that Below gives, with each shared page divided
// among those that share it. The kernel walks every page for this, so it is slow.
func (m *Meter) ExactMemoryBelow(root int) (bytes int64) {
	for _, pid := range m.descendants(root) {
		if share, ok := proportionalBytes(pid); ok {
			bytes += share
		} else if r, ok := read(pid); ok {
			bytes += r.residentBytes
		}
	}
	return bytes
}

// MB converts bytes to mebibytes, rounding up.
func MB(bytes int64) int64 { return (bytes + 1<<20 - 1) >> 20 }
