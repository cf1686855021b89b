package workflowfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/internal/text/units"
)

// value is one value of the file, not yet decoded, and the key that it stands under.
type value struct {
	d   *document
	key string
	raw toml.Primitive
}

// locator fails to decode, which is the only way to have the decoder say where a value is.
type locator struct{}

func (*locator) UnmarshalTOML(any) error { return errors.New("here") }

// line returns where v is, or 0 for the whole file. A table that is only implied is where one of its keys is.
func (v value) line() int {
	if v.key == "" {
		return 0
	}
	at, _ := errors.AsType[toml.ParseError](v.d.meta.PrimitiveDecode(v.raw, new(locator)))
	if inner := v.members(); at.Position.Line == 0 && len(inner) > 0 {
		return inner[slices.Min(slices.Collect(maps.Keys(inner)))].line()
	}
	return at.Position.Line
}

// refuse notes a problem with v. Only the file's first is kept.
func (v value) refuse(format string, args ...any) {
	if v.d.err != nil {
		return
	}
	where := v.d.path
	if line := v.line(); line > 0 {
		where += fmt.Sprint(":", line)
	}
	v.d.err = fmt.Errorf("%s: %s", where, fmt.Sprintf(format, args...))
}

// as decodes v, or notes that it should have had the shape that is described.
func as[T any](v value, shape string) (decoded T) {
	if v.d.meta.PrimitiveDecode(v.raw, &decoded) != nil {
		v.refuse("%.128s must be %s", v.key, shape)
	}
	return decoded
}

// members returns the values of a table, or nil if v is something else.
func (v value) members() map[string]value {
	var raws map[string]toml.Primitive
	if _, isTable := as[any](v, "a value").(map[string]any); !isTable || v.d.meta.PrimitiveDecode(v.raw, &raws) != nil {
		return nil
	}
	members := make(map[string]value, len(raws))
	for key, raw := range raws {
		members[key] = value{v.d, key, raw}
	}
	return members
}

func (v value) table() map[string]value {
	members := v.members()
	if members == nil {
		v.refuse("%.128s must be a table, in single square brackets or in braces", v.key)
	}
	return members
}

// fields reads a table whose keys must all be known.
func (v value) fields(of string, readers map[string]func(value)) {
	members := v.table()
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if read := readers[key]; read != nil {
			read(members[key])
			continue
		}
		known := slices.Sorted(maps.Keys(readers))
		hint := didYouMean(key, known)
		if hint == "" {
			hint = ", which takes " + strings.Join(slices.DeleteFunc(known, func(k string) bool { return inFile[k] != "" }), ", ")
		}
		members[key].refuse("%.128q is not a key of %s%s", key, of, hint)
	}
}

// find returns the value at a dotted path, or as near to it as the file goes.
func (v value) find(path string) value {
	for key := range strings.SplitSeq(path, ".") {
		if inner, ok := v.members()[key]; ok {
			v = inner
		}
	}
	return v
}

// Each function below returns the reader of one shape of value.

func text[T ~string](into *T) func(value) {
	return func(v value) { *into = T(as[string](v, "text in quotes")) }
}

func flag(into *bool) func(value) {
	return func(v value) { *into = as[bool](v, "true or false, with no quotes") }
}

func number(into *int64) func(value) {
	return func(v value) { *into = as[int64](v, "a whole number, with no quotes") }
}

// positive refuses 0, which the API would take for the default.
func positive(into *int) func(value) {
	return func(v value) {
		if *into = as[int](v, "a whole number, with no quotes"); *into < 1 {
			v.refuse("%s must be 1 or more", v.key)
		}
	}
}

// list also takes one text for a list of one.
func list(into *[]string) func(value) {
	return func(v value) {
		if one, ok := as[any](v, "a value").(string); ok {
			*into = []string{one}
		} else {
			arguments(into)(v)
		}
	}
}

// arguments takes only a list, since one text could be meant as one argument or as several.
func arguments(into *[]string) func(value) {
	return func(v value) { *into = as[[]string](v, `a list of texts, such as ["a", "b"]`) }
}

// texts reads a table of texts. A whole number or a boolean is taken as its text. A fraction is not: 1.10 would become 1.1.
func texts[M ~map[string]string](into *M) func(value) {
	return func(v value) {
		members := v.table()
		*into = make(M, len(members))
		for _, name := range slices.Sorted(maps.Keys(members)) {
			switch given := as[any](members[name], "a value").(type) {
			case string, int64, bool:
				(*into)[name] = fmt.Sprint(given)
			default:
				members[name].refuse("%s.%.128s must be text in quotes", v.key, name)
			}
		}
	}
}

func metadata(into *map[string]json.RawMessage) func(value) {
	return func(v value) {
		v.table()
		encoded, err := json.Marshal(as[any](v, "a value"))
		if err != nil || json.Unmarshal(encoded, into) != nil {
			v.refuse("metadata must be a table that JSON can hold")
		}
	}
}

func duration(intoMs *int64) func(value) { return quantity(intoMs, units.Millis, `"30s"`) }
func size(intoMB *int64) func(value)     { return quantity(intoMB, units.Megabytes, `"4G"`) }

func quantity(into *int64, parse func(string) (int64, error), example string) func(value) {
	return func(v value) {
		given := as[string](v, "text with its unit, such as "+example)
		var err error
		if *into, err = parse(given); err != nil {
			v.refuse("%s is %.64q: %v", v.key, given, err)
		}
	}
}
