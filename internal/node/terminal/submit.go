package terminal

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
)

const (
	// Many programs print their prompt and only then leave the line editor, which throws typed text
	// away. The first text waits up to rawWait for that, and then startWait more in either case.
	rawWait   = 300 * time.Millisecond
	startWait = 100 * time.Millisecond
	// enterDelay parts Enter from the text, or a program that detects pasting by speed takes it for a newline.
	enterDelay = 150 * time.Millisecond

	// Text that does not appear within echoWait is typed again. The wait doubles, up to maxEchoWait.
	echoWait    = 5 * time.Second
	maxEchoWait = time.Minute
	// swallowedAfter is the silence after which text that is still in the box counts as not submitted.
	swallowedAfter = 3 * time.Second
	maxEnters      = 3

	// eraseWait is how long a key that clears the input box is given to show.
	eraseWait = 400 * time.Millisecond
	maxErases = 200

	// linePiece is under the longest line that the kernel's line editor holds: 1,024 bytes on macOS.
	linePiece = 512
)

// Submit implements driver.Driver. It waits for as long as the agent is not free.
func (t *Terminal) Submit(ctx context.Context, text string) error {
	if !t.typedBefore {
		if _, err := t.await(ctx, rawWait, func(activity.View) bool { return !t.editsLines() }); err != nil {
			return err
		}
		time.Sleep(startWait)
	}
	defer func() { t.typedBefore = true }()
	for patience, enters := echoWait, 0; enters < maxEnters; {
		if _, err := t.tracker.Await(ctx, func(v activity.View) bool { return v.Free }); err != nil {
			return err
		}
		typed, err := t.typeText(ctx, text, func(v activity.View) bool { return v.Free })
		if err != nil {
			return err
		} else if typed == nil {
			continue
		}
		entered, err := t.enterOnceSeen(ctx, typed, patience)
		if err != nil {
			return err
		}
		if !entered {
			patience = min(2*patience, maxEchoWait)
			continue
		}
		if t.taken(typed) {
			return nil
		}
		enters++
	}
	return fault.New(fault.InputNotTaken, "the agent left the text in its input box after Enter, %d times", maxEnters)
}

// typing is text that has been typed and not yet submitted.
type typing struct {
	at time.Time
	// end is the last characters of the text, which are what an input box shows.
	end string
	// watched is false where no echo can be asked for. lineEditor says that the kernel holds the text.
	watched, lineEditor bool

	// How things stood before it was typed.
	beforeCursor          string
	copies                int
	flushes, disturbances int
}

// typeText types text without Enter. It returns nil if, at the last moment, may says no.
func (t *Terminal) typeText(ctx context.Context, text string, may func(activity.View) bool) (typed *typing, err error) {
	err = t.withKeyboard(ctx, func() error {
		if err := t.clear(ctx, may); err != nil {
			return err
		}
		modes := t.modes()
		t.mu.Lock()
		t.look()
		view, paste := t.tracker.View(), t.screen.Pastes()
		if !may(view) {
			t.mu.Unlock()
			return nil
		}
		keys := inert(text, paste)
		typed = &typing{
			at: time.Now(), end: ending(keys), lineEditor: modes.Lflag&unix.ICANON != 0,
			beforeCursor: t.screen.BeforeCursor(), flushes: t.flushes, disturbances: t.disturbances,
		}
		typed.watched = (view.TellsIdle || t.rules.HasSource()) && !typed.lineEditor && strings.TrimSpace(keys) != ""
		typed.copies = strings.Count(legible(t.screen.Text()), typed.end)
		t.littered = true
		t.tracker.Typing()
		t.mu.Unlock()
		if paste {
			keys = ansi.BracketedPasteStart + keys + ansi.BracketedPasteEnd
		}
		if typed.lineEditor {
			keys = inPieces(keys, modes.Cc[unix.VEOF])
		}
		return t.write(keys)
	})
	return typed, err
}

// enterOnceSeen presses Enter when the text shows and the agent is free. It reports false if the text must be typed again.
func (t *Terminal) enterOnceSeen(ctx context.Context, typed *typing, patience time.Duration) (entered bool, err error) {
	if !typed.lineEditor || !t.typedBefore {
		time.Sleep(time.Until(typed.at.Add(enterDelay)))
	}
	for !entered {
		lost, freeSince := false, time.Now()
		_, err := t.await(ctx, 0, func(v activity.View) bool {
			if !v.Free {
				freeSince = time.Now()
			}
			lost = t.lost(typed) || time.Since(freeSince) > patience && !t.shows(typed)
			// If the shim was held up, a flush may have taken the first text, and Pump has yet to hear of it.
			return lost || v.Free && t.shows(typed) && (t.typedBefore || !t.hasNotice())
		})
		if err != nil || lost {
			return false, err
		}
		err = t.withKeyboard(ctx, func() error {
			t.mu.Lock()
			t.look()
			if entered = !t.lost(typed) && t.shows(typed) && t.tracker.Begin(); entered {
				t.littered, typed.at, typed.beforeCursor = false, time.Now(), t.screen.BeforeCursor()
			}
			t.mu.Unlock()
			if !entered {
				return nil
			}
			return t.enter()
		})
		if err != nil {
			t.tracker.Abandon()
			return false, err
		}
	}
	return true, nil
}

