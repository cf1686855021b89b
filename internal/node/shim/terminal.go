package shim

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

const (
	// enterDelay parts Enter from the text, or a program that detects pasting by speed takes it for a newline.
	enterDelay = 150 * time.Millisecond
	// linePiece is under the longest line that the kernel's line editor holds: 1,024 bytes on macOS.
	linePiece = 512
)

// terminal is as much of a terminal as a program needs to start and to be typed to.
type terminal struct {
	master *os.File
	// pastes says that the program has turned bracketed paste on.
	pastes  atomic.Bool
	answers chan string
	// unread is the end of the last output, where a sequence may have been cut.
	unread []byte
}

func newTerminal(master *os.File) *terminal {
	t := &terminal{master: master, answers: make(chan string, 8)}
	go func() {
		for answer := range t.answers {
			_, _ = master.WriteString(answer)
		}
	}()
	return t
}

var (
	sequences = regexp.MustCompile(`\x1b\[(\?2004[hl]|6n|0?c)`)
	// Programs wait for the answers to these: where the cursor is, and what the terminal is.
	answers = map[string]string{"6n": "\x1b[1;1R", "c": "\x1b[?62c", "0c": "\x1b[?62c"}
)

// observe acts on the sequences in a piece of output.
func (t *terminal) observe(output []byte) {
	text := slices.Concat(t.unread, output)
	from := max(len(text)-len(ansi.SetModeBracketedPaste), 0)
	for _, at := range sequences.FindAllSubmatchIndex(text, -1) {
		from = max(from, at[1])
		name := string(text[at[2]:at[3]])
		answer, isQuery := answers[name]
		if !isQuery {
			t.pastes.Store(name == "?2004h")
			continue
		}
		select {
		case t.answers <- answer:
		default: // The program is not reading.
		}
	}
	t.unread = text[from:]
}

// enter types text as one message and presses Enter.
func (t *terminal) enter(text string) error {
	paste := t.pastes.Load()
	keys := inert(text, paste)
	if paste {
		keys = ansi.BracketedPasteStart + keys + ansi.BracketedPasteEnd
	}
	modes, err := unix.IoctlGetTermios(int(t.master.Fd()), getTermios)
	if err != nil {
		return err
	}
	if modes.Lflag&unix.ICANON != 0 {
		// The line editor drops the rest of a long line. EOF in mid-line hands over what it has so far.
		var line []byte
		for piece := range slices.Chunk([]byte(keys), linePiece) {
			if line != nil {
				line = append(line, modes.Cc[unix.VEOF])
			}
			line = append(line, piece...)
		}
		_, err = t.master.Write(append(line, '\n'))
		return err
	}
	if _, err := t.master.WriteString(keys); err != nil {
		return err
	}
	time.Sleep(enterDelay)
	_, err = t.master.WriteString("\r")
	return err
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
