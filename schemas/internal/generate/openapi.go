package main

import (
	"encoding/json"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
)

const bearerScheme = "bearer"

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

// openAPI describes the routes that the server declares, with the comments of the types that they carry.
func openAPI(root string) ([]byte, error) {
	comments, err := readComments(root, "api", "events", "fault")
	if err != nil {
		return nil, err
	}
	huma.DefaultArrayNullable = false
	types := huma.NewMapRegistry("#/components/schemas/", huma.DefaultSchemaNamer)
	types.RegisterTypeAlias(reflect.TypeFor[events.Time](), reflect.TypeFor[time.Time]())
	types.RegisterTypeAlias(reflect.TypeFor[events.Event](), reflect.TypeFor[map[string]json.RawMessage]()) // each type has a schema of its own
	doc := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info:    &huma.Info{Title: "muster", Version: "1", Description: "A control plane for fleets of AI coding agents. Later releases add routes, fields and error codes."},
		Components: &huma.Components{
			Schemas:         types,
			SecuritySchemes: map[string]*huma.SecurityScheme{bearerScheme: {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, route := range httpapi.Routes() {
		doc.AddOperation(operation(types, route))
	}
	listOutputs(types)
	for name, schema := range types.Map() {
		describe(schema, types.TypeFromRef("#/components/schemas/"+name), comments)
	}
	content, err := json.MarshalIndent(doc, "", "  ")
	return append(content, '\n'), err
}

// listOutputs names the shapes that an invocation's output has for muster's own actions. A custom action's may be anything.
func listOutputs(types huma.Registry) {
	output := types.Map()["Invocation"].Properties["output"]
	for _, shape := range []reflect.Type{
		reflect.TypeFor[api.SpawnOutput](), reflect.TypeFor[api.ReleaseOutput](),
		reflect.TypeFor[api.PromptOutput](), reflect.TypeFor[api.AnswerOutput](), reflect.TypeFor[api.InterruptOutput](),
	} {
		output.AnyOf = append(output.AnyOf, types.Schema(shape, true, ""))
	}
	output.AnyOf = append(output.AnyOf, &huma.Schema{})
}

func operation(types huma.Registry, route httpapi.Route) *huma.Operation {
	success := &huma.Response{Description: http.StatusText(route.Status)}
	op := &huma.Operation{OperationID: route.Name, Summary: route.Summary, Responses: map[string]*huma.Response{
		strconv.Itoa(route.Status): success,
		"default":                  {Description: "A refusal", Content: enveloped("error", types.Schema(reflect.TypeFor[fault.Error](), true, ""))},
	}}
	op.Method, op.Path, _ = strings.Cut(route.Pattern, " ")
	if !route.Access.Public {
		op.Description, op.Security = "Tokens: "+route.Access.String()+".", []map[string][]string{{bearerScheme: {}}}
	}
	text := &huma.Schema{Type: huma.TypeString}
	for _, match := range wildcard.FindAllStringSubmatch(op.Path, -1) {
		op.Parameters = append(op.Parameters, &huma.Param{Name: match[1], In: "path", Required: true, Schema: text})
	}
	for _, p := range route.Query {
		op.Parameters = append(op.Parameters, &huma.Param{Name: p.Name, In: "query", Description: p.Doc, Schema: paramSchema(p)})
	}
	if route.Idempotent {
		op.Parameters = append(op.Parameters, &huma.Param{Name: "Idempotency-Key", In: "header", Description: "Makes a repeat of the request safe.", Schema: text})
	}
	if route.Takes != nil {
		op.RequestBody = &huma.RequestBody{Content: map[string]*huma.MediaType{"application/json": {Schema: types.Schema(route.Takes, true, "")}}}
	}
	if route.Gives != nil {
		success.Content = enveloped("data", types.Schema(route.Gives, true, ""))
	}
	if route.Gives == reflect.TypeFor[api.EventPage]() {
		success.Content[httpapi.EventStream] = &huma.MediaType{Schema: text}
	}
	return op
}

func paramSchema(p httpapi.Param) *huma.Schema {
	switch p.Kind {
	case httpapi.Number:
		return &huma.Schema{Type: huma.TypeInteger, Minimum: new(0.0)}
	case httpapi.Flag:
		return &huma.Schema{Type: huma.TypeBoolean}
	case httpapi.Pairs:
		return &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}}
	}
	schema := &huma.Schema{Type: huma.TypeString}
	for _, choice := range p.Choices {
		schema.Enum = append(schema.Enum, choice)
	}
	return schema
}

// enveloped is the api.Envelope that has one field beside "ok".
func enveloped(field string, schema *huma.Schema) map[string]*huma.MediaType {
	fields := map[string]*huma.Schema{"ok": {Type: huma.TypeBoolean}, field: schema}
	if schema.Type == huma.TypeArray {
		fields["sequence"] = &huma.Schema{Type: huma.TypeInteger, Description: "The log position that the list reflects."}
		fields["next"] = &huma.Schema{Type: huma.TypeString, Description: "Set when a paged list goes on. Pass it as ?before=."}
		fields["warnings"] = &huma.Schema{Type: huma.TypeArray, Items: &huma.Schema{Type: huma.TypeString}, Description: "The query parameters that were not known, and so ignored."}
	}
	return map[string]*huma.MediaType{"application/json": {Schema: &huma.Schema{Type: huma.TypeObject, Properties: fields, Required: []string{"ok", field}}}}
}

// describe gives a struct's schema its comments, and opens it to the fields of later releases.
func describe(schema *huma.Schema, t reflect.Type, c *comments) {
	schema.AdditionalProperties = nil
	for field := range t.Fields() {
		if field.Anonymous && field.Type.Kind() == reflect.Struct {
			describe(schema, field.Type, c)
		} else if property := schema.Properties[jsonName(field)]; property != nil {
			property.Description = c.ofField(t, field.Name)
			if field.Type == reflect.TypeFor[*events.Time]() {
				property.Nullable = true
			}
		}
	}
	schema.Description = inWireNames(withoutSubject(c.text[goName(t)], t.Name()), t)
}
