package rig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

// Workspace is one workspace on a running server.
type Workspace struct {
	*Rig
	Server *Server
	// URLs, if set, are given to commands and nodes in place of the Server's.
	URLs []string
	ID   string
	Key  string
	// Client holds the workspace key.
	Client *client.Client
	// Unreadable excuses a test that destroys the log from the validation of its events.
	Unreadable bool
}

// Muster prepares a command that has the workspace's URL and key.
func (w *Workspace) Muster(args ...string) *Process {
	p := w.Command(args...)
	p.Env = append(p.Env, "MUSTER_URL="+cmp.Or(strings.Join(w.URLs, ","), w.Server.URL), "MUSTER_TOKEN="+w.Key)
	return p
}

// Node is a `muster node run` that keeps its data across restarts.
type Node struct {
	*Process
	Name string
	Data string
}

// Node starts a node with extra flags, and waits until it is ready. Beside any
// harness in the flags it has "sh", which takes the arguments "-c" and a script.
func (w *Workspace) Node(name string, flags ...string) *Node {
	w.T.Helper()
	n := w.NewNode(name, flags...)
	n.Start()
	w.AwaitReady(n)
	return n
}

// NewNode is Node that leaves the starting to the caller. The node has an
// enrolment token. Appending to its Env overrides MUSTER_URL, to put a proxy between.
func (w *Workspace) NewNode(name string, flags ...string) *Node {
	w.T.Helper()
	enrolment, err := w.Client.CreateEnrolment(w.Context(), api.NewEnrolment{Name: name})
	w.must(err)
	n := &Node{Name: name, Data: w.Path(name + "-" + w.ID[len(w.ID)-4:])}
	n.Process = w.Muster(slices.Concat([]string{"node", "run", "--name", name, "--data", n.Data, "--harness", "sh=sh"}, flags)...)
	n.Env = append(n.Env, "MUSTER_TOKEN="+enrolment.Token)
	return n
}

// AwaitReady waits until the server lists a node as ready.
func (w *Workspace) AwaitReady(n *Node) {
	w.T.Helper()
	ctx := w.Context()
	n.await("become ready", func() bool {
		node, err := w.Client.Node(ctx, n.Name)
		return err == nil && node.Ready
	})
}

// Script is the input that runs a shell script as an agent, with no stability window.
func Script(name, script string) api.SpawnInput {
	return api.SpawnInput{Name: name, Harness: "sh", Args: []string{"-c", script}, StableMs: new(int64(0))}
}

// Spawn runs a shell script as an agent, and fails the test unless that is confirmed.
func (w *Workspace) Spawn(name, script string) client.Spawned {
	w.T.Helper()
	spawned, err := w.Client.Spawn(w.Context(), Script(name, script), nil)
	w.must(err)
	return spawned
}

// AwaitExit returns the exit of an agent, by name or id.
func (w *Workspace) AwaitExit(agent string) events.AgentExited {
	w.T.Helper()
	exit, err := w.Client.WaitExit(w.Context(), agent)
	w.must(err)
	return exit
}
