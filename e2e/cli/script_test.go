// Package cli_test holds the command line to its manual, with the real binary.
package cli_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/muster/muster/internal/testing/rig"
)

// TestScripts runs testdata/*.txtar. Beside testscript's own commands, a script has:
//
//	fleet [FLAG...]   start a server and the node "alpha", and set MUSTER_URL and MUSTER_TOKEN
//	stop-node         kill -9 that node
//	muster ARG...     run muster, and expect status 0
//	status N ARG...   run muster, and expect status N
//	capture NAME      set a variable to the last command's stdout
func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("testdata/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			s := &script{rig: rig.New(t), binary: rig.Binary(t)}
			testscript.RunT(inline{t}, testscript.Params{
				Files: []string{file},
				Setup: func(env *testscript.Env) error {
					env.Setenv("MUSTER_CONFIG_DIR", filepath.Join(env.WorkDir, "config"))
					env.Setenv("CLOSED_URL", "http://"+s.rig.FreeAddress())
					env.Setenv("BINARY", s.binary)
					env.Setenv("PATH", rig.ToolPath())
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){
					"fleet": s.fleet, "stop-node": s.stopNode, "muster": s.muster, "status": s.status, "capture": capture,
				},
			})
		})
	}
}

// inline runs a script on the goroutine of the test that owns its rig.
type inline struct{ *testing.T }

func (t inline) Run(_ string, script func(testscript.T)) { script(t) }
func (inline) Parallel()                                 {}
func (inline) Verbose() bool                             { return testing.Verbose() }

type script struct {
	rig    *rig.Rig
	binary string
	node   *rig.Node
}

func (s *script) fleet(ts *testscript.TestScript, _ bool, nodeFlags []string) {
	server := s.rig.Serve("--offline-after", "100ms")
	w := server.Workspace("test")
	s.node = w.Node("alpha", nodeFlags...)
	ts.Setenv("MUSTER_URL", server.URL)
	ts.Setenv("MUSTER_TOKEN", w.Key)
	ts.Setenv("ADMIN_TOKEN", server.AdminToken)
}

func (s *script) stopNode(*testscript.TestScript, bool, []string) { s.node.Kill() }

func (s *script) muster(ts *testscript.TestScript, negated bool, args []string) {
	s.status(ts, negated, append([]string{"0"}, args...))
}

func (s *script) status(ts *testscript.TestScript, negated bool, args []string) {
	want, err := strconv.Atoi(args[0])
	if err != nil || negated {
		ts.Fatalf("usage: status N ARG...")
	}
	got := 0
	if err := ts.Exec(s.binary, args[1:]...); err != nil {
		exit, exited := errors.AsType[*exec.ExitError](err)
		if !exited {
			ts.Fatalf("%v", err)
		}
		got = exit.ExitCode()
	}
	if got != want {
		ts.Fatalf("exit status %d, want %d", got, want)
	}
}

func capture(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], strings.TrimSuffix(ts.ReadFile("stdout"), "\n"))
}
