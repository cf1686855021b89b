package proc

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
)

// Mark is an environment entry, NAME=VALUE, that only one family has. NAME starts
// with MUSTER_, and VALUE cannot be guessed. Anything else matches no process.
type Mark string

const (
	markPrefix = "MUSTER_"
	// leastMarkBytes is the length of 128 random bits as text.
	leastMarkBytes = 26
)

func (m Mark) valid() bool {
	name, value, _ := strings.Cut(string(m), "=")
	return strings.HasPrefix(name, markPrefix) && len(value) >= leastMarkBytes
}

// number is the mark as a resource limit: 61 bits of its hash, far above any limit that a person would set.
func (m Mark) number() uint64 {
	sum := sha256.Sum256([]byte(m))
	return 1<<61 | binary.BigEndian.Uint64(sum[:])>>3
}

// traits are what a process has inherited, as far as that can hold a mark.
type traits struct {
	// env has the entries that start with markPrefix.
	env []string
	// number is the limit that Imprint sets.
	number uint64
	// hidden is true if the process belongs to the caller's user, and yet the system does not show its
	// environment.
	hidden bool
}

func marksIn(env []string) (marks []string) {
	for _, entry := range env {
		if strings.HasPrefix(entry, markPrefix) {
			marks = append(marks, strings.Clone(entry))
		}
	}
	return marks
}

func (m Mark) isOn(e entry) bool {
	if !m.valid() {
		return false
	}
	t := e.traits()
	return slices.Contains(t.env, string(m)) || t.number>>61 == 1 && t.number == m.number()
}

// Leader returns the oldest living process that has the mark and leads a session, or the zero ID.
func (m Mark) Leader() (oldest ID, err error) {
	table, err := look()
	for _, e := range table {
		if !e.zombie && e.session == e.id.PID && (oldest.PID == 0 || e.id.Start < oldest.Start) && m.isOn(e) {
			oldest = e.id
		}
	}
	return oldest, err
}
