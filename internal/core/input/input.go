// Package input reads the JSON object that a caller gives to an action.
//
// It is lenient, because Relaycast's clients spell a field in several ways and
// add fields of their own. Case, "_" and "-" make no difference in a name, null is
// the same as no field, and a field that nobody takes is kept as an extra.
package input

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/goccy/go-json"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
)

// Object is an input whose fields are being taken. It keeps the first refusal,
// so a reader takes every field and then asks once for [Object.Failure].
type Object struct {
	values map[string]json.RawMessage
	// keys are those of values, sorted, so that equal inputs give equal messages.
	keys []key
	// absent has the names of the fields that were asked for and not found.
	absent   []string
	warnings []string
	err      *fault.Error
}

type key struct {
	typed, folded string
	taken         bool
	// explained is set for an extra that needs no guess at what was meant.
	explained bool
}

// Read splits an input into its fields. No input is an empty object.
func Read(raw json.RawMessage) *Object {
	const usualFields = 40
	in := &Object{absent: make([]string, 0, usualFields)}
	if !utf8.Valid(raw) {
		in.err = fault.New(fault.InvalidJSON, "input is not UTF-8")
	} else if len(raw) > 0 && json.Unmarshal(raw, &in.values) != nil {
		in.Refuse("input must be a JSON object")
	}
	if in.values == nil {
		in.values = map[string]json.RawMessage{}
	}
	in.keys = make([]key, 0, len(in.values))
	for typed := range in.values {
		in.keys = append(in.keys, key{typed: typed, folded: names.Fold(typed)})
	}
	slices.SortFunc(in.keys, func(a, b key) int { return strings.Compare(a.typed, b.typed) })
	return in
}

// spellings yields the keys that stand for a field, whose name is in snake case.
func (in *Object) spellings(field string) iter.Seq[*key] {
	return func(yield func(*key) bool) {
		folded := make([]byte, 0, 32) // Unlike names.Fold, this allocates nothing.
		for i := range len(field) {
			if field[i] != '_' {
				folded = append(folded, field[i])
			}
		}
		for i := range in.keys {
			if in.keys[i].folded == string(folded) && !yield(&in.keys[i]) {
				return
			}
		}
	}
}

// Take decodes a field that has one or more names, of which the first present wins.
func Take[T any](in *Object, into *T, fieldNames ...string) {
	var found *key
	for _, name := range fieldNames {
		for k := range in.spellings(name) {
			k.taken = true
			switch value := in.values[k.typed]; {
			case string(value) == "null":
			case found == nil:
				found = k
				if err := json.Unmarshal(value, into); err != nil {
					in.Refuse("%s: %s", k.typed, mismatch(err))
				}
			case found.folded == k.folded:
				in.checkSame(found, k)
			}
		}
	}
	if found == nil {
		in.absent = append(in.absent, fieldNames...)
	}
}

// TakeIfShaped is [Take] for a field that was added after the first release, whose name a caller may already use
// for an extra. A value that `decode` rejects stays an extra, with a warning that describes the expected `shape`.
func TakeIfShaped[T any](in *Object, into *T, field, shape string, decode func(json.RawMessage) (T, bool)) {
	var found *key
	for k := range in.spellings(field) {
		if string(in.values[k.typed]) == "null" {
			k.taken = true
			continue
		}
		value, ok := decode(in.values[k.typed])
		switch k.taken = ok; {
		case !ok:
			k.explained = true
			in.Warn("%q is not %s, so it is only passed to the agent, and muster does not act on it", k.typed, shape)
		case found == nil:
			found, *into = k, value
		default:
			in.checkSame(found, k)
		}
	}
	if found == nil {
		in.absent = append(in.absent, field)
	}
}

// As is a `decode` function for [TakeIfShaped] that accepts any JSON which fits the Go type.
func As[T any](raw json.RawMessage) (value T, ok bool) {
	ok = json.Unmarshal(raw, &value) == nil
	return value, ok
}

func (in *Object) checkSame(a, b *key) {
	if string(in.values[a.typed]) != string(in.values[b.typed]) {
		in.Refuse("%q and %q are the same field, with different values", a.typed, b.typed)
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

// Absent returns every name of the fields that were asked for and not found.
func (in *Object) Absent() []string { return in.absent }

// Extra returns the fields that have not been taken, or nil.
func (in *Object) Extra() (extra map[string]json.RawMessage) {
	for _, k := range in.keys {
		if k.taken {
			continue
		} else if extra == nil {
			extra = map[string]json.RawMessage{}
		}
		extra[k.typed] = in.values[k.typed]
	}
	return extra
}

// Canonical returns the input with its keys in order.
func (in *Object) Canonical() json.RawMessage { return wire.JSON(in.values) }

// CanonicalWith is Canonical with another value for a field, however that was spelt.
func (in *Object) CanonicalWith(field string, value json.RawMessage) json.RawMessage {
	values := maps.Clone(in.values)
	for k := range in.spellings(field) {
		if string(values[k.typed]) != "null" { // skip nulls, or many null spellings would each grow to the size of `value`
			values[k.typed] = value
		}
	}
	return wire.JSON(values)
}

// Refuse notes that the input is invalid.
func (in *Object) Refuse(format string, args ...any) {
	in.Fail(fault.New(fault.InvalidRequest, format, args...))
}

// Fail notes a refusal, which may be nil.
func (in *Object) Fail(err *fault.Error) { in.err = cmp.Or(in.err, err) }

// Failure returns the first refusal, with the warnings that may explain it, or nil.
func (in *Object) Failure() *fault.Error {
	if in.err == nil {
		return nil
	}
	err := *in.err
	err.Message = strings.Join(append([]string{err.Message}, in.Warnings()...), "; ")
	return &err
}

// MaxMs bounds the timers of a request.
const MaxMs = 7 * 24 * 60 * 60 * 1000

// CheckMs refuses a duration that is out of range.
func (in *Object) CheckMs(field string, ms int64) { in.Fail(CheckMs(field, ms)) }

// CheckMs returns the refusal of a duration that is out of range, or nil.
func CheckMs(field string, ms int64) *fault.Error {
	if ms < 0 || ms > MaxMs {
		return fault.New(fault.InvalidRequest, "%s is %d, and must be from 0 to %d (a week)", field, ms, MaxMs)
	}
	return nil
}
