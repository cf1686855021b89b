// Package schemas holds a JSON Schema (draft 2020-12) for every type of event.
//
// Each schema describes a whole CloudEvent and stands alone, so a subscriber in
// any language can take the files in the events folder as they are. They allow
// unknown fields and close no set of values, because later releases add both.
//
// The files are generated from the Go types and their comments. After changing
// package events or fault, run "go generate ./schemas".
package schemas

//go:generate go run ./internal/generate

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/muster/muster/events"
)

//go:embed events/*.json
var eventFiles embed.FS

// ErrUnknownType means that this release has no schema for an event's type.
// A subscriber should pass over such an event.
var ErrUnknownType = errors.New("no schema for this type of event")

// Event returns the schema of one type of event, or ErrUnknownType.
func Event(t events.Type) ([]byte, error) {
	schema, err := eventFiles.ReadFile("events/" + string(t) + ".json")
	if err != nil {
		return nil, fmt.Errorf("%w: %.80q", ErrUnknownType, t)
	}
	return schema, nil
}

// ValidateEvent checks an event's JSON against the schema of the type that it
// names. The error lists each field at fault.
func ValidateEvent(event []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(event))
	if err != nil {
		return fmt.Errorf("the event is not JSON: %w", err)
	}
	attributes, _ := value.(map[string]any)
	name, ok := attributes["type"].(string)
	if !ok {
		return errors.New("the event has no type")
	}
	schema, err := compile(events.Type(name))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

var compiled = struct {
	sync.Mutex
	byType map[events.Type]*jsonschema.Schema
}{byType: map[events.Type]*jsonschema.Schema{}}

func compile(t events.Type) (*jsonschema.Schema, error) {
	compiled.Lock()
	defer compiled.Unlock()
	if schema, ok := compiled.byType[t]; ok {
		return schema, nil
	}
	source, err := Event(t)
	if err != nil {
		return nil, err
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	id := "urn:muster:event:" + string(t)
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(id, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(id)
	if err == nil {
		compiled.byType[t] = schema
	}
	return schema, err
}
