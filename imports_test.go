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

// The parts, as docs/architecture.md describes them.
var (
	contracts = []string{"api", "events", "fault"}
	deciders  = []string{"internal/core", "dispatcher", "reconciler"}
	core      = append([]string{"projections"}, deciders...)
	shared    = []string{"internal/wire", "internal/secret", "internal/text", "internal/version"}
)

const (
	storage  = "internal/storage"
	server   = "internal/server"
	node     = "internal/node"
	cli      = "internal/cli"
	verify   = "internal/verify"
	testRigs = "internal/testing"
)

var rules = []rule{
	{
		from:  contracts,
		never: slices.Concat([]string{"internal", "client", natsClient}, core),
		why:   "the contracts are what everything else depends on, so they depend on none of it",
	},
	{
		from:  append([]string{"client", "schemas"}, contracts...),
		never: []string{pebble, natsServer},
		why:   "other people's programs import these, and should not link a database or a broker",
	},
	{
		from:  shared,
		never: append([]string{storage, server, node, cli, verify}, core...),
		why:   "every part may use these, so they use none",
	},
	{
		from:  core,
		never: []string{storage, server, node, cli, natsClient, natsServer},
		why:   "folding and deciding have no side effects, so a replay sends and starts nothing",
	},
	{
		from:   deciders,
		never:  []string{"net", "os", "syscall", "golang.org/x/sys", "crypto/rand", "math/rand", pebble, "github.com/coder/websocket"},
		direct: true,
		why:    "a decision is a pure function of state, input and time, which is what lets it be simulated",
	},
	{
		from:  []string{"projections"},
		never: []string{"dispatcher", "reconciler", "internal/core/decide", "internal/core/machine"},
		why:   "read models are the fold of the log, whatever today's policy would have decided",
	},
	{
		from:  []string{storage},
		never: []string{server, node, cli},
		why:   "storage keeps what it is given, and knows nothing of who serves it",
	},
	{
		from:  []string{server},
		never: []string{node + "/supervisor", node + "/shim", node + "/proc", node + "/harness", cli},
		why:   "the server knows a node only by what it says on the wire, and by the format of its logs",
	},
	{
		from:  []string{server + "/workspace", server + "/tenants", server + "/httpapi", server + "/nodelink", server + "/outbound"},
		never: []string{server + "/relaycast"},
		why:   "Relaycast's quirks stay in its adapter and never shape the rest",
	},
	{
		from:  []string{node},
		never: append([]string{storage, server, cli, pebble, natsServer, natsClient}, core...),
		why:   "a node knows the server only by what it says on the wire",
	},
	{
		from:  []string{node + "/shim"},
		never: []string{"net/http"},
		why:   "a shim starts before the libraries that need net/http are initialised, so that each agent costs less",
	},
	{
		from:  []string{"cmd"},
		never: []string{"schemas"},
		why:   "its validator would compile its metaschemas at the start of every shim and every command",
	},
	{
		from:  []string{verify},
		never: core,
		why:   "a checker that shares code with what it checks cannot disagree with it",
	},
	{
		from:  []string{"cmd"},
		never: []string{"testing", testRigs, "github.com/invopop/jsonschema"},
		why:   "test helpers and the schema generator's libraries do not belong in the binary",
	},
}

// A folder that no rule knows would be free of them all.
func TestEveryInternalFolderIsAPart(t *testing.T) {
	parts := slices.Concat(core, shared, []string{storage, server, node, cli, verify, testRigs})
	for pkg := range readImports(t) {
		if within(pkg, []string{"internal"}) && !within(pkg, parts) {
			t.Errorf("%s belongs to no part", pkg)
		}
	}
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
