// Package portable makes JSON readable by every parser.
//
// The grammar allows two things that Go accepts and that jq, serde_json and others
// refuse: half of a surrogate pair, such as "\ud83d" from an emoji that was cut, and a
// number beyond the range of a double, such as 1e999. muster passes callers' JSON on
// as it came, so one such value would make a whole page or frame unreadable.
package portable

import (
	"bytes"
	"errors"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON returns text with U+FFFD for each half of a surrogate pair, and null for each
// number that is out of range. It reports whether there was such a number. text is not changed, and need not be valid.
func JSON(text []byte) (_ []byte, hadHugeNumber bool) {
	var (
		out    []byte
		copied int
	)
	replace := func(from, to int, with string) {
		out, copied = append(append(out, text[copied:from]...), with...), to
	}
	for at := 0; at < len(text); {
		switch c := text[at]; {
		case c == '"':
			at = endOfString(text, at+1, replace)
		case c == '-' || '0' <= c && c <= '9':
			end := len(text) - len(bytes.TrimLeft(text[at:], "+-.0123456789eE"))
			if isHuge(text[at:end]) {
				replace(at, end, "null")
				hadHugeNumber = true
			}
			at = end
		default:
			at++
		}
	}
	if out == nil {
		return text, false
	}
	return append(out, text[copied:]...), hadHugeNumber
}

func isHuge(number []byte) bool {
	const digitsOfLargest = 309
	if len(number) < digitsOfLargest && !bytes.ContainsAny(number, "eE") {
		return false
	}
	_, err := strconv.ParseFloat(string(number), 64)
	return errors.Is(err, strconv.ErrRange)
}

const escapeBytes = len(`\ud83d`)

// endOfString returns the offset after the quote that ends a string, and replaces the lone surrogates before it.
func endOfString(text []byte, at int, replace func(from, to int, with string)) int {
	for quote := -1; at < len(text); {
		if quote < at {
			next := bytes.IndexByte(text[at:], '"')
			if next < 0 {
				break
			}
			quote = at + next
		}
		escape := bytes.IndexByte(text[at:quote], '\\')
		if escape < 0 {
			return quote + 1
		}
		at += escape
		switch first := escaped(text[at:]); {
		case !utf16.IsSurrogate(first):
			at += len(`\"`)
		case utf16.DecodeRune(first, escaped(text[at+escapeBytes:])) != utf8.RuneError:
			at += 2 * escapeBytes
		default:
			replace(at, at+escapeBytes, `\ufffd`)
			at += escapeBytes
		}
	}
	return len(text)
}

// escaped returns the code unit of a \u escape at the start of text, or 0.
func escaped(text []byte) rune {
	if len(text) < escapeBytes || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:escapeBytes]), 16, 16)
	return rune(unit)
}
