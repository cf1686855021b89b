// Package textfile reads text as editors save it.
package textfile

import (
	"os"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text, as Decode gives it.
func Read(path string) (string, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	return Decode(raw)
}

// Decode returns text with Unix line ends. A byte order mark selects UTF-8 or UTF-16 and is dropped.
func Decode(raw []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), raw)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}
