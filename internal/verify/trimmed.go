package verify

import (
	"fmt"

	"github.com/muster/muster/events"
)

// NewTrimmed returns a Checker for a log that starts at a later sequence than 1.
//
// Most promises are about a history, and such a log starts in the middle of
// many. So it is checked only for what its events show by themselves.
func NewTrimmed(first uint64) *Checker {
	c := New(0)
	c.trimmed, c.event.Sequence = true, first-1
	c.report.Unchecked = []string{
		fmt.Sprintf("events 1 to %d, which were trimmed", first-1),
		fmt.Sprintf("every promise but %s, %s, %s, %s, and that nothing ends or exits twice: the others need the whole log", Contiguous, WholeCommits, UniqueIDs, OneWorkspace),
	}
	return c
}

func (c *Checker) checkRepeats() {
	once := func(check Check, kind, id string) {
		if c.claimed(kind, id) {
			c.violation(check, "it is the second %s of %s", kind, id)
		}
		c.ids[c.digest(kind, id)] = struct{}{}
	}
	switch refs := c.event.Refs(); c.event.Data.(type) {
	case *events.InvocationCompleted, *events.InvocationFailed:
		once(EndsOnce, "end", refs.InvocationID)
	case *events.AgentExited:
		once(ExitsOnce, "exit", refs.AgentID)
	}
}
