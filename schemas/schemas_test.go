package schemas_test

import (
	"encoding/json"
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/eventtest"
	"github.com/muster/muster/schemas"
)

func encode(t *testing.T, e events.Event) []byte {
	t.Helper()
	b, err := e.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return b
}

type schema struct {
	Description string
	Properties  map[string]schema
}

// UnmarshalJSON also takes the schema "true", which allows anything.
func (s *schema) UnmarshalJSON(b []byte) error {
	if string(b) == "true" {
		return nil
	}
	type plain schema
	return json.Unmarshal(b, (*plain)(s))
}

func TestEveryEventFitsItsSchema(t *testing.T) {
	for _, e := range eventtest.Full() {
		if err := schemas.ValidateEvent(encode(t, e)); err != nil {
			t.Errorf("%s: %v", e.Type(), err)
		}
	}
}

// The schemas are open, so validation alone would not notice a field that they leave out.
func TestEveryFieldIsInItsSchema(t *testing.T) {
	var check func(path string, s schema, value json.RawMessage)
	check = func(path string, s schema, value json.RawMessage) {
		var fields map[string]json.RawMessage
		if s.Properties == nil || json.Unmarshal(value, &fields) != nil {
			return
		}
		for name, value := range fields {
			if _, ok := s.Properties[name]; !ok {
				t.Errorf("%s/%s is written, and is not in the schema", path, name)
			}
			check(path+"/"+name, s.Properties[name], value)
		}
	}
	for _, e := range eventtest.Full() {
		source, err := schemas.Event(e.Type())
		var s schema
		if err := errors.Join(err, json.Unmarshal(source, &s)); err != nil || s.Description == "" || s.Properties == nil {
			t.Fatalf("%s has no described schema: %v", e.Type(), err)
		}
		check(string(e.Type()), s, encode(t, e))
	}
}

func TestValidateEvent(t *testing.T) {
	e := eventtest.Full()[0]
	e.Data = &events.AgentExited{Reason: events.ExitCrashed}
	good := string(encode(t, e))
	for _, c := range []struct{ name, old, with, complaint string }{
		{"unknown attribute", `"id":`, `"region":"eu","id":`, ""},
		{"unknown field", `"ran_ms":0`, `"ran_ms":0,"cpu_ms":1`, ""},
		{"unknown reason", `"crashed"`, `"evicted"`, ""},
		{"missing field", `"ran_ms":0,`, ``, "ran_ms"},
		{"wrong type", `"confirmed":false`, `"confirmed":"no"`, "/data/confirmed"},
		{"unpadded sequence", `"sequence":"0000000`, `"sequence":"`, "/sequence"},
		{"bad time", `2026-03-14T`, `2026-13-14T`, "/time"},
		{"no type", `"type":`, `"kind":`, "no type"},
		{"not JSON", `{`, `[`, "not JSON"},
	} {
		if !strings.Contains(good, c.old) {
			t.Fatalf("%s: %s is not in %s", c.name, c.old, good)
		}
		err := schemas.ValidateEvent([]byte(strings.Replace(good, c.old, c.with, 1)))
		if (err == nil) != (c.complaint == "") || err != nil && !strings.Contains(err.Error(), c.complaint) {
			t.Errorf("%s: got %v, want a complaint of %q", c.name, err, c.complaint)
		}
	}
	if err := schemas.ValidateEvent([]byte(`{"type":"../agent.exited"}`)); !errors.Is(err, schemas.ErrUnknownType) {
		t.Errorf("unknown type: %v", err)
	}
}

func TestTheManualsExampleIsValid(t *testing.T) {
	page, err := os.ReadFile("../docs/events.md")
	if err != nil {
		t.Fatal(err)
	}
	if err := schemas.ValidateEvent(regexp.MustCompile("(?s)```json(.*?)```").FindSubmatch(page)[1]); err != nil {
		t.Error(err)
	}
}
