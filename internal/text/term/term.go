// Package term prints for people.
//
// Invariant: nothing given to a [Printer] can move the cursor, set the title
// or otherwise act on a terminal. The only escapes that it writes are its own
// colours, and those only to a terminal. FuzzPrinterIsInert holds this.
package term

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/jedib0t/go-pretty/v6/table"
	"github.com/mattn/go-isatty"
)

// Styled is text in a colour. It can be a cell of a table or an argument of Linef.
type Styled struct{ sgr, text string }

// Good is for what is as it should be.
func Good(text string) Styled { return Styled{"32", text} }

// Warn is for what is unsettled or unproved.
func Warn(text string) Styled { return Styled{"33", text} }

// Bad is for what failed.
func Bad(text string) Styled { return Styled{"31", text} }

// Faint is for what a reader may skip.
func Faint(text string) Styled { return Styled{"2", text} }

// Plain is text in no colour, for where a Styled is needed.
func Plain(text string) Styled { return Styled{"", text} }

// Printer writes whole lines to one stream. It is safe for concurrent use.
type Printer struct {
	colour bool

	mu  sync.Mutex
	w   io.Writer
	err error
}

// New returns a Printer that uses colour if w is a terminal and NO_COLOR is not set.
func New(w io.Writer) *Printer {
	f, ok := w.(*os.File)
	return &Printer{w: w, colour: ok && isatty.IsTerminal(f.Fd()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

// Err returns the first error in writing. Nothing is written after it.
func (p *Printer) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *Printer) write(s string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err == nil {
		_, p.err = io.WriteString(p.w, s)
	}
}

func (p *Printer) render(v any) string {
	s, styled := v.(Styled)
	switch {
	case !styled:
		return Line(fmt.Sprint(v))
	case !p.colour || s.sgr == "" || s.text == "":
		return Line(s.text)
	}
	return "\x1b[" + s.sgr + "m" + Line(s.text) + "\x1b[0m"
}

// Linef prints one line. The format is the program's own and is trusted; the arguments are not.
func (p *Printer) Linef(format string, args ...any) {
	inert := make([]any, len(args))
	for i, arg := range args {
		switch arg.(type) {
		case int, int64, uint64, float64:
			inert[i] = arg
		default:
			inert[i] = p.render(arg)
		}
	}
	p.write(strings.TrimRight(fmt.Sprintf(format, inert...), " ") + "\n")
}

// Quote prints a program's output with a prefix on each line, so that it cannot pass for muster's own.
func (p *Printer) Quote(prefix, text string) {
	var b strings.Builder
	for line := range strings.Lines(Block(text)) {
		b.WriteString(p.render(Faint(prefix)) + strings.TrimSuffix(line, "\n") + "\n")
	}
	p.write(b.String())
}

// Row is the cells of one line of a table: strings, numbers and [Styled] text.
type Row []any

// Table prints aligned columns. An empty cell is shown as "-", so that awk can count fields.
func (p *Printer) Table(header Row, rows []Row) {
	t := table.NewWriter()
	t.SetStyle(table.Style{Box: table.BoxStyle{PaddingRight: "  "}})
	t.SuppressTrailingSpaces()
	for _, row := range append([]Row{header}, rows...) {
		cells := make(table.Row, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(p.render(cell), "-")
		}
		t.AppendRow(cells)
	}
	p.write(t.Render() + "\n")
}

// Fields prints rows of a label and a value, leaving out those with no value.
func (p *Printer) Fields(rows ...Row) {
	var shown []Row
	for _, row := range rows {
		if p.render(row[1]) != "" {
			shown = append(shown, Row{Faint(fmt.Sprint(row[0], ":")), row[1]})
		}
	}
	if len(shown) > 0 {
		p.Table(shown[0], shown[1:])
	}
}

// JSON prints v as one line of JSON.
func (p *Printer) JSON(v any) error {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	// encoding/json leaves DEL, the C1 controls and the bidi controls as they
	// are. They can stand only in strings, where \uXXXX means the same.
	p.write(escape(b.String(), "\n"))
	return p.Err()
}
