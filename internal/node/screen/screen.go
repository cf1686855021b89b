// Package screen works out what a terminal would show, given a program's output.
//
// The emulator is charmbracelet/x/vt. This package bounds what it may cost, mends
// the few sequences that it reads differently from xterm, and gives its cells as
// text, as styled runs, and as updates for someone else's terminal.
package screen

import (
	"bytes"
	"io"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/muster/muster/api"
)

// The size of an agent's terminal while nobody is attached. It is wide, so that few lines are wrapped.
const (
	DefaultCols = 200
	DefaultRows = 50
)

// Screen is an emulated terminal. It is for one goroutine at a time.
type Screen struct {
	emu   *vt.Emulator
	modes map[ansi.Mode]bool
	scan  scanState
	// covered is what the alternate screen hides, and nil while that is not shown.
	covered []uv.Line

	// onStatus is told of each status that the program writes.
	onStatus func(Status)
	// beforeErase is called when all that is shown is about to go.
	beforeErase func()
}

// New returns an empty screen. The answers to the program's queries go to reply,
// on another goroutine, and its OSC 7501 reports go to status during Write. Neither may block.
func New(reply func([]byte), status func(Status)) *Screen {
	s := newScreen()
	s.onStatus = status
	s.emu.SetScrollbackSize(1) // Zero would be ignored.
	go func() {
		buf := make([]byte, 256)
		for {
			n, err := s.emu.Read(buf)
			if err != nil {
				return
			}
			reply(bytes.Clone(buf[:n]))
		}
	}()
	return s
}

func newScreen() *Screen {
	s := &Screen{emu: newEmulator(), modes: map[ansi.Mode]bool{}, beforeErase: func() {}}
	s.emu.SetCallbacks(vt.Callbacks{
		EnableMode:  func(m ansi.Mode) { s.modes[m] = true },
		DisableMode: func(m ansi.Mode) { delete(s.modes, m) },
	})
	s.emu.RegisterOscHandler(statusOSC, s.handleStatus)
	s.mend()
	return s
}

// Close stops the answers to queries.
func (s *Screen) Close() {
	if pipe, ok := s.emu.InputPipe().(io.Closer); ok {
		pipe.Close()
	}
}

// Write draws a piece of output, which may end anywhere.
func (s *Screen) Write(output []byte) {
	// A fault in the emulator costs this piece of output. It must not end the agent's shim.
	defer func() { _ = recover() }()
	s.scan.filter(output, func(part []byte) { _, _ = s.emu.Write(part) })
}

// Size returns the numbers of columns and rows.
func (s *Screen) Size() (cols, rows int) { return s.emu.Width(), s.emu.Height() }

// Resize changes the size, within the limits. If rows are lost, they are the top
// ones, as far as is needed to keep the cursor's.
func (s *Screen) Resize(cols, rows int) {
	cols, rows = min(max(cols, 2), api.MaxCols), min(max(rows, 2), api.MaxRows)
	if cols == s.emu.Width() && rows == s.emu.Height() {
		return // The emulator would fill out its alternate screen.
	}
	if lost := s.emu.CursorPosition().Y - rows + 1; lost > 0 {
		s.restore(s.lines()[lost:])
	}
	s.emu.Resize(cols, rows)
}

// Pastes reports whether the program has turned bracketed paste on.
func (s *Screen) Pastes() bool { return s.modes[ansi.ModeBracketedPaste] }

// ApplicationKeys reports whether the program wants the cursor keys in their application form.
func (s *Screen) ApplicationKeys() bool { return s.modes[ansi.ModeCursorKeys] }

// MidFrame reports whether the program has said that what is shown is half drawn.
func (s *Screen) MidFrame() bool { return s.modes[ansi.ModeSynchronizedOutput] }

// line returns a copy of a row, without the empty cells at its end.
func (s *Screen) line(y int) uv.Line {
	end := s.emu.Width()
	for end > 0 && s.emu.CellAt(end-1, y).Equal(&uv.EmptyCell) {
		end--
	}
	line := make(uv.Line, end)
	for x := range line {
		line[x] = *s.emu.CellAt(x, y)
	}
	return line
}

func (s *Screen) lines() []uv.Line {
	lines := make([]uv.Line, s.emu.Height())
	for y := range lines {
		lines[y] = s.line(y)
	}
	return lines
}

// restore replaces all that is shown by lines.
func (s *Screen) restore(lines []uv.Line) {
	for y := range s.emu.Height() {
		for x := range s.emu.Width() {
			if cell := s.emu.CellAt(x, y); !cell.Equal(&uv.EmptyCell) {
				s.emu.SetCell(x, y, nil)
			}
		}
	}
	for y, line := range lines {
		for x, cell := range line {
			if cell.Width > 0 { // The others are the second halves of wide characters.
				s.emu.SetCell(x, y, &cell)
			}
		}
	}
}
