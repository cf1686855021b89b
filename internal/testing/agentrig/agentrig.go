// Package agentrig runs the real Claude Code, Codex and Gemini CLI under a real muster.
//
//	func TestMain(m *testing.M) { agentrig.Main(m) }
//
//	f := agentrig.Start(t)                  // a server, a stub model and a scratch home
//	f.Node("alpha", "--harness", "claude")
//	f.Client.Spawn(ctx, api.SpawnInput{Harness: "claude", Cwd: f.Work, Task: "run: touch made"}, nil)
//
// These programs call their makers' hosts whatever their settings say. So they
// run only in a network namespace that has nothing but loopback, with a cleared
// environment and dummy keys, and only the copies that e2e/agents/install fetched.
package agentrig

import (
	"fmt"
	"os"
	"testing"

	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

// ProgramsVariable names the directory that e2e/agents/install prints.
const ProgramsVariable = "MUSTER_AGENT_PROGRAMS"

// Main runs a package's tests, in a network namespace of their own if the programs are there to run.
func Main(m *testing.M) {
	if os.Getenv(ProgramsVariable) != "" {
		if err := Isolate(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

// Fleet is a workspace whose nodes find the real agents on their PATH, logged in to Model.
type Fleet struct {
	*rig.Workspace
	Home
	Model *modelstub.Stub
}

// Start runs a server with the given flags, or skips the test if the programs are not named.
func Start(t testing.TB, serveFlags ...string) *Fleet {
	t.Helper()
	r, home, model := New(t)
	return &Fleet{Workspace: r.Serve(serveFlags...).Workspace("test"), Home: home, Model: model}
}

// New is Start with no server.
func New(t testing.TB) (*rig.Rig, Home, *modelstub.Stub) {
	t.Helper()
	programs := os.Getenv(ProgramsVariable)
	if programs == "" {
		t.Skipf("skipping the real coding agents: set %s=$(e2e/agents/install), which needs npm on Linux", ProgramsVariable)
	}
	model := modelstub.Start()
	t.Cleanup(model.Close)
	r := rig.New(t)
	home, err := NewHome(r.Dir, programs, rig.Binary(t), model.URL)
	if err != nil {
		t.Fatal(err)
	}
	r.Env = append(r.Env, home.Variables...)
	return r, home, model
}
