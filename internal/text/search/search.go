// Package search matches what a person types into a search box against the rows of a list.
package search

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Words are a search. A row matches if it has every one, so an empty search matches all rows.
type Words []string

// For splits a search into its words.
func For(text string) Words { return strings.Fields(fold(text)) }

// Match reports whether every word is a part of something that a row shows, whatever the case or accents. An id is
// random, so most short words are a part of some id. It therefore matches only a word that is all of it.
func (w Words) Match(id string, shown func() []string) bool {
	if len(w) == 0 {
		return true
	}
	text := fold(strings.Join(shown(), " "))
	return !slices.ContainsFunc(w, func(word string) bool { return !strings.Contains(text, word) && !strings.EqualFold(id, word) })
}

// Pairs returns labels as a list shows them.
func Pairs(labels map[string]string) (pairs []string) {
	for name, value := range labels {
		pairs = append(pairs, name+"="+value)
	}
	return pairs
}

func fold(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r)) // The round trip gives both forms of a Greek sigma one spelling.
	}, norm.NFKD.String(text))
}
