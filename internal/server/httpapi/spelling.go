package httpapi

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
)

// checkSpelling refuses an unknown field that looks like a slip for one that is
// absent. Ignored like the rest, "expiresAt" would make a token that never expires.
func checkSpelling(object []byte, t reflect.Type) error {
	var given map[string]json.RawMessage
	if t.Kind() != reflect.Struct || json.Unmarshal(object, &given) != nil {
		return nil //nolint:nilerr // What is not an object has no fields.
	}
	keys := slices.Sorted(maps.Keys(given))
	var absent []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) })
		if i < 0 {
			absent = append(absent, name)
			continue
		}
		if err := checkSpelling(given[keys[i]], field.Type); err != nil {
			return err
		}
		keys = slices.Delete(keys, i, i+1)
	}
	for _, key := range keys {
		if i := slices.IndexFunc(absent, func(name string) bool { _, surely := names.LooksLike(key, name); return surely }); i >= 0 {
			return fault.New(fault.InvalidRequest, "%q is not a field: did you mean %q?", key, absent[i])
		}
	}
	return nil
}
