// Package upgrade_test upgrades each release, built from git, to this source while its agents run.
package upgrade_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// The subtests do not run side by side: a fork in one would hold the other's new file open, and Linux would not run it.
func TestBinariesAreReplacedUnderRunningAgents(t *testing.T) {
	for _, commit := range rig.Releases {
		for _, order := range [][]string{{"server", "node"}, {"node", "server"}} {
			t.Run(commit+"/"+strings.Join(order, " then "), func(t *testing.T) { upgrade(t, commit, order) })
		}
	}
}

func upgrade(t *testing.T, commit string, order []string) {
	older, newer := rig.ReleaseBinary(t, commit), rig.Binary(t)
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
	nodeIsOld := func() bool { return strings.Contains(w.Muster("nodes").Run().Stdout, commit) }
	w.Eventually("the node to show the release's version", nodeIsOld)

	names := []string{"first"}
	w.Spawn("first", "cat >"+w.Path("mail"))
	w.Spawn("exits", "until [ -e "+w.Path("go")+" ]; do sleep 0.1; done; exit 7")
	for _, part := range order {
		install(t, newer, r.Path(part))
		w.Spawn("before-"+part, "sleep 600") // An old daemon starts the new binary as its shim.
		if part == "server" {
			server.Stop()
			server.Start()
		} else {
			node.Stop()
			node.Start()
			w.Eventually("the node to show its new version", func() bool { return !nodeIsOld() })
		}
		w.AwaitReady(node)
		w.Spawn("after-"+part, "sleep 600")
		names = append(names, "before-"+part, "after-"+part)
		useCommandLine(w, older, "old-"+part)
		useCommandLine(w, newer, "new-"+part)
	}

	for _, e := range w.Events(events.TypeAgentExited) {
		if name := e.Refs().AgentName; name == "exits" || slices.Contains(names, name) {
			t.Fatalf("the upgrade caused an exit: %+v", e.Data)
		}
	}
	var writers []string
	for _, e := range w.Events(events.TypeWriterStarted) {
		writers = append(writers, e.Data.(*events.WriterStarted).Version)
	}
	if old := rig.ReleaseVersion(commit); len(writers) != 2 || writers[0] != old || writers[1] == old {
		t.Errorf("the log's writers were %v, want %s and then another", writers, old)
	}
	replaceKey(w)
	w.WriteFile("go", "")
	if exit := w.AwaitExit("exits"); exit.ExitCode == nil || *exit.ExitCode != 7 || !exit.Confirmed {
		t.Errorf("the exit of an agent from before the upgrade is %+v", exit)
	}
	for _, name := range names {
		_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: name}, nil)
		if exit := w.AwaitExit(name); err != nil || exit.Reason != events.ExitReleased || exit.Signal == "" || !exit.Confirmed {
			t.Errorf("%s was not alive until its release: %+v, %v", name, exit, err)
		}
	}
}

// replaceKey rotates and then revokes the key that the release made, and goes on with a new one.
func replaceKey(w *rig.Workspace) {
	w.T.Helper()
	ctx := w.Context()
	next, createErr := w.Client.CreateKey(ctx, api.NewKey{Name: "next"})
	rotated, rotateErr := w.Client.RotateKey(ctx, api.DefaultKeyName, api.KeyRotation{})
	if err := errors.Join(createErr, rotateErr, w.Server.Client(rotated.Token).RevokeKey(ctx, api.DefaultKeyName)); err != nil {
		w.T.Fatal(err)
	}
	for _, ended := range []string{w.Key, rotated.Token} {
		if _, err := w.Server.Client(ended).WhoAmI(ctx); !errors.Is(err, fault.Unauthorized) {
			w.T.Errorf("a secret of the release's key got %v", err)
		}
	}
	w.Key, w.Client = next.Token, w.Server.Client(next.Token)
}

// useCommandLine takes an agent through its life with one build's commands, and mails the release's own shim.
func useCommandLine(w *rig.Workspace, program, name string) {
	w.T.Helper()
	for _, step := range []struct {
		args []string
		want string
	}{
		{[]string{"spawn", "sh", "--name", name, "--stable", "0s", "--", "-c", "echo hello; sleep 600"}, name},
		{[]string{"agents"}, name},
		{[]string{"nodes"}, "alpha"},
		{[]string{"dm", "first", "mail from " + name}, ""},
		{[]string{"release", name}, name},
		{[]string{"logs", name}, ""},
		{[]string{"why", name}, name},
		{[]string{"invocations"}, "release"},
		{[]string{"events"}, "agent.exited"},
	} {
		command := w.Muster(step.args...)
		command.Program = program
		if got := command.Run(); got.Status != 0 || !strings.Contains(got.Stdout, step.want) {
			w.T.Fatalf("%s, as %s, gave %+v", command, name, got)
		}
	}
	w.Eventually("the mail to reach the first agent", func() bool {
		mail, _ := os.ReadFile(w.Path("mail"))
		return strings.Count(string(mail), "mail from "+name) == 1
	})
}

// install puts a build at a path as a package manager does: by renaming it over the one that runs.
func install(t *testing.T, build, path string) {
	t.Helper()
	program, err := os.ReadFile(build)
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
