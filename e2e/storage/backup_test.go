package storage_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
)

// receiver is a webhook's endpoint. It counts the deliveries of each exit, by the agent's name.
type receiver struct {
	*httptest.Server
	mu    sync.Mutex
	exits map[string]int
}

func receiveExits(w *rig.Workspace) (*receiver, api.Subscription) {
	r := &receiver{exits: map[string]int{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		var e events.Event
		if body, _ := io.ReadAll(req.Body); json.Unmarshal(body, &e) == nil && req.Header.Get("X-Sealed") == "opened" {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.exits[e.Refs().AgentName]++
		}
	}))
	w.T.Cleanup(r.Close)
	subscription, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{
		URL: r.URL, Events: []string{string(events.TypeAgentExited)}, Format: api.FormatCloudEvents, Headers: map[string]string{"X-Sealed": "opened"},
	})
	check(w.T, err)
	return r, subscription
}

func (r *receiver) count(name string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.exits[name]
}

var allowLoopback = []string{"--webhook-allow", "127.0.0.1/32"}

func TestABackupOfTheEmbeddedServerCarriesOnInACluster(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, allowLoopback...)
	node := w.Node("alpha")
	hook, subscription := receiveExits(w)
	consumer, err := w.Client.CreateConsumer(w.Context(), api.NewConsumer{Name: "billing", EventTypes: []string{"agent.exited"}})
	check(t, err)
	for _, name := range []string{"acknowledged", "waiting"} {
		w.Spawn(name, "sleep 600")
		_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: name}, nil)
		check(t, err)
	}
	_, pull := rightstest.Pull(t, w.Server.NATSURL, consumer)
	rightstest.Take(t, pull)
	w.Eventually("the webhook's deliveries", func() bool {
		s, err := w.Client.Subscription(w.Context(), subscription.ID)
		return err == nil && s.Progress != nil && s.Progress.Pending == 0 && s.Progress.Unsettled == 0 && hook.count("waiting") == 1
	})
	w.Spawn("survivor", "until [ -e "+w.Path("go")+" ]; do sleep 0.1; done; exit 7")
	history, before := w.Events(), answers(w)
	ends(t, backUp(w, "muster.bak"), 0, w.ID)
	w.Server.Kill()

	c := w.NewCluster(rig.ClusterOptions{Servers: 1, Flags: allowLoopback})
	for _, n := range c.NATS {
		n.Start()
	}
	restore := func(key string) *rig.Process {
		return with(w.Command("restore", "muster.bak", "--nats", c.NATSURLs()), "MUSTER_NATS_SEED="+c.Secrets["MUSTER_NATS_SEED"], "MUSTER_SEAL_KEY="+key)
	}
	key := sealKey(w)
	ends(t, restore(c.Secrets["MUSTER_SEAL_KEY"]), 1, "another sealing key")
	ends(t, restore(key), 0, "Restored test")
	ends(t, restore(key), 1, "overwrites nothing")
	// The cluster's server takes the old one's address, so the node and the client find it.
	moved := c.Servers[0]
	moved.Args = append(moved.Args, "--listen", w.Server.URL[len("http://"):], "--advertise", w.Server.URL)
	moved.URL, w.Server = w.Server.URL, moved
	with(moved.Process, "MUSTER_SEAL_KEY="+key)
	moved.Start()
	w.AwaitReady(node)
	if replicas := c.StreamInfo(consumer.NATS.Stream).Config.Replicas; replicas != 3 {
		t.Errorf("the restored log has %d replicas", replicas)
	}

	sameAnswers(w, before)
	if got := w.Events()[:len(history)]; !reflect.DeepEqual(got, history) {
		t.Errorf("the events were %v, and are now %v", history, got)
	}
	w.WriteFile("go", "")
	exit := w.AwaitType(events.TypeAgentExited, history[len(history)-1].Cursor()).Data.(*events.AgentExited)
	if exit.AgentName != "survivor" || exit.ExitCode == nil || *exit.ExitCode != 7 {
		t.Errorf("the first exit after a cursor from before the move is %+v", exit)
	}
	_, pull = rightstest.Pull(t, c.NATSURLs(), consumer)
	for _, want := range []string{"waiting", "survivor"} {
		if got := rightstest.Take(t, pull).Refs().AgentName; got != want {
			t.Errorf("the consumer got the exit of %s, want %s", got, want)
		}
	}
	w.Eventually("the webhook to get the new exit", func() bool { return hook.count("survivor") > 0 })
	if n := hook.count("acknowledged") + hook.count("waiting"); n != 2 {
		t.Errorf("the webhook got the two old exits %d times", n)
	}
	ends(t, backUp(w, "cluster.bak"), 0, w.ID)
}

