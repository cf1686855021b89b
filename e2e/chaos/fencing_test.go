package chaos_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

var unfencedFlag = flag.Bool("chaos.unfenced", false, "build muster with its fencing cut out, and require that the harness notices")

// cut replaces one piece of a source file, in a build's overlay only.
type cut struct{ file, old, replacement string }

// fences are all that keep a deposed owner from acting.
var fences = []cut{
	{"internal/storage/journal/append.go", "jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(first-1, 10)}", ""},
	{"internal/server/workspace/confirm.go", "round.err = w.reachEnd()", ""},
	{"internal/server/tenants/locate.go", "case t.cfg.Leases.Unrenewed() >= lease.Term:", "case false:"},
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overlay returns a file for `go build -overlay`.
func overlay(t *testing.T, cuts []cut) string {
	dir, replace := t.TempDir(), map[string]string{}
	for _, c := range cuts {
		path, err := filepath.Abs(filepath.Join("..", "..", c.file))
		must(t, err)
		source, err := os.ReadFile(path)
		must(t, err)
		if strings.Count(string(source), c.old) != 1 {
			t.Fatalf("%s does not have exactly one %q", c.file, c.old)
		}
		replace[path] = filepath.Join(dir, filepath.Base(path))
		must(t, os.WriteFile(replace[path], []byte(strings.Replace(string(source), c.old, c.replacement, 1)), 0o600))
	}
	encoded, err := json.Marshal(struct{ Replace map[string]string }{replace})
	must(t, err)
	path := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(path, encoded, 0o600))
	return path
}

func TestTheHarnessFailsWithoutFencing(t *testing.T) {
	t.Parallel()
	unfenced := overlay(t, fences) // before the skip, so that the cuts keep up with the code
	if !*unfencedFlag {
		t.Skip("it builds a second muster: ask with -chaos.unfenced")
	}
	binary := filepath.Join(t.TempDir(), "muster")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-overlay", unfenced, "-o", binary, "../../cmd/muster").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	harness := exec.Command(os.Args[0], "-test.run=^TestADeposedOwnerWakes$", "-chaos.faults=10")
	harness.Env = append(os.Environ(), "MUSTER_BIN="+binary)
	out, err := harness.CombinedOutput()
	if err == nil || !strings.Contains(string(out), violation) {
		t.Fatalf("the harness found no violation (%v):\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		if strings.Contains(line, violation) || strings.Contains(line, ") fault ") {
			t.Log(strings.TrimSpace(line))
		}
	}
}
