package terminal

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/screen"
)

const (
	// The screen is read when output has paused for lookAfter, so that a frame is
	// whole, and at least every lookEvery while it does not pause.
	lookAfter = 15 * time.Millisecond
	lookEvery = 100 * time.Millisecond

	// bottomLines is how much of the screen stands for a question that has no other text.
	bottomLines = 15
	// optionLines is how far from the bottom a dialog's options are looked for.
	optionLines = 30
)

// lookSoon and look are called with mu held.
func (t *Terminal) lookSoon() {
	if t.unseenSince.IsZero() {
		t.unseenSince = t.lastOutput
	}
	t.lookTimer.Reset(min(lookAfter, time.Until(t.unseenSince.Add(lookEvery))))
}

func (t *Terminal) lookIfWhole() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.screen.MidFrame() && time.Since(t.unseenSince) < 2*lookEvery {
		t.lookTimer.Reset(lookAfter)
		return
	}
	t.look()
}

// look tells the tracker what the screen shows now.
func (t *Terminal) look() reading {
	t.unseenSince = time.Time{}
	read := t.reader.read(t.screen.Text())
	t.tracker.See(read.Sight)
	return read
}

// reader matches a harness's patterns against the screen.
type reader struct {
	idle, working *regexp.Regexp
	dialogs       []dialogPattern
}

type dialogPattern struct {
	driver.Dialog
	match, textOption *regexp.Regexp
}

// reading is what a screen was found to show.
type reading struct {
	activity.Sight
	// dialog is the one that matched, or else the zero one.
	dialog dialogPattern
}

func newReader(rules driver.Rules) (*reader, error) {
	var problem error
	compile := func(expr string) *regexp.Regexp {
		pattern, err := driver.Pattern(expr)
		problem = errors.Join(problem, err)
		return pattern
	}
	r := &reader{idle: compile(rules.Idle), working: compile(rules.Working)}
	for _, d := range rules.AllDialogs() {
		r.dialogs = append(r.dialogs, dialogPattern{d, compile(d.Match), compile(d.TextOption)})
	}
	return r, problem
}

func (r *reader) read(text string) (read reading) {
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return strings.TrimFunc(line, isFrame) == "" })
	read.Bottom = tidy(strings.Join(lines[max(len(lines)-bottomLines, 0):], "\n"))
	options, marked := numberedOptions(lines[max(len(lines)-optionLines, 0):])
	for _, d := range r.dialogs {
		all := d.match.FindAllStringSubmatch(text, -1)
		if all == nil {
			continue
		}
		read.State, read.dialog, read.Question = events.ActivityBlocked, d, driver.Question{Kind: d.Kind, Options: options}
		if group := d.match.SubexpIndex("text"); group >= 0 {
			read.Question.Text = tidy(all[len(all)-1][group])
		}
		return read
	}
	if marked { // Without a mark on one of them, they are more likely a list that the model wrote.
		read.Question.Options = options
	}
	if r.working != nil && r.working.MatchString(text) {
		read.State = events.ActivityWorking
	} else if r.idle != nil && r.idle.MatchString(text) {
		read.State = events.ActivityIdle
	}
	return read
}

// isFrame reports whether a character is a blank, or one that boxes are drawn with.
func isFrame(r rune) bool { return r == ' ' || r == '\u00a0' || r >= '\u2500' && r <= '\u259f' }

// tidy takes a dialog's text out of its box.
func tidy(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		if line = strings.TrimFunc(line, isFrame); line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

var optionLine = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^([^\pL\pN\s]?)[\s\x{a0}]*([1-9])[.)][\s\x{a0}]+(\S.*)$`)
})

// numberedOptions returns the last list in lines that counts up from 1, and whether a sign such as ❯ marks one of its items.
func numberedOptions(lines []string) (options []string, marked bool) {
	for _, line := range lines {
		found := optionLine().FindStringSubmatch(strings.TrimFunc(line, isFrame))
		if found == nil {
			continue
		}
		if found[2] == "1" {
			options, marked = nil, false
		}
		if found[2] == strconv.Itoa(len(options)+1) {
			options, marked = append(options, strings.Join(strings.Fields(found[3]), " ")), marked || found[1] != ""
		}
	}
	if len(options) < 2 {
		return nil, false
	}
	return options, marked
}

// maxStatuses bounds the parts of a program whose status is kept.
const maxStatuses = 64

// statuses are a program's OSC 7501 records by id. The empty id is the program as a whole.
type statuses map[string]screen.Status

// onStatus is called while output is drawn, with mu held.
func (t *Terminal) onStatus(status screen.Status) {
	if status.State == screen.StatusAsked {
		t.tracker.Speaks()
		return
	}
	if t.statuses == nil {
		t.statuses = statuses{}
	}
	before := t.statuses.deciding()
	t.statuses.apply(status)
	if now := t.statuses.deciding(); now != before || now == status {
		t.tracker.Status(wordFor(now))
	}
}

func (s statuses) apply(status screen.Status) {
	if status.State == screen.StatusClear {
		maps.DeleteFunc(s, func(id string, _ screen.Status) bool {
			return status.ID == "" || id == status.ID || strings.HasPrefix(id, status.ID+"/")
		})
		return
	}
	// Of a part, only a question matters: work in the background does not keep the prompt from taking text.
	if status.ID != "" && status.State != screen.StatusBlocked {
		delete(s, status.ID)
	} else if len(s) < maxStatuses || status.ID == "" {
		s[status.ID] = status
	}
}

// deciding returns the record that says what the program is doing: one that is blocked, or else the whole's.
func (s statuses) deciding() screen.Status {
	for _, id := range slices.Sorted(maps.Keys(s)) {
		if s[id].State == screen.StatusBlocked {
			return s[id]
		}
	}
	return s[""]
}

func wordFor(status screen.Status) activity.Status {
	switch status.State {
	case screen.StatusIdle:
		return activity.Status{State: events.ActivityIdle}
	case screen.StatusDone:
		return activity.Status{State: events.ActivityIdle, Outcome: events.TurnCompleted}
	case screen.StatusError:
		return activity.Status{State: events.ActivityIdle, Outcome: events.TurnFailed, Detail: status.Message}
	case screen.StatusWorking:
		return activity.Status{State: events.ActivityWorking}
	case screen.StatusBlocked:
		question := driver.Question{Text: status.Message}
		if kind := events.QuestionKind(status.Kind); kind == events.KindPermission || kind == events.KindAuth {
			question.Kind = kind
		}
		return activity.Status{State: events.ActivityBlocked, Question: question}
	}
	return activity.Status{}
}
