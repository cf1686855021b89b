// Package cluster_test runs muster on the three NATS servers of deploy/nats.
package cluster_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/rig"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// write returns once c has had a write acknowledged, with the name of the identity that it made.
func write(t testing.TB, c *client.Client) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	for {
		name := rand.Text()
		if _, err := c.CreateIdentity(ctx, api.NewIdentity{Name: name}); ctx.Err() != nil || !errors.Is(err, fault.OutcomeUnknown) {
			check(t, err)
			return name
		}
	}
}

// fleet is a workspace with a node on each muster server, and an agent on each node.
type fleet struct {
	*rig.Workspace
	agents []string
}

func newFleet(c *rig.Cluster) fleet {
	f := fleet{Workspace: c.Workspace("fleet")}
	for i, s := range c.Servers {
		node := f.NodeVia(s.URL+","+c.Other(s).URL, fmt.Sprint("node-", i))
		in := rig.Script(fmt.Sprint("agent-", i), "sleep 600")
		in.Node = node.Name
		_, err := f.Client.Spawn(f.Context(), in, nil)
		check(c.T, err)
		f.agents = append(f.agents, in.Name)
	}
	return f
}

// unharmed fails unless every node still answers for its agent, and none was ever offline.
func (f fleet) unharmed() {
	f.T.Helper()
	if harm := f.Events(events.TypeNodeOffline, events.TypeAgentExited); len(harm) > 0 {
		f.T.Fatalf("the log has %s: %+v", harm[0].Type(), harm[0].Data)
	}
	for _, agent := range f.agents {
		released, err := f.Client.Release(f.Context(), api.ReleaseInput{Name: agent, DeadlineMs: rig.Patience.Milliseconds()}, nil)
		if err != nil || !released.Confirmed {
			f.T.Fatalf("releasing %s: %+v, %v", agent, released, err)
		}
	}
	if offline := f.Events(events.TypeNodeOffline); len(offline) > 0 {
		f.T.Errorf("a healthy node was marked offline: %+v", offline[0].Data)
	}
}

func (f fleet) holds(names ...string) {
	f.T.Helper()
	for _, name := range names {
		if _, err := f.Client.Agent(f.Context(), name, nil); err != nil {
			f.T.Errorf("the acknowledged write of %s: %v", name, err)
		}
	}
}

func TestAWorkspaceOutlivesItsOwnerAndItsLeader(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{Flags: []string{"--webhook-allow", "127.0.0.1", "--webhook-stall-after", "2s"}})
	f := newFleet(c)
	if replicas := c.StreamInfo(journal.StreamName(f.ID)).Config.Replicas; replicas != 3 {
		t.Errorf("the log has %d replicas", replicas)
	}
	owner := c.Owner(f.Workspace)
	other := c.Other(owner)
	viaOther := other.Client(f.Key)
	start := f.Now()
	followed := make(chan string, 100)
	go func() {
		defer close(followed)
		for e, err := range viaOther.Follow(t.Context(), client.EventQuery{After: start, Types: []events.Type{events.TypeIdentityRegistered}}) {
			if err == nil {
				followed <- e.Refs().AgentName
			}
		}
	}()
	readers := newReaders(t, c, f.Workspace)

	written := []string{write(t, viaOther)}
	owner.Kill()
	written = append(written, write(t, viaOther))
	if c.Owner(f.Workspace) != other {
		t.Fatal("the other server did not take over")
	}
	owner.Start()
	leader := c.LogLeader(f.Workspace)
	readers.leadFrom(leader)
	stopFlow := readers.flow()
	leader.Kill()
	written = append(written, write(t, f.Client))
	stopFlow()

	f.holds(written...)
	f.unharmed()
	readers.haveEverything()
	readers.outlastAStall()
	for len(written) > 0 { // other writes come between
		select {
		case name := <-followed:
			if name == written[0] {
				written = written[1:]
			}
		case <-time.After(rig.Patience):
			t.Fatalf("a stream through the other server missed %s", written[0])
		}
	}
}

func TestWorkspacesSpreadAndAreHandedOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	f := newFleet(c)
	all := []*rig.Workspace{f.Workspace, c.Workspace("b"), c.Workspace("c"), c.Workspace("d")}
	even := func() bool {
		owned := map[*rig.Server]int{}
		for _, w := range all {
			owned[c.Owner(w)]++
		}
		return owned[c.Servers[0]] == 2
	}
	c.Eventually("each server to own two workspaces", even)

	leaving := c.Owner(f.Workspace)
	leaving.Stop()
	if !strings.Contains(leaving.Stderr(), "no longer owns the workspace") {
		t.Error("the server did not give its workspaces up")
	}
	for _, w := range all {
		write(t, w.Client)
	}
	leaving.Start()
	c.Eventually("the returned server to get its share", even)
	f.unharmed()
}

