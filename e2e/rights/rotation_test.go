package rights_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
)

// A loaded machine can stall NATS or a timer, which says nothing of keys. A refusal of a key fails the test either way.
var strict = flag.Bool("strict", false, "try no request again, and have a key's connections end within a second of it")

func clientOf(t *testing.T, s *rig.Server, token string) *client.Client {
	if !*strict {
		return s.Client(token)
	}
	c, err := client.New(client.Config{URLs: []string{s.URL}, Token: token, RetryFor: -1})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// caller spawns, reads and releases through one server, with whichever secret it was last given.
type caller struct {
	client atomic.Pointer[client.Client]
	rounds atomic.Int64
}

func (c *caller) run(ctx context.Context, name string, stop *atomic.Bool) error {
	for !stop.Load() {
		in := rig.Script(fmt.Sprint(name, "-", c.rounds.Load()), "sleep 600")
		if _, err := c.client.Load().Spawn(ctx, in, nil); err != nil {
			return err
		}
		_, readErr := c.client.Load().Agent(ctx, in.Name, nil)
		_, releaseErr := c.client.Load().Release(ctx, api.ReleaseInput{Name: in.Name}, nil)
		if err := errors.Join(readErr, releaseErr); err != nil {
			return err
		}
		c.rounds.Add(1)
	}
	return nil
}

func TestAKeyIsRotatedUnderLoadAndRevokedOnEveryServer(t *testing.T) {
	t.Parallel()
	cluster := rig.New(t).Cluster(rig.ClusterOptions{})
	w := cluster.Workspace("test")
	first := w.Key
	node := w.NewNode("alpha", "--config", w.WriteFile("node.toml", "[harness.tty]\ncommand = [\"cat\"]\nterminal = true\nready = \"alive\"\nmail = \"off\"\n"))
	node.Env = append(node.Env, "MUSTER_TOKEN="+first) // It enrols with the key that is about to end.
	node.Start()
	w.AwaitReady(node)
	_, err := w.Client.Spawn(w.Context(), api.SpawnInput{Name: "resident", Harness: "tty", StableMs: new(int64(0))}, nil)
	must(t, err)

	second := rotateUnderLoad(t, cluster, w)
	admin := cluster.Other(cluster.Owner(w)).Client(w.Server.AdminToken) // Its request has to be forwarded.
	spare, err := admin.CreateWorkspaceKey(w.Context(), "test", api.NewKey{Name: "spare"})
	must(t, err)
	w.Key, w.Client = spare.Token, w.Server.Client(spare.Token)

	endsEverywhere(t, cluster, w, first, func() error { return w.Client.EndKeyOverlap(w.Context(), api.DefaultKeyName) })
	endsEverywhere(t, cluster, w, second, func() error { return w.Client.RevokeKey(w.Context(), api.DefaultKeyName) })

	if offline := w.Events(events.TypeNodeOffline); len(offline) > 0 {
		t.Errorf("the node went offline: %+v", offline[0].Data)
	}
	// The node traded the key for a token of its own, so it needs the key no more, even to start again.
	node.Stop()
	node.Start()
	w.AwaitReady(node)
	w.Spawn("after", "sleep 600")
	for _, e := range w.Events(events.TypeAgentExited) {
		if exit := e.Data.(*events.AgentExited); exit.Reason != events.ExitReleased || exit.AgentName == "resident" {
			t.Errorf("an agent was disturbed: %+v", exit)
		}
	}
}

// rotateUnderLoad rotates the first key while callers on every server use it, moves them over one by one, and returns the new secret.
func rotateUnderLoad(t *testing.T, cluster *rig.Cluster, w *rig.Workspace) string {
	var (
		stop    atomic.Bool
		running sync.WaitGroup
		callers = make([]caller, 2*len(cluster.Servers))
	)
	defer running.Wait()
	defer stop.Store(true)
	give := func(i int, secret string) {
		callers[i].client.Store(clientOf(t, cluster.Servers[i%len(cluster.Servers)], secret))
	}
	everyCallerGoesOn := func() {
		for i := range callers {
			from := callers[i].rounds.Load()
			w.Eventually("a caller's next rounds", func() bool { return t.Failed() || callers[i].rounds.Load() >= from+2 })
		}
	}
	for i := range callers {
		give(i, w.Key)
		running.Go(func() {
			if err := callers[i].run(t.Context(), fmt.Sprint("w", i), &stop); err != nil {
				t.Errorf("a request failed: %v", err)
			}
		})
	}
	everyCallerGoesOn()
	rotated, err := w.Client.RotateKey(w.Context(), api.DefaultKeyName, api.KeyRotation{OverlapMs: time.Hour.Milliseconds()})
	must(t, err)
	for i := range callers {
		if give(i, rotated.Token); i%2 == 1 {
			everyCallerGoesOn()
		}
	}
	return rotated.Token
}

// endsEverywhere opens every kind of connection with a secret, on every server, and holds `end` to ending them all.
func endsEverywhere(t *testing.T, cluster *rig.Cluster, w *rig.Workspace, secret string, end func() error) {
	ctx, header := w.Context(), http.Header{"Authorization": {"Bearer " + secret}}
	open := map[string]func(){} // Each returns when its connection has ended.
	for i, s := range cluster.Servers {
		c := clientOf(t, s, secret)
		viewer, err := c.Attach(ctx, "resident", &client.AttachOptions{ReadOnly: true})
		must(t, err)
		open[fmt.Sprint("attachment ", i)] = func() { _, _ = io.Copy(io.Discard, viewer); viewer.Close() }

		socket, _, err := websocket.Dial(ctx, s.URL+"/v1/ws", &websocket.DialOptions{HTTPHeader: header}) //nolint:bodyclose // The socket owns it.
		must(t, err)
		open[fmt.Sprint("WebSocket ", i)] = func() {
			for err := error(nil); err == nil; {
				_, _, err = socket.Read(ctx)
			}
		}

		req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/v1/events?after=latest", nil)
		must(t, err)
		req.Header = http.Header{"Authorization": header["Authorization"], "Accept": {"text/event-stream"}}
		stream, err := httpClient.Do(req) //nolint:bodyclose // It is closed below.
		must(t, err)
		open[fmt.Sprint("stream ", i)] = func() {
			defer stream.Body.Close()
			if sent, _ := io.ReadAll(stream.Body); stream.StatusCode != http.StatusOK || !strings.Contains(string(sent), string(fault.Unauthorized)) {
				t.Errorf("the stream ended with %d: %s", stream.StatusCode, sent)
			}
		}

		open[fmt.Sprint("wait ", i)] = func() {
			if _, err := c.WaitExit(ctx, "resident"); !errors.Is(err, fault.Unauthorized) {
				t.Errorf("the wait ended with %v", err)
			}
		}
	}
	for i, url := range strings.Split(cluster.NATSURLs(), ",") {
		open[fmt.Sprint("NATS connection ", i)] = rightstest.Connect(t, url, nats.Token(secret), nats.NoReconnect()).AwaitEnd
	}

	var mu sync.Mutex
	var waiting sync.WaitGroup
	ended := map[string]time.Time{}
	for name, await := range open {
		waiting.Go(func() {
			await()
			mu.Lock()
			defer mu.Unlock()
			ended[name] = time.Now()
		})
	}
	asked := time.Now()
	err := end()
	done := time.Now()
	for _, s := range cluster.Servers {
		if _, err := clientOf(t, s, secret).WhoAmI(ctx); !errors.Is(err, fault.Unauthorized) {
			t.Errorf("the first request after the end got %v", err)
		}
	}
	waiting.Wait()
	must(t, errors.Join(err, ctx.Err()))
	var longest time.Duration
	for name, at := range ended {
		if longest = max(longest, at.Sub(done)); at.Before(asked) || *strict && at.Sub(done) > time.Second {
			t.Errorf("%s ended %s after its key", name, at.Sub(done))
		}
	}
	t.Logf("the last of %d connections ended %s after its key", len(ended), longest)
}
