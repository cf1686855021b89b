package compat_test

import (
	"encoding/json"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// schema is the part of a JSON Schema that says which fields there are.
type schema struct {
	Ref        string            `json:"$ref"`
	Type       json.RawMessage   `json:"type"`
	Properties map[string]schema `json:"properties"`
	Required   []string          `json:"required"`
	Items      *schema           `json:"items"`
}

// UnmarshalJSON also takes the schema "true", which allows any value.
func (s *schema) UnmarshalJSON(text []byte) error {
	if string(text) == "true" {
		return nil
	}
	type plain schema
	return json.Unmarshal(text, (*plain)(s))
}

// A direction is the way that a value travels, which decides what may change about it.
type direction string

const (
	// A program relies on a field that it was always sent being there.
	toProgram direction = "always"
	// A program relies on a field that it could leave out staying optional.
	fromProgram direction = "optional"
)

// lines lists the fields at every depth. A named schema is listed once, under its name, and is added to used.
func (s schema) lines(at string, way direction, used func(name string)) []string {
	if s.Ref != "" {
		used(path.Base(s.Ref))
		return []string{at + " is " + path.Base(s.Ref)}
	}
	lines := []string{strings.TrimSpace(at + " " + strings.Join(strings.Fields(string(s.Type)), ""))}
	for name, field := range s.Properties {
		lines = append(lines, field.lines(at+"."+name, way, used)...)
		if slices.Contains(s.Required, name) == (way == toProgram) {
			lines = append(lines, at+"."+name+" "+string(way))
		}
	}
	if s.Items != nil {
		lines = append(lines, s.Items.lines(at+"[]", way, used)...)
	}
	return lines
}

func readJSON[T any](t *testing.T, file string) (value T) {
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, json.Unmarshal(text, &value))
	return value
}

// eventFields lists each event's fields. Those of the envelope are the same for all, and come out once.
func eventFields(t *testing.T, source string) (lines []string) {
	files, err := filepath.Glob(filepath.Join(source, "schemas", "events", "*.json"))
	must(t, err)
	unexpected := func(name string) { t.Errorf("an event's schema stands alone, but one refers to %s", name) }
	for _, file := range files {
		event := readJSON[schema](t, file)
		lines = append(lines, event.Properties["data"].lines("event "+strings.TrimSuffix(filepath.Base(file), ".json")+" data", toProgram, unexpected)...)
		delete(event.Properties, "data")
		lines = append(lines, event.lines("event envelope", toProgram, unexpected)...)
	}
	return lines
}

type body struct {
	Content map[string]struct{ Schema schema }
}

type openAPI struct {
	Paths map[string]map[string]struct {
		Parameters  []struct{ In, Name string }
		RequestBody body
		Responses   map[string]body
	}
	Components struct{ Schemas map[string]schema }
}

// routes lists each route of the OpenAPI document, with its parameters and the fields of its bodies.
func routes(t *testing.T, source string) (lines []string) {
	document := readJSON[openAPI](t, filepath.Join(source, "schemas", "openapi.json"))
	listed := map[string]bool{}
	var list func(s schema, at string, way direction)
	list = func(s schema, at string, way direction) {
		own := s.lines(at, way, func(name string) {
			if key := name + " " + string(way); !listed[key] {
				listed[key] = true
				list(document.Components.Schemas[name], "body "+name, way)
			}
		})
		lines = append(lines, own...)
	}
	for url, methods := range document.Paths {
		for method, operation := range methods {
			route := "route " + strings.ToUpper(method) + " " + url
			lines = append(lines, route)
			for _, parameter := range operation.Parameters {
				lines = append(lines, route+" "+parameter.In+" "+parameter.Name)
			}
			for _, content := range operation.RequestBody.Content {
				list(content.Schema, route+" request", fromProgram)
			}
			for status, response := range operation.Responses {
				for _, content := range response.Content {
					list(content.Schema, route+" "+status, toProgram)
				}
			}
		}
	}
	return lines
}