// queue puts a request in the socket of a server that is paused, so that it is the first thing that the server sees.
func queue(t *testing.T, s *rig.Server, key, method, path, body string) (answer func() int) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "%s %s HTTP/1.1\r\nHost: muster\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", method, path, key, len(body), body)
	check(t, errors.Join(err, conn.SetDeadline(time.Now().Add(rig.Patience))))
	return func() (status int) {
		reply, err := io.ReadAll(conn)
		check(t, err)
		_, err = fmt.Sscanf(string(reply), "HTTP/1.1 %d", &status)
		check(t, err)
		return status
	}
}

func TestAPausedOwnerCommitsNothingAndServesNoStaleRead(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	w := c.Workspace("test")
	paused := c.Owner(w)
	successor := c.Other(paused).Client(w.Key)
	node := w.NodeVia(c.Other(paused).URL, "alpha") // its link is forwarded to the owner
	observer, err := successor.CreateObserverToken(w.Context(), api.NewObserverToken{Name: "o", Scopes: []string{api.ScopeAgents}})
	check(t, err)

	paused.Signal(syscall.SIGSTOP)
	name := write(t, successor)
	check(t, successor.RevokeObserverToken(w.Context(), observer.ID))
	_, err = successor.Spawn(w.Context(), rig.Script("w1", "sleep 600"), nil)
	for errors.Is(err, fault.HandlerUnavailable) && node.Running() { // until the node has linked again
		_, err = successor.Spawn(w.Context(), rig.Script("w1", "sleep 600"), nil)
	}
	check(t, err)
	takenOver, err := successor.Latest(w.Context())
	check(t, err)

	answers := map[int][]func() int{}
	for range 5 {
		answers[http.StatusOK] = append(answers[http.StatusOK], queue(t, paused, w.Key, "GET", "/v1/agents/"+name, ""))
		answers[http.StatusUnauthorized] = append(answers[http.StatusUnauthorized], queue(t, paused, observer.Token, "GET", "/v1/agents", ""))
		answers[http.StatusConflict] = append(answers[http.StatusConflict], queue(t, paused, w.Key, "POST", "/v1/agents", `{"name":"`+name+`"}`))
	}
	paused.Signal(syscall.SIGCONT)
	for want, queued := range answers {
		for _, answer := range queued {
			if got := answer(); got != want && got != http.StatusServiceUnavailable {
				t.Errorf("the woken server answered %d, want %d", got, want)
			}
		}
	}
	paused.AwaitOutput("no longer owns the workspace")
	write(t, paused.Client(w.Key))
	for _, e := range w.Events(events.TypeWriterStarted) {
		if e.Sequence > takenOver.Sequence && e.Data.(*events.WriterStarted).Server == paused.URL {
			t.Errorf("the woken server won the log back at %d", e.Sequence)
		}
	}
}

func TestTheMajorityGoesOnWithoutAnOwnerThatIsCutOff(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{Proxied: true})
	f := newFleet(c)
	owner := c.Owner(f.Workspace)
	before := write(t, f.Client)

	// The owner keeps the log's leader on its side, which goes on believing that it leads.
	c.Isolate(owner.Process, c.LogLeader(f.Workspace).Process)
	after := write(t, c.Other(owner).Client(f.Key))
	once, err := client.New(client.Config{URLs: []string{owner.URL}, Token: f.Key, RetryFor: time.Nanosecond})
	check(t, err)
	defer once.Close()
	if _, err := once.Agent(f.Context(), after, nil); !errors.Is(err, fault.Unavailable) {
		t.Errorf("a read on the cut-off side: %v", err)
	}
	f.unharmed()
	c.Restore()
	f.holds(before, after, write(t, owner.Client(f.Key)))
}

func TestANodeLeavesAPausedForwarderInTime(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	w := c.Workspace("test")
	owner := c.Owner(w)
	forwarder := c.Other(owner)
	node := w.NodeVia(forwarder.URL+","+owner.URL, "alpha")
	w.Client = owner.Client(w.Key)

	node.AwaitOutput("linked") // the server has it online a moment sooner
	forwarder.Signal(syscall.SIGSTOP)
	c.Eventually("the node to link again", func() bool { return strings.Count(node.Stderr(), "linked") > 1 })
	w.Spawn("w1", "sleep 600")
	fleet{Workspace: w, agents: []string{"w1"}}.unharmed()
}
