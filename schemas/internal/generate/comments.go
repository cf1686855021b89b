package main

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/muster/muster/events"
)

// comments holds the doc comments of Go declarations, by "package.Type" and "package.Type.Field".
type comments struct {
	text map[string]string
	// values are the commented constants of each string type.
	values map[string][]value
}

type value struct{ text, meaning string }

// commonFields describes the fields that mean the same everywhere, and so have no comment.
var commonFields = map[string]string{
	"workspace_id":   "The workspace's id.",
	"token_id":       "The token's id, which is no secret.",
	"node_id":        "The node's id.",
	"node_name":      "The node's name.",
	"agent_id":       "The id of the roster entry.",
	"agent_name":     "The name of the roster entry, which is free again once it has left.",
	"invocation_id":  "The invocation's id.",
	"request_id":     "The request's id, also found in the server's log.",
	"action":         "`spawn`, `release`, or a node's own action.",
	"detail":         "An explanation for people.",
	"pid":            "The process id, on the node.",
	"ran_ms":         "How long the process ran.",
	"log_path":       "The agent's log, on the node's disk.",
	"log_tail":       "The end of the agent's output.",
	"release_reason": "The reason that the caller gave for a release.",
}

var identifier = regexp.MustCompile(`\b[A-Z]\w*`)

func readComments(root string, packages ...string) (*comments, error) {
	c := &comments{text: map[string]string{}, values: map[string][]value{}}
	for _, pkg := range packages {
		paths, err := filepath.Glob(filepath.Join(root, pkg, "*.go"))
		if err != nil {
			return nil, err
		}
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return nil, err
			}
			for _, decl := range file.Decls {
				if decl, ok := decl.(*ast.GenDecl); ok {
					c.add(file.Name.Name, decl)
				}
			}
		}
	}
	return c, nil
}

func (c *comments) add(pkg string, decl *ast.GenDecl) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.TypeSpec:
			name := pkg + "." + spec.Name.Name
			c.text[name] = oneLine(decl.Doc)
			if fields, ok := spec.Type.(*ast.StructType); ok {
				c.addFields(name, fields)
			}
		case *ast.ValueSpec:
			c.addValue(pkg, spec)
		}
	}
}

// addFields lets a field with no comment share the one above it, if that names it.
func (c *comments) addFields(typeName string, fields *ast.StructType) {
	var above string
	for _, field := range fields.Fields.List {
		if field.Doc != nil {
			above = oneLine(field.Doc)
		}
		for _, name := range field.Names {
			if field.Doc != nil || slices.Contains(identifier.FindAllString(above, -1), name.Name) {
				c.text[typeName+"."+name.Name] = above
			}
		}
	}
}

func (c *comments) addValue(pkg string, spec *ast.ValueSpec) {
	typeName, typed := spec.Type.(*ast.Ident)
	if !typed || len(spec.Values) != 1 || spec.Doc == nil {
		return
	}
	literal, ok := spec.Values[0].(*ast.BasicLit)
	if !ok {
		return
	}
	if text, err := strconv.Unquote(literal.Value); err == nil {
		name := pkg + "." + typeName.Name
		c.values[name] = append(c.values[name], value{text, strings.TrimPrefix(oneLine(spec.Doc), spec.Names[0].Name)})
	}
}

func oneLine(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }

func goName(t reflect.Type) string { return path.Base(t.PkgPath()) + "." + t.Name() }

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

// ofPayload returns what an event means.
func (c *comments) ofPayload(p events.Payload) string {
	t := reflect.TypeOf(p).Elem()
	return inWireNames(withoutSubject(c.text[goName(t)], t.Name()), t)
}

// ofField describes a struct's field by its own comment, or else by its type's,
// and then lists its known values.
func (c *comments) ofField(t reflect.Type, name string) string {
	if name == "" {
		return ""
	}
	field, _ := t.FieldByName(name)
	of := field.Type
	for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
		of = of.Elem()
	}
	text := c.text[goName(t)+"."+name]
	switch {
	case text == "" && of != reflect.TypeFor[events.Time]():
		text = cmp.Or(commonFields[jsonName(field)], withoutSubject(c.text[goName(of)], of.Name()))
	case !c.shared(t, name):
		text = withoutSubject(text, name)
	}
	for _, v := range c.values[goName(of)] {
		text += " `" + v.text + "`" + v.meaning
	}
	return inWireNames(strings.TrimSpace(text), t)
}

func (c *comments) shared(t reflect.Type, name string) bool {
	for other := range t.Fields() {
		if other.Name != name && c.text[goName(t)+"."+other.Name] == c.text[goName(t)+"."+name] {
			return true
		}
	}
	return false
}

// withoutSubject turns "Name is a label." into "A label.", since the name stands beside it.
func withoutSubject(text, name string) string {
	rest, ok := strings.CutPrefix(text, name+" ")
	if !ok {
		return text
	}
	rest = strings.TrimPrefix(strings.TrimPrefix(rest, "is "), "are ")
	first, size := utf8.DecodeRuneInString(rest)
	return string(unicode.ToUpper(first)) + rest[size:]
}

// inWireNames replaces the Go names of t's fields, and of events, with the names that a subscriber sees.
func inWireNames(text string, t reflect.Type) string {
	return identifier.ReplaceAllStringFunc(text, func(word string) string {
		if field, ok := t.FieldByName(word); ok && jsonName(field) != "" {
			return "`" + jsonName(field) + "`"
		}
		for _, p := range events.Catalogue() {
			if reflect.TypeOf(p).Elem().Name() == word {
				return "`" + string(p.EventType()) + "`"
			}
		}
		return word
	})
}
