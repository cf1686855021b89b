package screen

import (
	"fmt"
	"image/color"
	"strings"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"

	"github.com/muster/muster/api"
)

// Printable returns text as valid UTF-8 with no control character but newline and tab.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func lineText(line uv.Line) string {
	var text strings.Builder
	for i := range line {
		text.WriteString(line[i].Content)
	}
	return strings.TrimRight(Printable(text.String()), " ")
}

// textTo returns the text of a row's first cols cells.
func (s *Screen) textTo(cols, y int) string {
	var text strings.Builder
	for x := range cols {
		text.WriteString(s.emu.CellAt(x, y).Content)
	}
	return Printable(text.String())
}

// rows returns the text of each row down to the last that has any, without trailing blanks.
func (s *Screen) rows() []string {
	rows := make([]string, s.emu.Height())
	used := 0
	for y := range rows {
		if rows[y] = strings.TrimRight(s.textTo(s.emu.Width(), y), " "); rows[y] != "" {
			used = y + 1
		}
	}
	return rows[:used]
}

// Text returns what is shown, for patterns to match. Blanks at the end of a row
// are kept only as far as the cursor, so that a prompt such as "> " has its space.
func (s *Screen) Text() string {
	rows, at := s.rows(), s.emu.CursorPosition()
	if at.Y < len(rows) {
		if prompt := s.textTo(at.X, at.Y); len(prompt) > len(rows[at.Y]) {
			rows[at.Y] = prompt
		}
	}
	return strings.Join(rows, "\n")
}

// BeforeCursor returns the text that ends at the cursor, from the row above its own. That is where typed text appears.
func (s *Screen) BeforeCursor() string {
	at, above := s.emu.CursorPosition(), ""
	if at.Y > 0 {
		above = strings.TrimRight(s.textTo(s.emu.Width(), at.Y-1), " ")
	}
	if at.X == s.emu.Width()-1 { // In the last column the cursor stays on the character that it has just drawn.
		at.X++
	}
	return above + "\n" + s.textTo(at.X, at.Y)
}

// Snapshot returns the screen for a caller, with the style of its cells if asked.
func (s *Screen) Snapshot(styled bool) *api.Screen {
	shot := &api.Screen{Cols: s.emu.Width(), Rows: s.emu.Height(), Text: strings.Join(s.rows(), "\n")}
	if at := s.emu.CursorPosition(); !s.emu.CursorHidden() {
		shot.Cursor = &api.Cell{Row: at.Y, Col: at.X}
	}
	if styled {
		shot.Lines = make([][]api.Run, shot.Rows)
		for y := range shot.Lines {
			shot.Lines[y] = []api.Run{}
			eachRun(s.line(y), func(style *uv.Style, text string) { shot.Lines[y] = append(shot.Lines[y], newRun(style, text)) })
		}
	}
	return shot
}

// eachRun visits the stretches of a line that have one style.
func eachRun(line uv.Line, visit func(style *uv.Style, text string)) {
	for len(line) > 0 {
		var text strings.Builder
		n := 0
		for ; n < len(line) && (line[n].Width == 0 || line[n].Style.Equal(&line[0].Style)); n++ {
			text.WriteString(line[n].Content)
		}
		visit(&line[0].Style, Printable(text.String()))
		line = line[n:]
	}
}

func newRun(style *uv.Style, text string) api.Run {
	has := func(attr uint8) bool { return style.Attrs&attr != 0 }
	return api.Run{
		Text: text, FG: hex(style.Fg), BG: hex(style.Bg), Underline: style.Underline != uv.UnderlineNone,
		Bold: has(uv.AttrBold), Faint: has(uv.AttrFaint), Italic: has(uv.AttrItalic), Reverse: has(uv.AttrReverse),
	}
}

func hex(c color.Color) string {
	if c == nil {
		return ""
	}
	r, g, b, _ := c.RGBA()
	return fmt.Sprintf("#%02x%02x%02x", r>>8, g>>8, b>>8)
}
