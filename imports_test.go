package muster_test

import (
	"errors"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const (
	module     = "github.com/muster/muster/"
	pebble     = "github.com/cockroachdb/pebble"
	natsServer = "github.com/nats-io/nats-server"
	natsClient = "github.com/nats-io/nats.go"
)

// A rule forbids imports in the code that ships. A path also covers those below
// it, and muster's own are given without the module's name.
type rule struct {
	from, never []string
	// direct allows what comes in by way of another of muster's packages.
	direct bool
	why    string
}

var rules = []rule{
	{
		from:  []string{"client", "api", "events", "fault", "schemas"},
		never: []string{pebble, natsServer},
		why:   "other people's programs import these, and should not link a database or a broker",
	},
	{
		from:  []string{"api", "events", "fault"},
		never: []string{"internal", "client", "projections", "dispatcher", "reconciler", natsClient},
		why:   "the contracts are what everything else depends on, so they depend on none of it",
	},
	{
		from:   []string{"dispatcher", "reconciler", "internal/core"},
		never:  []string{"net", "os", "syscall", "golang.org/x/sys", "crypto/rand", "math/rand", natsClient, natsServer, pebble, "github.com/coder/websocket"},
		direct: true,
		why:    "a decision is a pure function of state, input and time, which is what lets it be simulated",
	},
	{
		from:  []string{"projections", "dispatcher", "reconciler", "internal/core"},
		never: []string{natsClient, natsServer, "internal/server/workspace"},
		why:   "folding and deciding have no side effects, so a replay sends and starts nothing",
	},
	{
		from:  []string{"projections"},
		never: []string{"dispatcher", "reconciler"},
		why:   "read models are the fold of the log, whatever today's policy would have decided",
	},
	{
		from: []string{
			"api", "events", "fault", "client", "projections", "dispatcher", "reconciler",
			"internal/core", "internal/server/workspace", "internal/storage/journal", "internal/storage/directory", "internal/wire",
		},
		never: []string{"internal/server/relaycast"},
		why:   "Relaycast's quirks stay in its adapter and never shape the core",
	},
	{
		from:  []string{"internal/verify"},
		never: []string{"dispatcher", "reconciler", "internal/core", "projections"},
		why:   "a checker that shares code with what it checks cannot disagree with it",
	},
	{
		from:  []string{"cmd"},
		never: []string{"testing", "github.com/invopop/jsonschema"},
		why:   "test helpers and the schema generator's libraries do not belong in the binary",
	},
}

func TestImportDirections(t *testing.T) {
	imports := readImports(t)
	for _, r := range rules {
		for _, chain := range r.violations(imports) {
			t.Errorf("%s is forbidden: %s", chain, r.why)
		}
	}
}

func TestARuleFindsAnIndirectImport(t *testing.T) {
	imports := readImports(t)
	r := rule{from: []string{"internal/storage/directory"}, never: []string{"internal/storage/journal", "fault"}, direct: true}
	if got := r.violations(imports); len(got) != 2 {
		t.Errorf("direct imports: %q", got)
	}
	r = rule{from: []string{"internal/testing/natstest"}, never: []string{natsServer}}
	if got, want := r.violations(imports), "internal/testing/natstest -> internal/storage/natsd -> "+natsServer+"/v2/server"; !slices.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// violations returns a chain of imports for each forbidden package that is reached.
func (r rule) violations(imports map[string][]string) (chains []string) {
	seen := map[string]bool{}
	var visit func(pkg, chain string)
	visit = func(pkg, chain string) {
		if seen[pkg] {
			return
		}
		seen[pkg] = true
		for _, imported := range imports[pkg] {
			if within(imported, r.never) {
				chains = append(chains, chain+" -> "+imported)
			} else if !r.direct {
				visit(imported, chain+" -> "+imported)
			}
		}
	}
	for _, pkg := range slices.Sorted(maps.Keys(imports)) {
		if within(pkg, r.from) {
			visit(pkg, pkg)
		}
	}
	return chains
}

func within(pkg string, roots []string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return strings.HasPrefix(pkg+"/", root+"/") })
}

// readImports returns what each of muster's packages imports, tests aside. It
// reads the source, so every platform's files count and a change to one voids
// the cached result of this test.
func readImports(t *testing.T) map[string][]string {
	t.Helper()
	imports := map[string][]string{}
	err := fs.WalkDir(os.DirFS("."), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if name == "schemas/internal/generate" {
			return fs.SkipDir // a program, which nothing can import
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		pkg := path.Dir(name)
		for _, spec := range file.Imports {
			imported, quoteErr := strconv.Unquote(spec.Path.Value)
			err = errors.Join(err, quoteErr)
			if imported = strings.TrimPrefix(imported, module); !slices.Contains(imports[pkg], imported) {
				imports[pkg] = append(imports[pkg], imported)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return imports
}
