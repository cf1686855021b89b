package activity

import (
	"context"
	"reflect"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

const (
	// settle is how long a state must last to be recorded. One that never does is sampled every maxDelay.
	settle   = 50 * time.Millisecond
	maxDelay = time.Second

	// inputWait is how long an agent that is about to be given text is not called idle.
	inputWait = 10 * time.Second

	// An agent may have this many changes recorded at once, and then so many a second.
	// A question that lasts for settle is recorded whatever the rate.
	burst     = 30
	perSecond = 2

	// maxUnacknowledged bounds what is kept while the server is away.
	maxUnacknowledged = 256
)

// Entry is an observation and the time that it was made.
type Entry struct {
	wire.Observation
	At time.Time `json:"at"`
}

// worth ranks entries for when there is no room: the oldest of the lowest rank goes.
func (e Entry) worth() int {
	switch {
	case e.PromptID != "":
		return 3
	case e.Dialog != nil:
		return 2
	case e.Turn != nil:
		return 1
	}
	return 0
}

// journal holds observations until the server has acknowledged them.
type journal struct {
	entries []Entry
	seq     uint64
	// present is the last entry that has a state. A server that was restored or upgraded needs it again.
	present Entry
	// told is the activity that the entries lead to, and behindSince when the real one first differed from it.
	told        shownActivity
	behindSince time.Time
	// changes limits states and turns, and briefs the questions that were over before they settled.
	changes, briefs limiter
	// finished says that the agent has ended, so that its state is no longer news.
	finished bool
}

type shownActivity struct {
	state  events.ActivityState
	source events.ActivitySource
	dialog wire.Dialog
}

type limiter struct{ *rate.Limiter }

func newJournal() journal {
	return journal{
		told:    shownActivity{state: unknown},
		changes: limiter{rate.NewLimiter(perSecond, burst)}, briefs: limiter{rate.NewLimiter(1, burst)},
	}
}

// allow takes a token, or sets the alarm for when there is one.
func (l limiter) allow(next *alarm) bool {
	if l.AllowN(next.now, 1) {
		return true
	}
	wait := (1 - l.TokensAt(next.now)) / float64(l.Limit()) * float64(time.Second)
	next.due(next.now.Add(time.Duration(wait) + time.Millisecond))
	return false
}

func (j *journal) add(seen wire.Observation, at time.Time) {
	if seen.State != "" {
		j.told, j.behindSince = shownActivity{state: seen.State, source: seen.Source}, time.Time{}
		if seen.Dialog != nil {
			j.told.dialog = *seen.Dialog
		}
	}
	j.seq++
	seen.Seq = j.seq
	if len(j.entries) >= maxUnacknowledged {
		least := 0
		for i, e := range j.entries[:len(j.entries)-1] { // The last may be the present state.
			if e.worth() < j.entries[least].worth() {
				least = i
			}
		}
		j.entries = slices.Delete(j.entries, least, least+1)
	}
	j.entries = append(j.entries, Entry{seen, at})
	if seen.State != "" {
		j.present = Entry{seen, at}
	}
}

// publish records the present activity once it has settled.
func (t *Tracker) publish(next *alarm) {
	j, now := &t.journal, shownActivity{state: t.state, source: t.source}
	if t.dialog != nil {
		now.dialog = t.dialog.described
	}
	// Idle comes with the end of its turn, so that whoever sees it can read the result.
	waitsForTurn := t.state == idle && (t.turn != nil || t.inputWaits && j.told.state != blocked && !next.due(t.since.Add(inputWait)))
	// Two sources that agree take turns to be the later. That is no news.
	same := now.state == j.told.state && reflect.DeepEqual(now.dialog, j.told.dialog)
	if j.finished || same || waitsForTurn {
		j.behindSince = time.Time{}
		return
	}
	if j.behindSince.IsZero() {
		j.behindSince = next.now
	}
	seen := wire.Observation{State: now.state, Source: now.source}
	if t.dialog != nil {
		seen.Dialog = &now.dialog
	}
	if t.dialog != nil && t.dialog.number != j.told.dialog.Number {
		if next.due(t.knownAt(t.dialog)) {
			j.add(seen, t.since)
		}
	} else if (next.due(t.since.Add(settle)) || next.due(j.behindSince.Add(maxDelay))) && j.changes.allow(next) {
		j.add(seen, t.since)
	}
}

// recordBrief records a question that ended before it settled, if the agent itself asked it.
func (t *Tracker) recordBrief(d *dialog, now time.Time) {
	j := &t.journal
	if !j.finished && !d.echo && d.number != j.told.dialog.Number && d.source != events.SourceScreen && j.briefs.AllowN(now, 1) {
		j.add(wire.Observation{State: blocked, Source: d.source, Dialog: new(d.described)}, d.since)
	}
}

// Entries forgets the entries up to the number acknowledged, and returns the next few once there are any.
func (t *Tracker) Entries(ctx context.Context, acknowledged uint64) ([]Entry, error) {
	t.mu.Lock()
	t.journal.entries = slices.DeleteFunc(t.journal.entries, func(e Entry) bool { return e.Seq <= acknowledged })
	t.mu.Unlock()
	var entries []Entry
	_, err := t.Await(ctx, func(View) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		j := &t.journal
		if entries = slices.Clone(j.entries); j.present.Seq > acknowledged && (len(entries) == 0 || entries[0].Seq > j.present.Seq) {
			entries = slices.Insert(entries, 0, j.present)
		}
		return len(entries) > 0
	})
	return entries[:min(len(entries), wire.MaxObservations)], err
}

// Unacknowledged returns the entries that the server may not have.
func (t *Tracker) Unacknowledged() []Entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.journal.entries)
}
