package dispatcher

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/goccy/go-json"

	"github.com/muster/muster/fault"
)

// input reads the fields of an action's input object. What is not taken from it is a label.
type input struct {
	// all is the object as it came, and keys are its keys, in order.
	all  map[string]json.RawMessage
	keys []inputKey
	// absent are the fields that were asked for and not found.
	absent []string
	err    *fault.Error
}

type inputKey struct {
	typed, folded string
	taken         bool
}

func readInput(raw json.RawMessage) *input {
	const mostFields = 32
	in := &input{absent: make([]string, 0, mostFields)}
	if !utf8.Valid(raw) {
		in.err = fault.New(fault.InvalidJSON, "input is not UTF-8")
	} else if len(raw) > 0 && json.Unmarshal(raw, &in.all) != nil {
		in.refuse("input must be a JSON object")
	}
	if in.all == nil {
		in.all = map[string]json.RawMessage{}
	}
	in.keys = make([]inputKey, 0, len(in.all))
	for k := range in.all {
		in.keys = append(in.keys, inputKey{typed: k, folded: fold(k)})
	}
	slices.SortFunc(in.keys, func(a, b inputKey) int { return strings.Compare(a.typed, b.typed) })
	return in
}

// labels returns what has not been taken.
func (in *input) labels() (labels map[string]json.RawMessage) {
	for _, k := range in.keys {
		if k.taken {
			continue
		} else if labels == nil {
			labels = map[string]json.RawMessage{}
		}
		labels[k.typed] = in.all[k.typed]
	}
	return labels
}

// fold makes "stableMs", "Stable-ms" and "stable_ms " one key.
func fold(key string) string { return string(appendFolded(make([]byte, 0, 32), key)) }

func appendFolded(to []byte, key string) []byte {
	for _, r := range key {
		if r != '_' && r != '-' && r != ' ' {
			to = utf8.AppendRune(to, unicode.ToLower(r))
		}
	}
	return to
}

func (in *input) refuse(format string, args ...any) {
	in.err = cmp.Or(in.err, fault.New(fault.InvalidRequest, format, args...))
}

// spellings yields the keys that stand for a field, in order.
func (in *input) spellings(field string) iter.Seq[*inputKey] {
	return func(yield func(*inputKey) bool) {
		folded := appendFolded(make([]byte, 0, 32), field) // this allocates nothing
		for i := range in.keys {
			if in.keys[i].folded == string(folded) && !yield(&in.keys[i]) {
				return
			}
		}
	}
}

// take decodes a field that has one or more names, of which the first present
// wins. A null is the same as no field.
func take[T any](in *input, into *T, names ...string) {
	var found *inputKey
	for _, name := range names {
		for k := range in.spellings(name) {
			k.taken = true
			switch value := in.all[k.typed]; {
			case string(value) == "null":
			case found == nil:
				found = k
				if err := json.Unmarshal(value, into); err != nil {
					in.refuse("%s: %s", k.typed, mismatch(err))
				}
			case found.folded == k.folded && string(in.all[found.typed]) != string(value):
				in.refuse("%q and %q are the same field, with different values", found.typed, k.typed)
			}
		}
	}
	if found == nil {
		in.absent = append(in.absent, names...)
	}
}

// mismatch words a decoding error in terms of JSON, without quoting the value, which may be a secret.
func mismatch(err error) string {
	typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return "not valid JSON"
	}
	want := map[string]string{"string": "a string", "bool": "true or false", "slice": "an array", "map": "an object"}
	got, _, _ := strings.Cut(typeErr.Value, " ")
	return fmt.Sprintf("expected %s, got %s", cmp.Or(want[typeErr.Type.Kind().String()], "a whole number"), got)
}

// maxMs bounds every duration in a request.
const maxMs = 7 * 24 * 60 * 60 * 1000

func (in *input) checkMs(field string, ms int64) {
	if ms < 0 || ms > maxMs {
		in.refuse("%s is %d, and must be from 0 to %d (a week)", field, ms, maxMs)
	}
}

// warnings name the labels that look like a slip for a field that is absent.
// They are still labels: refusing them would refuse a caller's honest "mode" or "tasks".
func (in *input) warnings() (warnings []string) {
	const most = 8
	for _, k := range in.keys {
		if k.taken || len(warnings) == most {
			continue
		}
		if near := slices.IndexFunc(in.absent, func(field string) bool { return looksLike(k.folded, fold(field)) }); near >= 0 {
			warnings = append(warnings, fmt.Sprintf("%q is not a field, so it is only a label: did you mean %q?", k.typed, in.absent[near]))
		}
	}
	return warnings
}

func looksLike(typed, field string) bool {
	if typed == "" || len(typed) > len(field)+2 || typed[0] != field[0] {
		return false
	}
	// Two swapped letters count as two edits.
	edits := levenshtein.ComputeDistance(typed, field)
	return edits == 1 || edits == 2 && (len(field) > 5 || slices.Equal(slices.Sorted(slices.Values([]byte(typed))), slices.Sorted(slices.Values([]byte(field)))))
}

// failure returns the first refusal, with any hint that may explain it.
func (in *input) failure() *fault.Error {
	if in.err != nil {
		in.err.Message = strings.Join(append([]string{in.err.Message}, in.warnings()...), "; ")
	}
	return in.err
}
