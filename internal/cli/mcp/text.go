package mcp

import "unicode/utf8"

// part returns up to limit bytes of text from an offset, in whole characters,
// and the offset of the rest, which is 0 if there is none.
func part(text string, offset, limit int) (_ string, next int) {
	boundary := func(at int) int {
		at = min(max(at, 0), len(text))
		for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
			at--
		}
		return at
	}
	start := boundary(offset)
	if end := boundary(start + limit); end < len(text) {
		return text[start:end], end
	}
	return text[start:], 0
}

// brief cuts a text that is only there to explain, and marks the cut.
func brief(text string) string {
	text, next := part(text, 0, maxBriefBytes)
	if next > 0 {
		text += "… [cut]"
	}
	return text
}
