package agentlog

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Full-screen programs move the cursor where others write a space or a newline.
var (
	movesAcross = regexp.MustCompile(`\x1b\[[0-9]*[CG]`)
	movesToRow  = regexp.MustCompile(`\x1b\[[0-9;]*[BEHf]`)
)

// Text is output as a person would read it: without escape sequences, and with
// no control character but newline and tab.
func Text(output []byte) string {
	text := movesAcross.ReplaceAllString(strings.ToValidUTF8(string(output), "\uFFFD"), " ")
	text = ansi.Strip(movesToRow.ReplaceAllString(text, "\n"))
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// tailWindow is the output from which a tail is taken. On a terminal most of it can be escapes.
const tailWindow = 64 << 10

// Tail is the end of a log as Text, in at most limit bytes. It is empty if the log is unreadable.
func Tail(dir string, limit int) string {
	chunk, _ := Read(dir, -tailWindow, tailWindow)
	text := strings.TrimSpace(Text(chunk.Data))
	return strings.ToValidUTF8(text[max(len(text)-limit, 0):], "")
}
