// Package blame decides whether agents die young because of their node, or because of what was asked.
//
// One early death proves nothing, since a caller's bad arguments kill an agent on any
// node. So a first death only makes the node's harness a suspect, and a second convicts
// it only if the input cannot be the cause:
//
//   - the same input died twice there, and has lived on another node;
//   - the same caller's different inputs died there, and one has lived elsewhere since;
//   - different callers' different inputs died there; or
//   - the node itself says that the fault is its own.
//
// Until then, a spawn whose death there would prove nothing is sent elsewhere, which
// supplies the missing evidence. Other callers' spawns are placed as if nothing had happened.
//
// A conviction is an event. All that a [Book] holds may be lost at any time, which only delays one.
package blame

import (
	"iter"
	"slices"
	"time"
)

const (
	// TrialEvery is how long a suspect or convicted harness is spared spawns.
	TrialEvery = 50 * time.Second
	// forgetAfter is how far apart two deaths may be and still count as repeated.
	forgetAfter = 15 * time.Minute
	// maxSuspects bounds the suspects of one harness, and with it the work of each placement.
	maxSuspects = 64
)

// Spawn holds the facts about a spawn that blame depends on.
type Spawn struct {
	// Harness is the capability that it needs, and Likeness a hash of all that its process is given.
	Harness, CallerID, Likeness string
}

type suspect struct {
	nodeID string
	// last is the latest spawn that died on the node, and diedAt is when. repeated is true if the death before it
	// had the same input.
	last     Spawn
	diedAt   time.Duration
	repeated bool
	// These are true once a spawn with the same caller, or the same input, has since lived on another node.
	callerLived, inputLived bool
}

// proves reports whether a spawn's death would now be the node's fault.
func (s *suspect) proves(next Spawn) bool {
	switch {
	case next.Likeness == s.last.Likeness:
		return s.inputLived
	case next.CallerID == s.last.CallerID:
		return s.callerLived
	}
	return true
}

type trial struct {
	nodeID string
	due    time.Duration
}

// Book has one workspace's evidence, by harness. Its zero value is empty.
type Book struct {
	suspects map[string][]*suspect
	// trials has the convicted nodes, in the order in which their trials are due.
	trials map[string][]trial
}

func (b *Book) suspect(nodeID, harness string) *suspect {
	if i := slices.IndexFunc(b.suspects[harness], func(s *suspect) bool { return s.nodeID == nodeID }); i >= 0 {
		return b.suspects[harness][i]
	}
	return nil
}

// Empty reports whether there is nothing against any node's harness of this name.
func (b *Book) Empty(harness string) bool {
	return len(b.suspects[harness]) == 0 && len(b.trials[harness]) == 0
}

// Died notes that a spawn failed on a node, and reports whether that convicts the node's harness.
func (b *Book) Died(nodeID string, spawn Spawn, nodeFault bool, now time.Duration) (convicts bool) {
	earlier := b.suspect(nodeID, spawn.Harness)
	if earlier != nil && now-earlier.diedAt > forgetAfter {
		earlier = nil
	}
	if earlier != nil && (nodeFault || earlier.proves(spawn)) {
		return true
	}
	b.Clear(nodeID, spawn.Harness)
	if b.suspects == nil {
		b.suspects = map[string][]*suspect{}
	}
	others := b.suspects[spawn.Harness]
	b.suspects[spawn.Harness] = append(others[max(0, len(others)+1-maxSuspects):],
		&suspect{nodeID: nodeID, last: spawn, diedAt: now, repeated: earlier != nil && earlier.last.Likeness == spawn.Likeness})
	return false
}

// Lived notes that a spawn's agent lived on a node, which clears that node. It
// returns the nodes that this convicts, because the same input has died twice on each.
func (b *Book) Lived(nodeID string, spawn Spawn, now time.Duration) (convicted []string) {
	b.Clear(nodeID, spawn.Harness)
	b.dropSuspects(spawn.Harness, func(s *suspect) bool { return now-s.diedAt > forgetAfter })
	for _, s := range b.suspects[spawn.Harness] {
		s.callerLived = s.callerLived || s.last.CallerID == spawn.CallerID
		if s.inputLived = s.inputLived || s.last.Likeness == spawn.Likeness; s.inputLived && s.repeated {
			convicted = append(convicted, s.nodeID)
		}
	}
	return convicted
}

// Wariness is how a spawn should treat a node that is not convicted.
type Wariness int

// The degrees of wariness.
const (
	// Trust: nothing like this spawn has died there lately.
	Trust Wariness = iota
	// Test: the spawn's fate there would settle the matter, so one such spawn at a time may go.
	Test
	// Avoid: the spawn's death there would prove nothing, so it should go elsewhere if it can.
	Avoid
)

// Wariness says how a spawn should treat a node.
func (b *Book) Wariness(nodeID string, spawn Spawn, now time.Duration) Wariness {
	switch s := b.suspect(nodeID, spawn.Harness); {
	case s == nil || now-s.diedAt > forgetAfter || s.last.CallerID != spawn.CallerID && s.last.Likeness != spawn.Likeness:
		return Trust
	case s.proves(spawn) || now-s.diedAt >= TrialEvery:
		return Test
	}
	return Avoid
}

// Clear forgets all that is held against a node's harness.
func (b *Book) Clear(nodeID, harness string) {
	b.dropSuspects(harness, func(s *suspect) bool { return s.nodeID == nodeID })
	if trials := b.trials[harness]; len(trials) > 0 {
		b.trials[harness] = slices.DeleteFunc(trials, func(t trial) bool { return t.nodeID == nodeID })
	}
}

func (b *Book) dropSuspects(harness string, drop func(*suspect) bool) {
	if suspects := b.suspects[harness]; len(suspects) > 0 {
		b.suspects[harness] = slices.DeleteFunc(suspects, drop)
	}
}

// PutOffTrial schedules the next trial of a convicted harness for [TrialEvery] from now.
func (b *Book) PutOffTrial(nodeID, harness string, now time.Duration) {
	b.Clear(nodeID, harness)
	if b.trials == nil {
		b.trials = map[string][]trial{}
	}
	b.trials[harness] = append(b.trials[harness], trial{nodeID, now + TrialEvery})
}

// DueForTrial yields the nodes on which a convicted harness should be tried again, the longest waiting first.
func (b *Book) DueForTrial(harness string, now time.Duration) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, t := range b.trials[harness] {
			if t.due > now || !yield(t.nodeID) {
				return
			}
		}
	}
}
