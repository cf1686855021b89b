// Package mask takes known secrets out of text.
package mask

import (
	"cmp"
	"slices"
	"strings"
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
}

// New returns those of values that are long enough to mask, without the space around them.
func New(values ...string) Secrets {
	var s Secrets
	for _, value := range values {
		if value = strings.TrimSpace(value); len(value) >= MinBytes {
			s.values = append(s.values, value)
		}
	}
	// A Replacer prefers its earlier pairs, and one secret may begin with another.
	slices.SortFunc(s.values, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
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
	if text = s.whole.Replace(text); !cut {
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
