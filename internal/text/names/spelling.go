package names

import (
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Fold makes "stableMs", "Stable-ms" and "stable_ms " one key.
func Fold(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, key)
}

// LooksLike reports whether a key that somebody typed may be a slip for a field's
// name. A likeness is worth a warning. Only a sure one is worth a refusal, because
// a short word is often one letter away from an honest field of the caller's own.
func LooksLike(typed, field string) (alike, surely bool) {
	typed, field = Fold(typed), Fold(field)
	if typed == "" || field == "" || len(typed) > len(field)+2 {
		return false, false
	}
	edits := levenshtein.ComputeDistance(typed, field)
	// Two swapped letters count as two edits, though they are one slip.
	oneSlip := edits == 1 || edits == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(field))))
	surely = edits == 0 || oneSlip && len(field) >= 5
	return surely || typed[0] == field[0] && (oneSlip || edits == 2 && len(field) > 5), surely
}
