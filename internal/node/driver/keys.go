package driver

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Keys are key presses by name: one character, a name such as enter, esc or up,
// or either of those after ctrl+ or alt+. Names ignore case.
type Keys []string

var namedKeys = map[string]string{
	"enter": "\r", "return": "\r", "esc": "\x1b", "escape": "\x1b", "tab": "\t", "shift+tab": "\x1b[Z",
	"space": " ", "backspace": "\x7f", "delete": "\x1b[3~", "insert": "\x1b[2~", "pgup": "\x1b[5~", "pageup": "\x1b[5~",
	"pgdown": "\x1b[6~", "pagedown": "\x1b[6~",
	"f1": "\x1bOP", "f2": "\x1bOQ", "f3": "\x1bOR", "f4": "\x1bOS", "f5": "\x1b[15~", "f6": "\x1b[17~",
	"f7": "\x1b[18~", "f8": "\x1b[19~", "f9": "\x1b[20~", "f10": "\x1b[21~", "f11": "\x1b[23~", "f12": "\x1b[24~",
}

// cursorKeys have the last byte of each sequence. Its start depends on the terminal's mode.
var cursorKeys = map[string]string{"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}

// Validate names the first key that is unknown.
func (k Keys) Validate() error {
	_, err := k.Encode(false)
	return err
}

// Encode returns what a terminal sends for each key. application says that the program has set DECCKM.
func (k Keys) Encode(application bool) ([]string, error) {
	encoded := make([]string, len(k))
	for i, name := range k {
		if encoded[i] = encodeKey(name, application); encoded[i] == "" {
			return nil, fmt.Errorf("%.64q is not a key: give one character, or a name such as enter, esc, tab, up or ctrl+c", name)
		}
	}
	return encoded, nil
}

func encodeKey(name string, application bool) string {
	if utf8.RuneCountInString(name) == 1 {
		return name
	}
	lower := strings.Replace(strings.ToLower(name), "-", "+", 1)
	modifier, rest, _ := strings.Cut(lower, "+")
	switch final, isCursor := cursorKeys[lower]; {
	case isCursor && application:
		return "\x1bO" + final
	case isCursor:
		return "\x1b[" + final
	case (modifier == "ctrl" || modifier == "c") && len(rest) == 1 && strings.ContainsAny(rest, `abcdefghijklmnopqrstuvwxyz@[\]^_`):
		return string(rune(rest[0] & 0x1f))
	case modifier == "alt" && !strings.Contains(rest, "+"):
		if key := encodeKey(rest, application); key != "" {
			return "\x1b" + key
		}
	}
	return namedKeys[lower]
}
