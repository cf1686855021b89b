package main

import (
	"reflect"

	"github.com/invopop/jsonschema"

	"github.com/muster/muster/events"
)

// attribute is one of the CloudEvents attributes that events.Event writes.
type attribute struct {
	Name     string
	Required bool
	Schema   jsonschema.Schema
}

func envelope(t events.Type) []attribute {
	const ulid, padded = "^[0-9A-HJKMNP-TV-Z]{26}$", "^[0-9]{20}$"
	return []attribute{
		{"specversion", true, jsonschema.Schema{Const: "1.0", Description: "The version of CloudEvents."}},
		{"id", true, jsonschema.Schema{Pattern: ulid, Description: "A ULID. It is the same each time that the event is delivered."}},
		{"source", true, jsonschema.Schema{Pattern: "^/muster/workspaces/.+", Description: "`/muster/workspaces/` and the workspace's id."}},
		{"type", true, jsonschema.Schema{Const: t, Description: "The type of event, which decides the fields of `data`."}},
		{"time", true, jsonschema.Schema{Format: "date-time", Description: "The server's clock, in UTC with three decimals. Order events by `sequence`, not by this."}},
		{"sequence", true, jsonschema.Schema{Pattern: padded, Description: "The event's place in its workspace's log, from 1 with no gap, padded to 20 digits."}},
		{"commitend", true, jsonschema.Schema{Pattern: padded, Description: "The sequence of the last event that was stored atomically with this one."}},
		{"causationid", false, jsonschema.Schema{Description: "The id of the event that began the chain, as a rule an `invocation.requested`."}},
		{"requestid", false, jsonschema.Schema{Description: "The id of the request that led to the event."}},
		{"traceparent", false, jsonschema.Schema{Description: "The caller's W3C trace context."}},
		{"actor", false, jsonschema.Schema{Description: "The id of the key, agent or other token that made that request, or \"admin\"."}},
	}
}

func eventSchemas(c *comments) (schemas []*jsonschema.Schema) {
	for _, p := range events.Catalogue() {
		schema := &jsonschema.Schema{
			Version:     jsonschema.Version,
			ID:          jsonschema.ID("urn:muster:event:" + p.EventType()),
			Title:       string(p.EventType()),
			Description: c.ofPayload(p),
			Type:        "object",
			Properties:  jsonschema.NewProperties(),
		}
		for _, a := range envelope(p.EventType()) {
			a.Schema.Type = "string"
			schema.Properties.Set(a.Name, &a.Schema)
			if a.Required {
				schema.Required = append(schema.Required, a.Name)
			}
		}
		schema.Properties.Set("data", schemaOf(reflect.TypeOf(p), c))
		schema.Required = append(schema.Required, "data")
		schemas = append(schemas, schema)
	}
	return schemas
}

// schemaOf describes a struct, to be nested in another schema.
func schemaOf(t reflect.Type, c *comments) *jsonschema.Schema {
	reflector := jsonschema.Reflector{
		Anonymous:                 true,
		DoNotReference:            true,
		AllowAdditionalProperties: true,
		LookupComment:             c.ofField,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if t == reflect.TypeFor[events.Time]() {
				return &jsonschema.Schema{Type: "string", Format: "date-time"}
			}
			return nil
		},
	}
	schema := reflector.ReflectFromType(t)
	schema.Version = ""
	return schema
}
