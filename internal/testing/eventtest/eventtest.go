// Package eventtest makes sample events for tests that must cover the whole catalogue.
package eventtest

import (
	"encoding/json"
	"reflect"
	"time"

	"github.com/muster/muster/events"
)

const (
	// Text is in every string of a full payload. It has what JSON encoders treat specially.
	Text = "é <b> \"🙂\"\n"
	id   = "01KD8Z5J4M7Q2X9B3T6VWYHN0C"
)

var instant = events.At(time.Date(2026, 3, 14, 9, 26, 53, 500e6, time.UTC))

// Full returns an event of every type, with every field set.
func Full() (all []events.Event) {
	for _, p := range events.Catalogue() {
		fill(reflect.ValueOf(p).Elem())
		all = append(all, events.Event{
			ID: id, Workspace: "ws_" + id, Time: instant, Sequence: 1 << 40, CommitEnd: 1<<40 + 1, Data: p,
			Cause: events.Cause{EventID: id, RequestID: Text, TraceParent: Text, Actor: Text},
		})
	}
	return all
}

func fill(v reflect.Value) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[events.Time]():
		v.Set(reflect.ValueOf(instant))
	case t == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"n":[12345678901234567890,"<"]}`))
	case t.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field)
		}
	case t.Kind() == reflect.Pointer:
		v.Set(filled(t.Elem()).Addr())
	case t.Kind() == reflect.Slice:
		v.Set(reflect.Append(v, filled(t.Elem())))
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(filled(t.Key()), filled(t.Elem()))
	case t.Kind() == reflect.String:
		v.SetString(Text)
	case t.Kind() == reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(7).Convert(t))
	}
}

func filled(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	fill(v)
	return v
}
