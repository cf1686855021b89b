package verify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/events"
)

// A server times things on a monotonic clock and stamps events with the wall
// clock. In the log, a stall, a step of the clock and a quiet hour look alike:
// a gap between two events. So lateness is a violation only when it falls in a
// steady run, a stretch of events with no gap, no step back and no new writer.
// Any other lateness is a warning.
const (
	// steadyGap is the longest gap that cannot hide a stall.
	steadyGap = time.Second
	// slack covers a tick, a queue and a commit on a busy server.
	slack = 5 * time.Second
)

type clock struct {
	grace time.Duration
	// writerSince is the time of the last writer.started, and steadySince the start of the present run.
	writerSince, steadySince time.Time
	// stepsBack counts the events that were stamped before the one before them.
	stepsBack int
	duties    map[string]*duty
}

// A duty is something that the server must do within a time.
type duty struct {
	check    Check
	what     string
	sequence uint64
	since    time.Time
	within   time.Duration
	// reported is set once it has been found late.
	reported bool
}

func (c *Checker) checkTime() {
	now, before := c.event.Time.Time, c.previous.Time.Time
	_, newWriter := c.event.Data.(*events.WriterStarted)
	if now.Before(before) {
		c.clock.stepsBack++
	}
	if newWriter || now.Before(before) || now.Sub(before) > steadyGap {
		if before.Sub(c.clock.steadySince) > c.clock.grace {
			for _, d := range c.dutiesInOrder() {
				c.provedLate(d, before)
			}
		}
		c.clock.steadySince = now
	}
	if newWriter {
		c.clock.writerSince = now
	}
}

// expect starts a duty at this event. what completes "… after N".
func (c *Checker) expect(key string, within time.Duration, check Check, what string) {
	c.clock.duties[key] = &duty{check: check, what: what, sequence: c.event.Sequence, since: c.event.Time.Time, within: within}
}

// fulfil ends a duty at this event.
func (c *Checker) fulfil(key string) {
	if d := c.clock.duties[key]; d != nil {
		c.judge(d, c.event.Time.Time)
		delete(c.clock.duties, key)
	}
}

func (c *Checker) checkDuties(now time.Time) {
	for _, d := range c.dutiesInOrder() {
		c.judge(d, later(now, c.event.Time.Time))
	}
}

func (c *Checker) dutiesInOrder() []*duty {
	return slices.SortedFunc(maps.Values(c.clock.duties), func(a, b *duty) int {
		return cmp.Or(cmp.Compare(a.sequence, b.sequence), cmp.Compare(a.what, b.what))
	})
}

// judge reports a duty that was still owed at a time when it should not have been.
func (c *Checker) judge(d *duty, at time.Time) {
	c.provedLate(d, c.event.Time.Time)
	if due := later(d.since.Add(d.within), c.clock.writerSince.Add(c.clock.grace)); at.Sub(due) > slack {
		c.late(d, Warning, at, "unless the server stalled or its clock stepped")
	}
}

// provedLate reports a duty whose whole time, and a grace, fit in the steady run that has lasted until at.
func (c *Checker) provedLate(d *duty, at time.Time) {
	if at.Sub(later(d.since, c.clock.steadySince)) > d.within+c.clock.grace+slack {
		c.late(d, Violation, at, "while the server was writing steadily")
	}
}

func (c *Checker) late(d *duty, s Severity, at time.Time, excuse string) {
	if !d.reported {
		d.reported = true
		message := fmt.Sprintf("%s after %s, where %s is allowed, %s", d.what, at.Sub(d.since).Round(time.Millisecond), d.within, excuse)
		c.report.Add(Finding{Severity: s, Check: d.check, Sequence: d.sequence, Message: message})
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// checkWindow checks that an agent that starts now has had time to outlive its window.
func (c *Checker) checkWindow(a *agent, window time.Duration) {
	lived := c.event.Time.Sub(a.registeredAt)
	if window == 0 || lived+time.Millisecond >= window { // times are cut to milliseconds
		return
	}
	// A step back that is shorter than the gap between two events leaves no trace.
	severity, excuse := Violation, ""
	if a.stepsBack != c.clock.stepsBack || lived >= window/2 {
		severity, excuse = Warning, ", unless the clock stepped back"
	}
	c.report.Add(c.finding(severity, Window, "agent %s started %s after it registered, inside its window of %s%s", a.AgentID, lived, window, excuse))
}
