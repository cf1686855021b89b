// Package typescript_test runs the tests of sdk/typescript, and the manual's snippets, against a real server and node.
package typescript_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

// The snippets call their agent claude, so the stand-in has that name too.
const parrot = `
[harness.%s]
command = ["sh", %q]
terminal = true
task_via = "typed"
ready = "activity"
reports = true
reports_result = true
allow_keys = ["enter"]
deny_keys = ["esc"]
interrupt_keys = ["esc"]
`

func start(t *testing.T) *rig.Workspace {
	t.Parallel()
	w := rig.Start(t, "--webhook-allow=127.0.0.0/8")
	script, _ := filepath.Abs("testdata/parrot.sh")
	w.Node("alpha", "--config", w.WriteFile("node.toml", fmt.Sprintf(parrot, "parrot", script)+fmt.Sprintf(parrot, "claude", script)))
	return w
}

func runNode(w *rig.Workspace, env []string, args ...string) {
	w.T.Helper()
	node := w.Muster(args...)
	node.Program, node.Env = "node", append(node.Env, env...)
	if got := node.Run(); got.Status != 0 {
		w.T.Errorf("%s ended with status %d:\n%s%s", node, got.Status, got.Stdout, got.Stderr)
	}
}

func TestTheClientAndTheMCPServer(t *testing.T) {
	rig.TypeScriptProject(t)
	for _, suite := range []string{"failures", "client", "mcp"} {
		t.Run(suite, func(t *testing.T) {
			w := start(t)
			observer, err := w.Client.CreateObserverToken(w.Context(), api.NewObserverToken{Name: "watcher", Scopes: []string{api.ScopeAgents}})
			if err != nil {
				t.Fatal(err)
			}
			file, _ := filepath.Abs("../../sdk/typescript/dist/test/" + suite + ".test.js")
			runNode(w, []string{"MUSTER_BIN=" + rig.Binary(t), "OBSERVER_TOKEN=" + observer.Token}, "--test-reporter=spec", file)
		})
	}
}

func TestTheManualsSnippets(t *testing.T) {
	project := rig.TypeScriptProject(t)
	w := start(t)
	for n := 1; ; n++ {
		snippet := filepath.Join(project, fmt.Sprintf("snippet-%d.js", n))
		if _, err := os.Stat(snippet); err != nil && n > 1 {
			return
		}
		runNode(w, nil, snippet)
	}
}
