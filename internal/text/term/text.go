package term

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize"
)

// acts reports whether a terminal may treat r as more than a character.
func acts(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escape writes out every rune that acts, except those in keep.
func escape(s, keep string) string {
	var b strings.Builder
	for _, r := range s { // a byte that is not UTF-8 becomes U+FFFD
		if acts(r) && !strings.ContainsRune(keep, r) {
			fmt.Fprintf(&b, `\u%04x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Line makes s one inert line. Control characters are shown, not dropped, so
// that two names that differ never look the same.
func Line(s string) string { return escape(s, "") }

// Block makes a program's output inert and readable: escape sequences are
// removed, a carriage return starts a new line, and tabs stay.
func Block(s string) string {
	s = ansi.Strip(strings.ToValidUTF8(s, "\uFFFD"))
	return escape(lineEnds.Replace(s), "\n\t")
}

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Ago says how long ago t was, or how far ahead it is. The zero time gives "".
func Ago(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return humanize.Time(t)
}

// Millis writes a duration in milliseconds with no more digits than a reader wants.
func Millis(ms int64) string {
	d := time.Duration(ms) * time.Millisecond
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}
