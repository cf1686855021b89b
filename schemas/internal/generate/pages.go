package main

import (
	"bytes"
	"cmp"
	"embed"
	"reflect"
	"slices"
	"strings"
	"text/template"

	"github.com/invopop/jsonschema"

	"github.com/muster/muster/fault"
)

//go:embed *.md.tmpl
var templateFiles embed.FS

var templates = template.Must(template.New("").Funcs(template.FuncMap{
	"anchor": strings.NewReplacer(".", "").Replace,
	"text":   strings.NewReplacer("|", `\|`, "<", "&lt;").Replace,
	"firstSentence": func(s string) string {
		first, _, _ := strings.Cut(s, ". ")
		return strings.TrimSuffix(first, ".") + "."
	},
}).ParseFS(templateFiles, "*.md.tmpl"))

// field is a row in a table of fields.
type field struct {
	Path, Type, Meaning string
	Required            bool
}

// fieldsOf lists an object's fields, with nested ones under dotted paths.
func fieldsOf(object *jsonschema.Schema, prefix string) (fields []field) {
	if object.Properties == nil {
		return nil
	}
	for name, s := range object.Properties.FromOldest() {
		fields = append(fields, field{prefix + name, typeOf(s), s.Description, slices.Contains(object.Required, name)})
		if s.Items != nil {
			name, s = name+"[]", s.Items
		}
		fields = append(fields, fieldsOf(s, prefix+name+".")...)
	}
	return fields
}

func typeOf(s *jsonschema.Schema) string {
	if s.Items != nil {
		return "array of " + typeOf(s.Items)
	}
	return cmp.Or(s.Format, s.Type, "any JSON")
}

func eventsPage(schemas []*jsonschema.Schema) ([]byte, error) {
	type event struct {
		Type, Meaning string
		Fields        []field
	}
	var page struct {
		Envelope []attribute
		Events   []event
	}
	page.Envelope = envelope("")
	for _, s := range schemas {
		page.Events = append(page.Events, event{s.Title, s.Description, fieldsOf(s.Properties.Value("data"), "")})
	}
	return render("events.md.tmpl", page)
}

func errorsPage(c *comments) ([]byte, error) {
	return render("errors.md.tmpl", struct {
		Fields []field
		Codes  []fault.Info
	}{fieldsOf(schemaOf(reflect.TypeFor[fault.Error](), c), ""), fault.Catalogue()})
}

func render[T any](name string, page T) ([]byte, error) {
	var out bytes.Buffer
	err := templates.ExecuteTemplate(&out, name, page)
	return out.Bytes(), err
}
