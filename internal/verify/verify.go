// Package verify checks a workspace's log against muster's promises.
//
// It is written from the promises and the documentation of package events. It
// shares no code with what decides or folds, so it can disagree with them.
//
// A [Checker] holds what is live: nodes, roster entries, open invocations and
// processes that are not proved gone. Of history it keeps an 8-byte digest of
// each id, which is what it takes to tell that none is used twice.
package verify

import (
	"fmt"
	"hash/maphash"
	"time"

	"github.com/muster/muster/events"
)

// DefaultGrace is the time that a server with default settings gives nodes to
// return after its own start or stall. No deadline runs out meanwhile.
const DefaultGrace = 45 * time.Second

// Checker is fed one log, in order, from its first event.
type Checker struct {
	report Report
	// trimmed is set if the log does not start at its first event.
	trimmed bool
	// event is the one being checked, and previous the one before it.
	event, previous events.Event
	// atCommitEnd holds checks that a later event of the same commit may satisfy.
	atCommitEnd []func()

	seed  maphash.Seed
	ids   map[uint64]struct{}
	clock clock

	pools       map[string]*pool
	nodes       map[string]*node
	nodeNames   map[string]string // ids, by name
	roster      map[string]*agent
	holders     map[string]*agent // the roster, by name
	invocations map[string]*invocation
	spawns      map[string]*invocation // open spawns, by their agent's name
	// doubts are the launches whose process may be running though it should not be.
	doubts    map[launch]*doubt
	outage    bool
	owned     ownership
	worktrees worktrees
	jobs      jobBook
}

// New returns a Checker for a log whose servers allow this grace. See [DefaultGrace].
func New(grace time.Duration) *Checker {
	return &Checker{
		report: Report{Findings: []Finding{}},
		seed:   maphash.MakeSeed(), ids: map[uint64]struct{}{},
		worktrees: worktrees{tied: map[string]*worktree{}, of: map[string]string{}},
		clock:     clock{grace: grace, duties: map[string]*duty{}},
		pools:     map[string]*pool{}, nodes: map[string]*node{}, nodeNames: map[string]string{}, roster: map[string]*agent{}, holders: map[string]*agent{},
		invocations: map[string]*invocation{}, spawns: map[string]*invocation{}, doubts: map[launch]*doubt{},
		jobs: newJobBook(),
	}
}

// Add checks the next event. One of a type that it does not know is checked
// only for its place in the log.
func (c *Checker) Add(e events.Event) {
	c.previous, c.event = c.event, e
	c.report.Events++
	c.checkEnvelope()
	if c.trimmed {
		c.checkRepeats()
		return
	}
	c.checkTime()
	c.checkJob()
	c.checkOwnership()
	c.checkPool()
	c.checkNode()
	c.checkAgent()
	c.checkActivity()
	c.checkStop()
	c.checkWorktree()
	c.checkInvocation()
	if e.Sequence >= e.CommitEnd {
		for _, check := range c.atCommitEnd {
			check()
		}
		c.atCommitEnd = nil
	}
}

// Findings returns what the events so far have shown. The caller must not change it.
func (c *Checker) Findings() []Finding { return c.report.Findings }

// End checks what the log leaves unfinished, and reports. now is when the log
// was last seen being served, or zero if its server is stopped.
func (c *Checker) End(now time.Time) Report {
	if c.event.Sequence < c.event.CommitEnd {
		c.violation(WholeCommits, "the log ends inside a commit that runs to event %d", c.event.CommitEnd)
	}
	c.checkDuties(now)
	c.report.Workspace, c.report.Sequence = c.event.Workspace, c.event.Sequence
	c.report.Nodes, c.report.Roster, c.report.Open = len(c.nodes), len(c.roster), len(c.invocations)
	return c.report
}

func (c *Checker) checkEnvelope() {
	e, previous := c.event, c.previous
	if e.Sequence != previous.Sequence+1 {
		c.violation(Contiguous, "it follows event %d", previous.Sequence)
	}
	switch {
	case e.CommitEnd < e.Sequence:
		c.violation(WholeCommits, "its commit ends before it, at event %d", e.CommitEnd)
	case previous.Sequence < previous.CommitEnd && e.CommitEnd != previous.CommitEnd:
		c.violation(WholeCommits, "it starts a commit inside the one that runs to event %d", previous.CommitEnd)
	}
	c.claim("event id", e.ID)

	created, creates := e.Data.(*events.WorkspaceCreated)
	if creates {
		c.report.Name = created.Name
	}
	switch first := c.report.Events == 1; {
	case creates != (first && !c.trimmed):
		c.violation(OneWorkspace, "a log has one workspace.created, as its first event")
	case !first && e.Workspace != previous.Workspace:
		c.violation(OneWorkspace, "it is of workspace %s, in the log of %s", e.Workspace, previous.Workspace)
	}
}

func (c *Checker) digest(kind, id string) uint64 {
	return maphash.Comparable(c.seed, [2]string{kind, id})
}

// claim notes an id that may be used only once.
func (c *Checker) claim(kind, id string) {
	if c.claimed(kind, id) {
		c.violation(UniqueIDs, "the %s %s was used before", kind, id)
	}
	c.ids[c.digest(kind, id)] = struct{}{}
}

func (c *Checker) claimed(kind, id string) bool {
	_, seen := c.ids[c.digest(kind, id)]
	return seen
}

// byCommitEnd reports a violation at this event, unless holds is true now or
// when the commit ends. Readers see whole commits, so their order inside is free.
func (c *Checker) byCommitEnd(holds func() bool, check Check, format string, args ...any) {
	if holds() {
		return
	}
	f := c.finding(Violation, check, format, args...)
	c.atCommitEnd = append(c.atCommitEnd, func() {
		if !holds() {
			c.report.Add(f)
		}
	})
}

func (c *Checker) violation(check Check, format string, args ...any) {
	c.report.Add(c.finding(Violation, check, format, args...))
}

func (c *Checker) finding(s Severity, check Check, format string, args ...any) Finding {
	return Finding{Severity: s, Check: check, Sequence: c.event.Sequence, Type: c.event.Type(), Message: fmt.Sprintf(format, args...)}
}
