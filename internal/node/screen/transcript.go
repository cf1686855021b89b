package screen

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
)

var (
	// movesInLine matches output that draws over its own line, as a progress bar does.
	movesInLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\r[^\r\n]|\x08|\x1b\[([0-9]*[@CDGPX]|[12]K)`) })
	// movesBetweenLines matches output that can be read only on a whole screen.
	movesBetweenLines = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\x1b(\[[0-9;]*[ABEFHLMSTdfr]|\[\?(47|1047|1049)h|M)`)
	})
)

const (
	// maxHeldLine is the length at which a line that has not ended is given anyway.
	maxHeldLine = 1 << 20
	// drawPiece bounds the output that is drawn before the lines that scrolled away are collected.
	drawPiece = 4 << 10
)

// Transcript turns a log into the text that a person would have read.
//
// Most output is lines, which are kept whole however long they are. From the first piece with a
// sequence that moves between lines, the output is drawn on a screen. A row is then
// given when it scrolls away, before the screen is erased, and when the program
// reports a status, unless it was there the time before.
type Transcript struct {
	out strings.Builder
	// held is the line that has not ended.
	held []byte
	// recent are the last lines given, which a program may still go back and draw over.
	recent []string

	screen *Screen
	// drawing says that all output now goes to the screen, and sawCR that it has come through a terminal.
	drawing, sawCR bool
	// given counts the rows on the screen that have been given already, by their text.
	given map[string]int
}

// Write takes more of the log, cut anywhere, and returns the text that is now settled.
func (t *Transcript) Write(output []byte) string {
	t.sawCR = t.sawCR || bytes.Contains(output, []byte("\r\n"))
	if t.drawing {
		t.draw(output)
		return t.take()
	}
	t.held = append(t.held, output...)
	if bytes.IndexByte(t.held, ansi.ESC) >= 0 && movesBetweenLines().Match(t.held) {
		t.startDrawing()
		return t.take()
	}
	end := bytes.LastIndexByte(t.held, '\n') + 1
	for line := range bytes.Lines(t.held[:end]) {
		t.giveLine(line)
	}
	if t.held = t.held[:copy(t.held, t.held[end:])]; len(t.held) > maxHeldLine {
		return t.Flush()
	}
	return t.take()
}

// Glance returns the rows of the screen that are new, for a reader who follows the log.
func (t *Transcript) Glance() string {
	t.giveScreen()
	return t.take()
}

// Flush returns all that is left, though more output might have changed it.
func (t *Transcript) Flush() string {
	if len(t.held) > 0 {
		t.giveLine(t.held)
		t.held = nil
	}
	return t.Glance()
}

func (t *Transcript) take() string {
	defer t.out.Reset()
	return t.out.String()
}

func (t *Transcript) giveLine(line []byte) {
	body, ended := bytes.CutSuffix(line, []byte("\n"))
	body = bytes.TrimRight(body, "\r")
	var text string
	if bytes.ContainsAny(body, "\r\b\x1b") && movesInLine().Match(body) {
		t.clearScreen()
		t.draw(body)
		text = strings.Join(t.screen.rows(), "") // A line that wrapped is one line again.
	} else {
		text = Strip(body)
	}
	if t.out.WriteString(text); ended {
		t.out.WriteByte('\n')
		t.recent = append(t.recent[max(len(t.recent)-DefaultRows+2, 0):], text)
	}
}

// Strip removes escape sequences and control characters, and draws nothing.
func Strip(output []byte) string {
	if bytes.IndexByte(output, ansi.ESC) < 0 {
		return Printable(strings.ToValidUTF8(string(output), "\uFFFD"))
	}
	var kept []byte
	new(scanState).filter(output, func(part []byte) { kept = append(kept, part...) })
	return Printable(ansi.Strip(strings.ToValidUTF8(string(kept), "\uFFFD")))
}

func (t *Transcript) clearScreen() {
	if t.screen == nil {
		t.screen = newScreen()
		t.screen.Close()
		t.screen.beforeErase, t.screen.onStatus = t.giveScreen, func(Status) { t.giveScreen() }
	}
	for y := t.screen.emu.CursorPosition().Y; y >= 0; y-- {
		t.screen.Write([]byte("\x18\r" + ansi.EraseEntireLine + ansi.CUU1))
	}
}

// startDrawing puts the recent lines on the screen, as the program believes them to be.
func (t *Transcript) startDrawing() {
	t.clearScreen()
	for _, line := range t.recent {
		t.screen.Write([]byte(line + "\r\n"))
	}
	t.screen.emu.ClearScrollback()
	t.drawing, t.given = true, counts(t.screen.rows())
	t.draw(t.held)
	t.held, t.recent = nil, nil
}

func (t *Transcript) draw(output []byte) {
	if !t.sawCR { // On a pipe, no terminal has turned each newline into CR LF.
		output = bytes.ReplaceAll(output, []byte("\n"), []byte("\r\n"))
	}
	for piece := range slices.Chunk(output, drawPiece) {
		t.screen.Write(piece)
		t.giveScrolled()
	}
}

func (t *Transcript) giveScrolled() {
	for _, line := range t.screen.emu.Scrollback().Lines() {
		if text := lineText(line); !t.drawing {
			t.out.WriteString(text)
		} else if t.given[text] > 0 {
			t.given[text]--
		} else {
			t.out.WriteString(text + "\n")
		}
	}
	t.screen.emu.ClearScrollback()
}

func (t *Transcript) giveScreen() {
	if !t.drawing {
		return
	}
	t.giveScrolled()
	rows, gap := t.screen.rows(), false
	for _, row := range rows {
		switch {
		case t.given[row] > 0:
			t.given[row]--
		case row == "":
			gap = true // The empty part of a screen is one empty line.
		case gap && t.out.Len() > 0:
			t.out.WriteString("\n" + row + "\n")
			gap = false
		default:
			t.out.WriteString(row + "\n")
			gap = false
		}
	}
	t.given = counts(rows)
}

func counts(rows []string) map[string]int {
	n := map[string]int{}
	for _, row := range rows {
		n[row]++
	}
	return n
}

// Render returns the text of a whole piece of output. It shows only the last state of each line that was drawn over.
func Render(output []byte) string {
	var t Transcript
	text := t.Write(output) + t.Flush()
	if t.drawing && !bytes.HasSuffix(output, []byte("\n")) {
		return strings.TrimSuffix(text, "\n")
	}
	return text
}
