// Package rig runs the real muster binary for black-box tests.
//
//	w := rig.Start(t)          // muster serve, and a workspace
//	w.Node("alpha")            // muster node run, with the harness "sh"
//	agent := w.Spawn("w1", "sleep 600")
//	w.Server.Kill()            // kill -9
//	w.Server.Start()           // same address, same data
//
// When a test ends, the rig validates every event of every workspace against
// package schemas, checks each log as `muster verify` does, ends every process
// that the test caused, agents and shims included, and prints the logs if the
// test failed.
//
// The binary is built once and shared by all test packages. MUSTER_BIN names
// one to use in its place, such as a build with -race.
package rig

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is far above what a loaded machine needs, so
// that reaching it means a hang.
const Patience = 90 * time.Second

// Rig owns the processes and files of one test.
type Rig struct {
	T testing.TB
	// Dir is the home and working directory of every process.
	Dir string
	// Env is added to the environment of processes made from now on.
	Env []string

	trust *tls.Config // set by UseTLS

	mu         sync.Mutex
	processes  []*Process
	workspaces []*Workspace
	claims     []net.PacketConn
	// atEnd runs after the logs have been checked, which may need what it closes.
	atEnd []func()
}

// New returns a rig with nothing running.
func New(t testing.TB) *Rig {
	t.Helper()
	Binary(t) // first, as a build can take longer than any wait is allowed
	// t.TempDir holds the test's name, which can push a Unix socket's path over its limit.
	dir, err := os.MkdirTemp("", "rig") //nolint:usetesting // see above
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		t.Fatal(err)
	}
	r := &Rig{T: t, Dir: dir}
	t.Cleanup(func() {
		for _, claim := range r.claims {
			claim.Close()
		}
		for _, closer := range r.atEnd {
			closer()
		}
		r.must(os.RemoveAll(dir))
	})
	t.Cleanup(r.endProcesses)
	t.Cleanup(func() {
		for _, w := range r.workspaces {
			w.validateEvents()
			w.verifyPromises()
		}
	})
	return r
}

// Start runs a server with the given flags, and returns a workspace on it.
func Start(t testing.TB, serveFlags ...string) *Workspace {
	t.Helper()
	return New(t).Serve(serveFlags...).Workspace("test")
}

// Context returns a context that ends after [Patience]. It works during clean-up too.
func (r *Rig) Context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	r.T.Cleanup(cancel)
	return ctx
}

// Path returns the path of a file in the rig's directory.
func (r *Rig) Path(name string) string { return filepath.Join(r.Dir, name) }

// WriteFile writes a file in the rig's directory and returns its path.
func (r *Rig) WriteFile(name, content string) string {
	r.T.Helper()
	r.must(os.WriteFile(r.Path(name), []byte(content), 0o600))
	return r.Path(name)
}

// Eventually waits for a condition that no event announces, such as a file or a port.
func (r *Rig) Eventually(what string, holds func() bool) {
	r.T.Helper()
	tick := time.NewTicker(20 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(Patience); !holds(); <-tick.C {
		if time.Now().After(deadline) {
			r.T.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Environ is the whole environment of a process: nothing of the developer's own muster set-up gets in.
func (r *Rig) Environ() []string {
	return slices.Concat([]string{"PATH=" + ToolPath(), "HOME=" + r.Dir, "TMPDIR=" + r.Dir, "LANG=C.UTF-8"}, r.Env)
}

func (r *Rig) must(err error) {
	r.T.Helper()
	if err != nil {
		r.T.Fatal(err)
	}
}
