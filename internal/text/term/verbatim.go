package term

import (
	"os"

	"github.com/mattn/go-isatty"
)

// Verbatim prints a program's text byte for byte to a file or pipe. On a terminal it is made inert first.
func (p *Printer) Verbatim(text string) {
	if f, ok := p.w.(*os.File); ok && isatty.IsTerminal(f.Fd()) {
		p.Quote("", text)
		return
	}
	p.write(text)
}
