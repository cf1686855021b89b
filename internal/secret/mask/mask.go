// Package mask takes known secrets out of text.
package mask

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// Mark stands in for a secret. It is no longer than any, so masked text keeps within its limit.
	Mark = "[masked]"
	// MinBytes is the length of the shortest value that is masked. Masking "1" or "true" would ruin the text, and hide nothing.
	MinBytes = len(Mark)
	// maxPartBytes bounds the search for the part of a secret that a cut has left.
	maxPartBytes = 4 << 10
)

// Secrets are the values to mask.
type Secrets struct {
	values []string
	whole  *strings.Replacer
	// packed has the values without their layout, to be found where a screen has broken them across lines.
	packed []string
}

// New returns those of values that are long enough to mask, without the space around them.
func New(values ...string) Secrets {
	var s Secrets
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= MinBytes {
			s.values = append(s.values, value)
		}
		if value = pack(value); len(value) >= MinBytes {
			s.packed = append(s.packed, value)
		}
	}
	// A Replacer prefers its earlier pairs, and one secret may begin with another.
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	slices.SortFunc(s.values, longestFirst)
	slices.SortFunc(s.packed, longestFirst)
	var pairs []string
	for _, value := range s.values {
		pairs = append(pairs, value, Mark)
	}
	s.whole = strings.NewReplacer(pairs...)
	return s
}

// In returns text with each secret masked. A text that fills its limit, in bytes,
// may have been cut within a secret, so the part of one at either end is masked too.
func (s Secrets) In(text string, limit int) string {
	if len(text) < MinBytes {
		return text
	}
	cut := len(text) > limit-utf8.UTFMax
	if text = s.acrossLines(s.whole.Replace(text)); !cut {
		return text
	}
	var head, tail int
	for _, value := range s.values {
		for n := MinBytes; n <= min(len(value), len(text), maxPartBytes); n++ {
			if strings.HasPrefix(text, value[len(value)-n:]) {
				head = max(head, n)
			}
			if strings.HasSuffix(text, value[:n]) {
				tail = max(tail, n)
			}
		}
	}
	if head+tail > len(text) {
		return Mark
	}
	if tail > 0 {
		text = text[:len(text)-tail] + Mark
	}
	if head > 0 {
		text = Mark + text[head:]
	}
	return text
}

// isLayout reports whether a screen may put a character in the middle of a value that it wraps: a line break, an
// indent, or the side of a box.
func isLayout(r rune) bool { return unicode.IsSpace(r) || '\u2500' <= r && r <= '\u257f' }

func pack(text string) string {
	return strings.Map(func(r rune) rune {
		if isLayout(r) {
			return -1
		}
		return r
	}, text)
}

// acrossLines masks the secrets that have layout within them.
func (s Secrets) acrossLines(text string) string {
	if !strings.Contains(text, "\n") {
		return text
	}
	packed := pack(text)
	if !slices.ContainsFunc(s.packed, func(value string) bool { return strings.Contains(packed, value) }) {
		return text
	}
	// Each byte of a secret becomes a space, which packed text has nowhere else.
	for _, value := range s.packed {
		packed = strings.ReplaceAll(packed, value, strings.Repeat(" ", len(value)))
	}
	secretAt := func(i int) bool { return 0 <= i && i < len(packed) && packed[i] == ' ' }
	var out strings.Builder
	at := 0
	for _, r := range text {
		switch {
		case !secretAt(at), isLayout(r) && !secretAt(at-1):
			out.WriteRune(r)
		case !secretAt(at - 1):
			out.WriteString(Mark)
		}
		if !isLayout(r) {
			at += utf8.RuneLen(r)
		}
	}
	return out.String()
}
