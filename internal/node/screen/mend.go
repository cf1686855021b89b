package screen

import (
	"io"

	"github.com/charmbracelet/x/ansi"
)

// This file holds the places where the emulator, left alone, would show the wrong
// thing or let a program spend its memory and time. A handler that is registered
// here runs before the emulator's own, which runs too if this one returns false.

func (s *Screen) mend() {
	ignore := func([]byte) bool { return true }
	// Titles and links are not shown, and each could keep megabytes.
	for _, osc := range []int{0, 1, 2, 7, 8} {
		s.emu.RegisterOscHandler(osc, ignore)
	}
	// These repeat a step as often as they are told to.
	for _, final := range "bIZ@P" {
		s.emu.RegisterCsiHandler(int(final), func(params ansi.Params) bool {
			if n, _, _ := params.Param(0, 0); n > s.emu.Width() {
				params[0] = ansi.Param(s.emu.Width())
			}
			return false
		})
	}
	for _, prefix := range []byte{0, '?'} {
		s.emu.RegisterCsiHandler(ansi.Command(prefix, 0, 'h'), func(params ansi.Params) bool { return s.setModes(params, true) })
		s.emu.RegisterCsiHandler(ansi.Command(prefix, 0, 'l'), func(params ansi.Params) bool { return s.setModes(params, false) })
	}
	s.emu.RegisterCsiHandler('J', func(params ansi.Params) bool {
		const below, all, scrollback = 0, 2, 3
		n, _, _ := params.Param(0, below)
		if at := s.emu.CursorPosition(); n == all || n == below && at.X == 0 && at.Y == 0 {
			s.beforeErase()
		}
		return n == scrollback // The emulator would clear the screen as well.
	})
	s.emu.RegisterCsiHandler('n', func(params ansi.Params) bool {
		const areYouWell = 5
		n, _, _ := params.Param(0, 0)
		if n == areYouWell { // The emulator would answer in DEC's private form.
			s.reply("\x1b[0n")
		}
		return n == areYouWell
	})
}

func (s *Screen) reply(answer string) { _, _ = io.WriteString(s.emu.InputPipe(), answer) }

// setModes takes the alternate screen out of the emulator's hands, because its own
// has a scrollback of 10,000 lines, some 200 MB, which cannot be turned off.
func (s *Screen) setModes(params ansi.Params, on bool) bool {
	const none, saveCursor, highestInUse = 0, 1048, 9999
	for i, param := range params {
		switch mode := param.Param(none); {
		case mode == 47 || mode == 1047:
			s.showAlternate(on)
			params[i] = none
		case mode == 1049:
			s.showAlternate(on)
			params[i] = saveCursor
		case mode > highestInUse: // The emulator remembers every mode that it is given.
			params[i] = none
		}
	}
	return false
}

func (s *Screen) showAlternate(on bool) {
	if on == (s.covered != nil) {
		return
	}
	s.beforeErase()
	shown := s.covered
	if s.covered = nil; on {
		s.covered = s.lines()
	}
	s.restore(shown)
}

type scanState int

const (
	inText scanState = iota
	afterEscape
	afterCSI
	inString
)

// filter passes output on in parts, with two changes. Bytes above ASCII are left out
// of control strings, where the parser would take 0x9C for the end though it is part
// of a character, and draw the rest of a title such as "✳ Agent". And CSI u, which the
// emulator lacks, becomes ESC 8, which restores the cursor as well.
func (scan *scanState) filter(output []byte, pass func([]byte)) {
	from := 0
	for i, b := range output {
		switch {
		case b == ansi.ESC:
			*scan = afterEscape
		case *scan == inText:
		case *scan == inString && b >= 0x80:
			pass(output[from:i])
			from = i + 1
		case *scan == inString && b != ansi.BEL && b != ansi.CAN && b != ansi.SUB:
		case *scan == afterEscape && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
			*scan = inString
		case *scan == afterEscape && b == '[':
			*scan = afterCSI
		case *scan == afterCSI && b == 'u':
			pass(output[from:i])
			pass([]byte("\x18" + ansi.RestoreCursor))
			from, *scan = i+1, inText
		default:
			*scan = inText
		}
	}
	pass(output[from:])
}
