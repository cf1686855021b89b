package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/internal/text/names"
)

const maxWarnings = 8

// Warn notes something that the caller should know, and that is no reason to refuse.
func (in *Object) Warn(format string, args ...any) {
	if len(in.warnings) < maxWarnings {
		in.warnings = append(in.warnings, fmt.Sprintf(format, args...))
	}
}

// Meant notes that the caller gave an extra on purpose, so that it is not taken for a slip.
func (in *Object) Meant(extra string) {
	if i, found := slices.BinarySearchFunc(in.keys, extra, func(k key, typed string) int { return strings.Compare(k.typed, typed) }); found {
		in.keys[i].explained = true
	}
}

// Suggest warns of each extra whose folded name holds one of these words, if the
// field that the words stand for is absent. Call it once all fields are taken.
func (in *Object) Suggest(field string, words ...string) {
	for i := range in.keys {
		k := &in.keys[i]
		if k.taken || k.explained || !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(k.folded, word) }) {
			continue
		}
		if k.explained = true; slices.Contains(in.absent, field) {
			in.Warn(didYouMean, k.typed, field)
		}
	}
}

const didYouMean = "%.128q is not a field, so it is only a label: did you mean %q?"

// Warnings returns the warnings noted so far, and one more for each extra that looks like a misspelling of an
// absent field. Such extras are not refused, since a caller may really mean "mode" or "tasks".
func (in *Object) Warnings() []string {
	warnings := slices.Clone(in.warnings)
	for _, k := range in.keys {
		if k.taken || k.explained || len(warnings) == maxWarnings {
			continue
		}
		near := slices.IndexFunc(in.absent, func(field string) bool { alike, _ := names.LooksLike(k.folded, field); return alike })
		if near >= 0 {
			warnings = append(warnings, fmt.Sprintf(didYouMean, k.typed, in.absent[near]))
		}
	}
	return warnings
}
