// Package upgrade_test replaces the binaries of a server and a node under running agents.
package upgrade_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

const older, newer = "v1.0.0", "v1.1.0"

// install puts a build at a path as a package manager does: by renaming it over the one that runs.
func install(t *testing.T, version, path string) {
	t.Helper()
	program, err := os.ReadFile(rig.Stamped(t, version))
	if err == nil {
		err = os.WriteFile(path+".new", program, 0o700)
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The subtests do not run side by side: a fork in one would hold the other's new file open, and Linux would not run it.
func TestBinariesAreReplacedUnderRunningAgents(t *testing.T) {
	for _, order := range [][]string{{"server", "node"}, {"node", "server"}} {
		t.Run(strings.Join(order, " then "), func(t *testing.T) { upgrade(t, order) })
	}
}

func upgrade(t *testing.T, order []string) {
	r := rig.New(t)
	install(t, older, r.Path("server"))
	install(t, older, r.Path("node"))
	server := r.NewServer()
	server.Program = r.Path("server")
	server.Start()
	w := server.Workspace("test")
	node := w.NewNode("alpha")
	node.Program = r.Path("node")
	node.Start()
	w.AwaitReady(node)
	nodeShows := func(version string) {
		t.Helper()
		w.Eventually("muster nodes to show "+version, func() bool { return strings.Contains(w.Muster("nodes").Run().Stdout, version[1:]) })
	}
	nodeShows(older)

	names := []string{"first"}
	w.Spawn("first", "sleep 600")
	w.Spawn("exits", "until [ -e "+w.Path("go")+" ]; do sleep 0.1; done; exit 7")
	for _, part := range order {
		install(t, newer, r.Path(part))
		w.Spawn("before-"+part, "sleep 600") // an old daemon starts the new binary as its shim
		if part == "server" {
			server.Stop()
			server.Start()
		} else {
			node.Stop()
			node.Start()
			nodeShows(newer)
		}
		w.AwaitReady(node)
		w.Spawn("after-"+part, "sleep 600")
		names = append(names, "before-"+part, "after-"+part)
	}

	if exits := w.Events(events.TypeAgentExited); len(exits) > 0 {
		t.Fatalf("the upgrade caused an exit: %+v", exits[0].Data)
	}
	var writers []string
	for _, e := range w.Events(events.TypeWriterStarted) {
		writers = append(writers, e.Data.(*events.WriterStarted).Version)
	}
	if want := []string{older, newer}; !slices.Equal(writers, want) {
		t.Errorf("the log's writers were %v, want %v", writers, want)
	}
	w.WriteFile("go", "")
	if exit := w.AwaitExit("exits"); exit.ExitCode == nil || *exit.ExitCode != 7 || !exit.Confirmed {
		t.Errorf("the exit of an agent from before the upgrade is %+v", exit)
	}
	for _, name := range names {
		_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: name}, nil)
		if exit := w.AwaitExit(name); err != nil || exit.Reason != events.ExitReleased || exit.Signal == "" {
			t.Errorf("%s was not alive until its release: %+v, %v", name, exit, err)
		}
	}
}
