package agentlog

import (
	"regexp"
	"strings"

	"github.com/muster/muster/internal/node/screen"
	"github.com/muster/muster/internal/text/clip"
)

// Full-screen programs move the cursor where others write a space or a newline.
var (
	movesAcross = regexp.MustCompile(`\x1b\[[0-9]*[CG]`)
	movesToRow  = regexp.MustCompile(`\x1b\[[0-9;]*[BEHf]`)
)

// Text is output as a person would have read it on a terminal: without escape
// sequences or what was drawn over, and with no control character but newline and tab.
func Text(output []byte) string { return screen.Render(output) }

// Unpaint is all the text in output, also what was drawn over. It is cheaper than Text.
func Unpaint(output []byte) string {
	return screen.Strip(movesToRow.ReplaceAll(movesAcross.ReplaceAll(output, []byte(" ")), []byte("\n")))
}

// TailWindow is the output from which a tail is taken. On a terminal most of it can be escapes.
const TailWindow = 64 << 10

// Tail is the end of a log as Text, in at most limit bytes. It is empty if the log is unreadable.
func Tail(dir string, limit int) string {
	chunk, _ := Read(dir, -TailWindow, TailWindow)
	return End(Text(chunk.Data), limit)
}

// End is the last of text, in at most limit bytes.
func End(text string, limit int) string {
	return clip.Tail(strings.TrimSpace(text), limit)
}
