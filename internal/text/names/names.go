// Package names decides what users may call things.
package names

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/oklog/ulid/v2"
	"golang.org/x/text/unicode/norm"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// Reserved begins the names that muster keeps for itself.
const Reserved = "muster:"

// Normal gives one spelling to names that look alike: stray spaces go, and an
// accent is the same whether a keyboard or a macOS file name made it.
func Normal(name string) string { return norm.NFC.String(strings.TrimSpace(name)) }

// Clean returns the normal form of a new name, or says why field cannot have it.
func Clean(field, name string) (string, *fault.Error) {
	name = Normal(name)
	var problem string
	switch {
	case name == "":
		return "", fault.New(fault.InvalidRequest, "%s is required", field)
	case len(name) > api.MaxNameBytes:
		return "", fault.New(fault.InvalidRequest, "%s has %d bytes, and the limit is %d", field, len(name), api.MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, isControl):
		problem = "has a control character"
	case name == "." || name == ".." || name == "/": // Go's router takes a lone %2F for a trailing slash
		problem = "cannot be part of a URL"
	case strings.HasPrefix(name, Reserved):
		problem = "is reserved"
	case isID(name):
		problem = "would be mistaken for an id"
	default:
		return name, nil
	}
	return "", fault.New(fault.InvalidRequest, "%s %q %s", field, name, problem)
}

// MaxList bounds a list of names, such as a node's tags.
const MaxList = 256

// CleanAll cleans each name in a list. An empty list comes back as nil.
func CleanAll(field string, list []string) (clean []string, err *fault.Error) {
	if len(list) > MaxList {
		return nil, fault.New(fault.InvalidRequest, "%s has %d items, and the limit is %d", field, len(list), MaxList)
	}
	for _, name := range list {
		if name, err = Clean("an item of "+field, name); err != nil {
			return nil, err
		}
		clean = append(clean, name)
	}
	return clean, nil
}

func isControl(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }

// Kind returns the prefix of an id, such as "agt". It is "" for a name, even one such as "job_runner".
func Kind(text string) string {
	kind, rest, _ := strings.Cut(text, "_")
	if _, err := ulid.ParseStrict(rest); err != nil {
		return ""
	}
	return kind
}

// isID reports whether a name could be taken for an id on a route that accepts either.
func isID(name string) bool {
	kind := Kind(name)
	return kind == "agt" || kind == "node" || kind == "inv" || kind == "con"
}