func (t *Terminal) enter() error {
	if t.editsLines() {
		return t.write("\n")
	}
	return t.write("\r")
}

// lost reports whether other keys or a flush have spoilt the text. Like shows, it is called with mu held.
func (t *Terminal) lost(typed *typing) bool {
	if typed.lineEditor && t.flushes != typed.flushes {
		t.littered = false
		return true
	}
	return t.disturbances != typed.disturbances
}

// standIn matches what an input box shows in place of a long paste, such as "[Pasted text #2]".
var standIn = regexp.MustCompile(`\[[^\[\]]+\]\s*$`)

// shows reports whether the text can be seen: before the cursor, or, for a program that
// draws a cursor of its own, once more on the screen than it was.
func (t *Terminal) shows(typed *typing) bool {
	if !typed.watched {
		return true
	}
	before := t.screen.BeforeCursor()
	if before != typed.beforeCursor && typed.endsAt(before) {
		return true
	}
	return typed.end != "" && strings.Count(legible(t.screen.Text()), typed.end) > typed.copies
}

func (typed *typing) endsAt(beforeCursor string) bool {
	return strings.HasSuffix(legible(beforeCursor), typed.end) || standIn.MatchString(beforeCursor)
}

// taken reports whether the agent took the text at Enter. It gives no verdict before the
// agent has reacted, because a second try at one that is merely slow would submit twice.
func (t *Terminal) taken(typed *typing) bool {
	if !typed.watched || !typed.endsAt(typed.beforeCursor) {
		return true
	}
	swallowed := false
	// No caller's deadline ends this: once Enter is pressed, the outcome must be known.
	_, _ = t.await(context.Background(), 0, func(v activity.View) bool {
		if v.Begun || v.Turn == 0 || t.screen.BeforeCursor() != typed.beforeCursor {
			return true
		}
		swallowed = t.lastOutput.After(typed.at) && time.Since(t.lastOutput) > swallowedAfter && t.tracker.Abandon()
		t.littered = t.littered || swallowed
		return swallowed
	})
	return !swallowed
}

// clear empties the input box if something may have been left there, by pressing the keys
// for that until they change nothing. It is called with the keyboard held.
func (t *Terminal) clear(ctx context.Context, may func(activity.View) bool) error {
	keys := t.rules.ClearKeys
	if len(keys) == 0 {
		keys = driver.Keys{"ctrl+u"}
	}
	for range maxErases {
		t.mu.Lock()
		view, littered, before := t.tracker.View(), t.littered, t.screen.BeforeCursor()
		t.mu.Unlock()
		// Of a program with no source nothing is known, not even that these keys are harmless.
		if !littered || !may(view) || !view.TellsIdle && !t.rules.HasSource() {
			return nil
		}
		if err := t.press(keys); err != nil {
			return err
		}
		changed, err := t.await(ctx, eraseWait, func(activity.View) bool { return t.screen.BeforeCursor() != before })
		if err != nil {
			return err
		}
		if !changed {
			break
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.littered = false
	return nil
}

// inPieces breaks a long line for the kernel's line editor, which would drop its end. EOF in mid-line hands over what it has so far.
func inPieces(keys string, eof byte) string {
	var line []byte
	for piece := range slices.Chunk([]byte(keys), linePiece) {
		if line != nil {
			line = append(line, eof)
		}
		line = append(line, piece...)
	}
	return string(line)
}

// inert rewrites text so that none of it acts as a key. Newlines and tabs are
// safe only inside a paste, and become spaces outside one.
func inert(text string, paste bool) string {
	text = strings.TrimRight(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	return strings.Map(func(r rune) rune {
		switch layout := r == '\n' || r == '\t'; {
		case layout && !paste:
			return ' '
		case !layout && unicode.IsControl(r):
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// legible keeps the letters and digits, which every input box shows as they are, however it wraps and frames them.
func legible(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return -1
	}, text)
}

// ending returns the last few legible characters of the last line.
func ending(text string) string {
	const enough = 12
	text = strings.TrimRightFunc(text, unicode.IsSpace)
	last := []rune(legible(text[max(strings.LastIndexByte(text, '\n')+1, len(text)-4*enough):]))
	return string(last[max(len(last)-enough, 0):])
}
