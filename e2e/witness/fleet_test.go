// Package witness_test does to a real node what other programs and people do to a machine,
// and holds what muster then says against the process table.
package witness_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/testing/rig"
)

// fleet is a server with one node, which has the workspace key and so can always enrol again.
type fleet struct {
	*rig.Workspace
	node *rig.Node
}

func newFleet(t *testing.T, prepare ...func(*fleet)) *fleet {
	t.Parallel()
	f := &fleet{Workspace: rig.Start(t)}
	f.node = f.NewNode("alpha")
	f.node.Env = append(f.node.Env, "MUSTER_TOKEN="+f.Key)
	for _, change := range prepare {
		change(f)
	}
	f.startNode()
	return f
}

// ofTheRelease has the node run the last release.
func ofTheRelease(f *fleet) { f.node.Program = rig.ReleaseBinary(f.T, rig.Releases[0]) }

// startNode returns once this run of the daemon has linked.
func (f *fleet) startNode() {
	f.T.Helper()
	links := func() int { return strings.Count(f.node.Stderr(), `"message":"linked"`) }
	before := links()
	f.node.Start()
	f.Eventually("the node to link", func() bool {
		if !f.node.Running() {
			f.T.Fatalf("the node ended with status %d", f.node.Wait())
		}
		return links() > before
	})
}

// agent is a launch, with each of its processes as the kernel knows it.
type agent struct {
	client.Spawned
	dir               string
	shim, main, child proc.ID
}

// spawn starts an agent that outlives its shim, and has an orphan with an empty environment.
func (f *fleet) spawn(name string) agent {
	f.T.Helper()
	pidFile := f.Path(name + ".pid")
	a := agent{Spawned: f.Spawn(name, fmt.Sprintf(`(env -i sleep 3600 & echo $! >%s); exec sleep 3600`, pidFile))}
	a.dir = filepath.Join(f.node.Data, "agents", a.AgentID)
	state, err := shim.Handle{Dir: a.dir}.Recorded()
	f.must(err)
	a.shim, a.main = state.Shim, state.Agent
	f.Eventually("the agent's child", func() bool {
		text, _ := os.ReadFile(pidFile)
		pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
		a.child, _ = proc.Identify(pid)
		return a.child.Alive()
	})
	return a
}

func (a agent) anyAlive() bool {
	return slices.ContainsFunc([]proc.ID{a.shim, a.main, a.child}, proc.ID.Alive)
}

// release fails the test on a false proof, and reports whether there was a proof.
func (f *fleet) release(a agent) (confirmed bool) {
	f.T.Helper()
	out, err := f.Client.Release(f.Context(), api.ReleaseInput{AgentID: a.AgentID}, nil)
	f.must(err)
	if out.Confirmed && a.anyAlive() {
		f.T.Fatalf("the release of %s is confirmed, and its shim, process and child live: %t, %t, %t", a.Name, a.shim.Alive(), a.main.Alive(), a.child.Alive())
	}
	return out.Confirmed
}

func (f *fleet) releaseWithProof(a agent) {
	f.T.Helper()
	if !f.release(a) {
		f.T.Errorf("the release of %s is unconfirmed", a.Name)
	}
}

// wantHealthy fails the test unless the agents run and are on the roster.
func (f *fleet) wantHealthy(agents ...agent) {
	f.T.Helper()
	for _, a := range agents {
		listed, err := f.Client.Agent(f.Context(), a.AgentID, nil)
		f.must(err)
		if listed.Exit != nil || !a.main.Alive() || !a.child.Alive() {
			f.T.Fatalf("%s has the exit %+v, and its process and child live: %t, %t", a.Name, listed.Exit, a.main.Alive(), a.child.Alive())
		}
	}
}

func (f *fleet) awaitFile(path string) {
	f.T.Helper()
	f.Eventually(path, func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}

func (f *fleet) wantText(what, got, want string) {
	f.T.Helper()
	if !strings.Contains(got, want) {
		f.T.Errorf("%s = %q, want %q in it", what, got, want)
	}
}

func (f *fleet) must(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

func (f *fleet) awaitText(path, want string) {
	f.T.Helper()
	f.Eventually(want+" in "+path, func() bool {
		text, _ := os.ReadFile(path)
		return strings.Contains(string(text), want)
	})
}
