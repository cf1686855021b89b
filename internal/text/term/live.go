package term

import (
	"fmt"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/sys/unix"
)

// Live is a table at the foot of a terminal, which is drawn again in place. It
// moves the cursor only over its own lines, and nothing else may be printed between two draws.
type Live struct {
	p     *Printer
	drawn int
}

// Live returns a live table, or nil if p does not write to a terminal that can show one.
func (p *Printer) Live() *Live {
	if rows, _ := p.size(); rows == 0 || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return &Live{p: p}
}

func (p *Printer) size() (rows, columns int) {
	if f, ok := p.w.(*os.File); ok {
		if size, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ); err == nil && size.Col > 0 {
			return int(size.Row), int(size.Col)
		}
	}
	return 0, 0
}

// Room is how many rows can be drawn. The cursor cannot return to a line that has scrolled away.
func (l *Live) Room() int {
	rows, _ := l.p.size()
	return max(1, rows-3)
}

// Draw replaces the table. Lines are cut to the terminal's width, since one that wrapped would count as two.
func (l *Live) Draw(header Row, rows []Row) {
	var table, out strings.Builder
	(&Printer{w: &table, colour: l.p.colour}).Table(header, rows)
	l.erase(&out)
	_, columns := l.p.size()
	for line := range strings.Lines(table.String()) {
		out.WriteString(ansi.Truncate(strings.TrimSuffix(line, "\n"), columns-1, "…") + "\n")
		l.drawn++
	}
	l.p.write(out.String())
}

// Erase removes the table, so that other lines can be printed in its place.
func (l *Live) Erase() {
	var out strings.Builder
	l.erase(&out)
	l.p.write(out.String())
}

func (l *Live) erase(out *strings.Builder) {
	if l.drawn > 0 {
		fmt.Fprint(out, "\r", ansi.CursorUp(l.drawn), ansi.EraseScreenBelow)
	}
	l.drawn = 0
}
