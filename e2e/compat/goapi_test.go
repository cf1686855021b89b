package compat_test

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/muster/muster/"

var publicPackages = []string{"api", "client", "dispatcher", "events", "fault", "projections", "reconciler", "schemas"}

// goAPI lists what the public packages export, as the compiler sees it.
func goAPI(t *testing.T, source string) (lines []string) {
	list := exec.CommandContext(t.Context(), "go", "list", "-buildvcs=false", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	list.Dir, list.Env, list.Stderr = source, append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	for _, name := range publicPackages {
		list.Args = append(list.Args, "./"+name)
	}
	out, err := list.Output()
	must(t, err)
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, name := range publicPackages {
		pkg, err := imports.Import(module + name)
		must(t, err)
		for _, member := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(member); object.Exported() {
				for _, fact := range facts(object) {
					lines = append(lines, "go "+name+"."+member+fact)
				}
			}
		}
	}
	return lines
}

func facts(object types.Object) []string {
	switch object := object.(type) {
	case *types.Const:
		if object.Name() == "Format" { // The version of a stored format is there to rise.
			return []string{" const " + show(object.Type())}
		}
		return []string{" const " + show(object.Type()) + " = " + object.Val().ExactString()}
	case *types.TypeName:
		return typeFacts(object.Type())
	}
	return []string{" " + show(object.Type())}
}

func typeFacts(t types.Type) (facts []string) {
	if s, ok := t.Underlying().(*types.Struct); ok {
		facts = append(fields(s), " struct")
	} else {
		// An interface is one line, because a method added to it breaks those who implement it.
		facts = append(facts, " type "+show(t.Underlying()))
	}
	if types.Comparable(t) {
		facts = append(facts, " comparable")
	}
	for receiver, t := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				facts = append(facts, fmt.Sprintf(".%s on a %s %s", method.Obj().Name(), receiver, show(method.Type())))
			}
		}
	}
	return facts
}

// fields gives only a struct's own fields. One that moved into an embedded struct
// could still be read, but no longer set in a composite literal.
func fields(s *types.Struct) (facts []string) {
	for field := range s.Fields() {
		if field.Exported() {
			facts = append(facts, "."+field.Name()+" field "+show(field.Type()))
		}
	}
	return facts
}

// show writes a type without what no caller depends on: the names of parameters, and the folders of packages.
func show(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		text := "func(" + showAll(f.Params()) + ") (" + showAll(f.Results()) + ")"
		if f.Variadic() {
			text += " variadic"
		}
		return text
	}
	return types.TypeString(t, (*types.Package).Name)
}

func showAll(list *types.Tuple) string {
	var each []string
	for v := range list.Variables() {
		each = append(each, show(v.Type()))
	}
	return strings.Join(each, ", ")
}
