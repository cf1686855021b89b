// Package clip cuts text to a size in bytes, and never through a character. Bytes that are not UTF-8 are dropped.
package clip

import "strings"

// Head returns the start of a text, in at most limit bytes.
func Head(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// Tail returns the end of a text, in at most limit bytes.
func Tail(text string, limit int) string {
	return strings.ToValidUTF8(text[max(len(text)-limit, 0):], "")
}
