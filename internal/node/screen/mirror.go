package screen

import (
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
)

// inputModes change what a terminal sends, so a viewer's must agree with the program's.
var inputModes = []ansi.DECMode{
	ansi.ModeCursorKeys, ansi.ModeBracketedPaste,
	ansi.ModeMouseNormal, ansi.ModeMouseButtonEvent, ansi.ModeMouseAnyEvent, ansi.ModeMouseExtSgr,
}

// Mirror keeps someone else's terminal looking like a Screen. It sends the rows that
// differ from what it last sent, and never the program's own output. So a slow viewer
// skips frames instead of queueing them, and no program can query a viewer's terminal,
// set its title or write to its clipboard.
type Mirror struct {
	// Cols and Rows are the size of that terminal, or zero if it is taken to be large enough.
	Cols, Rows int
	// ReadOnly leaves the input modes alone, so that the viewer's mouse still selects text.
	ReadOnly bool

	// What the viewer's terminal has been sent.
	cols   int
	rows   []string
	modes  map[ansi.DECMode]bool
	cursor string
}

// Redraw makes the next update draw everything.
func (m *Mirror) Redraw() { m.rows = nil }

// Update returns at most limit bytes that bring the viewer nearer to s, and nothing once it is there.
func (m *Mirror) Update(s *Screen, limit int) []byte {
	const roomForTheRest = 256
	cols, rows := s.Size()
	top, at := 0, s.emu.CursorPosition()
	if m.Cols > 0 && m.Rows > 0 {
		// A viewer that is too short sees the last rows in use, where the prompt is.
		cols, rows = min(cols, m.Cols), min(rows, m.Rows)
		top = max(len(s.rows()), at.Y+1, rows) - rows
	}
	var out strings.Builder
	if len(m.rows) != rows || m.cols != cols {
		m.cols, m.rows = cols, make([]string, rows)
		out.WriteString(ansi.ResetStyle + ansi.EraseEntireScreen)
	}
	for y := range m.rows {
		line := s.line(top + y)
		row := styled(line[:min(len(line), cols)])
		if row == m.rows[y] || len(row) > limit-2*roomForTheRest {
			continue
		}
		if out.Len()+len(row) > limit-roomForTheRest {
			break
		}
		m.rows[y] = row
		out.WriteString(ansi.CursorPosition(1, y+1) + ansi.EraseEntireLine + row)
	}
	m.updateModes(s, &out)
	cursor := ansi.CursorPosition(at.X+1, max(at.Y-top, 0)+1)
	if !s.emu.CursorHidden() {
		cursor += ansi.ShowCursor
	}
	if out.Len() == 0 && cursor == m.cursor {
		return nil
	}
	m.cursor = cursor
	// Without wrapping, a terminal that is narrower than we think cuts rows and keeps its layout.
	return []byte(ansi.HideCursor + ansi.ResetModeAutoWrap + out.String() + ansi.SetModeAutoWrap + cursor)
}

func (m *Mirror) updateModes(s *Screen, out *strings.Builder) {
	if m.modes == nil {
		m.modes = map[ansi.DECMode]bool{}
	}
	for _, mode := range inputModes {
		switch on := s.modes[mode] && !m.ReadOnly; {
		case on == m.modes[mode]:
			continue
		case on:
			out.WriteString(ansi.SetMode(mode))
		default:
			out.WriteString(ansi.ResetMode(mode))
		}
		m.modes[mode] = !m.modes[mode]
	}
}

func styled(line uv.Line) string {
	var row strings.Builder
	eachRun(line, func(style *uv.Style, text string) { row.WriteString(style.Styled(text)) })
	return row.String()
}