func TestABackupUnderLoadHoldsAllThatWasAnswered(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	ctx, stop := context.WithCancel(w.Context())
	var load sync.WaitGroup
	for caller := range 8 {
		load.Go(func() {
			for i := 0; i < 2000 && ctx.Err() == nil; i++ {
				_, _ = w.Client.CreateIdentity(ctx, api.NewIdentity{Name: fmt.Sprint("load-", caller, "-", i)})
			}
		})
	}
	addIdentities(w, "early", 20)
	answered := w.Now()
	var summary backup.Summary
	check(t, json.Unmarshal([]byte(ends(t, backUp(w, "muster.bak", "--json"), 0).Stdout), &summary))
	stop()
	load.Wait()
	addIdentities(w, "late", 3)
	history, last := w.Events(), summary.Workspaces[0].Last
	if info, err := os.Stat(w.Path("muster.bak")); err != nil || info.Mode().Perm() != 0o600 || last < answered.Sequence {
		t.Fatalf("the backup (%v, %v) ends at %d, and %s had been answered", info, err, last, answered)
	}

	key := sealKey(w)
	w.Server.Stop()
	ends(t, w.Command("restore", "muster.bak", "--data", w.Server.Data), 1, "overwrites nothing")
	check(t, os.RemoveAll(w.Server.Data))
	ends(t, w.Command("restore", "muster.bak", "--data", w.Server.Data), 0)
	ends(t, w.Command(w.Server.Args...), 1, "another sealing key")
	with(w.Server.Process, "MUSTER_SEAL_KEY="+key)
	w.Server.Start()
	if got := w.Events(); !reflect.DeepEqual(got[:len(got)-1], history[:last]) {
		t.Errorf("%d events were restored, want the first %d", len(got)-1, last)
	}
	// A subscriber that had read past the backup is told so, also once its sequence has been used again.
	refused(w, "/v1/events?after="+history[last+1].Cursor().String(), fault.CursorAhead)
	addIdentities(w, "again", 2)
	refused(w, "/v1/events?after="+history[last+1].Cursor().String(), fault.CursorMismatch)
}

func TestABackupThatFailsLeavesTheLastOne(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	ends(t, backUp(w, "muster.bak"), 0)
	good, err := os.ReadFile(w.Path("muster.bak"))
	check(t, err)
	ends(t, w.Muster("backup", "muster.bak"), 2, "admin token")
	ends(t, with(w.Muster("backup", "muster.bak"), "MUSTER_ADMIN_TOKEN=wrong"), 1, "admin token")
	ends(t, backUp(w, "muster.bak", "--skip", "ws_misspelt"), 1, "ws_misspelt")
	if err := w.Client.Backup(w.Context(), io.Discard); fault.From(err).Code != fault.Unauthorized {
		t.Errorf("a workspace key got %v", err)
	}
	if now, err := os.ReadFile(w.Path("muster.bak")); err != nil || !slices.Equal(now, good) {
		t.Errorf("the last backup was changed (%v)", err)
	}
	ends(t, w.Command("backup", "--check", "muster.bak"), 0, "is whole")
	w.WriteFile("cut.bak", string(good[:len(good)-20]))
	ends(t, w.Command("restore", "cut.bak", "--data", "restored"), 1, "damaged")
	if _, err := os.Stat(w.Path("restored")); err == nil {
		t.Error("the restore of a damaged backup wrote something")
	}
}

// earliest is where what is left of the log starts.
func earliest(w *rig.Workspace) client.EventQuery {
	w.T.Helper()
	start, err := w.Client.Earliest(w.Context())
	check(w.T, err)
	return client.EventQuery{After: start}
}
