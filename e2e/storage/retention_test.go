package storage_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// trimAllSoFar empties the mailbox, and waits until all that has happened has been trimmed.
func trimAllSoFar(w *rig.Workspace) {
	w.T.Helper()
	mail, err := w.Client.Deliveries(w.Context(), client.DeliveryQuery{})
	check(w.T, err)
	if len(mail) > 0 {
		check(w.T, w.Client.AckThrough(w.Context(), mail[len(mail)-1].ID))
	}
	end := w.Now()
	addIdentities(w, "marker", 1)
	w.Eventually("the log to be trimmed", func() bool {
		start, err := w.Client.Earliest(w.Context()) // a trim can overtake it
		return err == nil && start.Sequence >= end.Sequence
	})
}

func TestATrimmedLogStillHoldsEverything(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--retain", "1s")
	node := w.Node("alpha")
	w.Spawn("gone", "sleep 600")
	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "gone"}, nil)
	check(t, err)
	w.Spawn("survivor", "sleep 600")
	trimAllSoFar(w)
	before, key, models := answers(w), sealKey(w), filepath.Join(w.Server.Data, "projections")
	restart := func(meanwhile func()) {
		t.Helper()
		w.Server.Stop()
		meanwhile()
		w.Server.Start()
		w.AwaitReady(node)
		sameAnswers(w, before)
	}
	w.Server.Args = append(w.Server.Args, "--retain", "0")
	restart(func() { check(t, os.RemoveAll(models)) })
	addIdentities(w, "after-the-snapshot", 2)
	before = answers(w)
	restart(func() {
		ends(t, w.Command("verify", "--data", w.Server.Data), 0, "not checked: events 1 to")
		ends(t, w.Command("rebuild", "--data", w.Server.Data), 0, "rebuilt")
	})
	ends(t, backUp(w, "muster.bak"), 0)
	restart(func() {
		check(t, os.RemoveAll(w.Server.Data))
		ends(t, w.Command("restore", "muster.bak", "--data", w.Server.Data), 0)
		with(w.Server.Process, "MUSTER_SEAL_KEY="+key)
	})

	refused(w, "/v1/events?after=0", fault.CursorTrimmed, "list again")
	refused(w, "/v1/events?after=4", fault.CursorTrimmed)
	ends(t, w.Muster("events"), 0, "after-the-snapshot1")
	ends(t, w.Muster("verify"), 0, "not checked: events 1 to", "not checked: the read models")
	// Tokens, names and running agents are all from before the trim.
	if released, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "survivor"}, nil); err != nil || !released.Confirmed {
		t.Errorf("the release gave %+v, %v", released, err)
	}
}

func TestAStandbyThatMissedATrimTakesOver(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{Flags: []string{"--retain", "1s"}})
	w := c.Workspace("test")
	addIdentities(w, "seen", 3)
	standby := c.Servers[1]
	standby.Stop()
	addIdentities(w, "missed", 3)
	trimAllSoFar(w)
	before := answers(w)
	ends(t, backUp(w, "muster.bak"), 0)

	standby.Args = append(standby.Args, "--retain", "0")
	standby.Start()
	c.Servers[0].Stop()
	w.Server = standby
	sameAnswers(w, before)
	c.Servers[0].Args = append(c.Servers[0].Args, "--retain", "0")
	ends(t, with(w.Command("rebuild", "--data", c.Servers[0].Data, "--nats", c.NATSURLs()), "MUSTER_NATS_SEED="+c.Secrets["MUSTER_NATS_SEED"]), 0, "rebuilt")
	if q := earliest(w); w.AwaitType(events.TypeWriterStarted, q.After).Sequence <= 3 {
		t.Error("the log was not trimmed")
	}
}

func TestATrimmedLogIsRestoredIntoACluster(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--retain", "1s")
	addIdentities(w, "trimmed", 3)
	trimAllSoFar(w)
	before := answers(w)
	ends(t, backUp(w, "muster.bak"), 0)
	w.Server.Stop()

	c := w.NewCluster(rig.ClusterOptions{Servers: 1})
	with(c.Servers[0].Process, "MUSTER_SEAL_KEY="+sealKey(w))
	c.Restore() // a server that is running already finds the workspaces as they are listed
	ends(t, with(w.Command("restore", "muster.bak", "--nats", c.NATSURLs()), "MUSTER_NATS_SEED="+c.Secrets["MUSTER_NATS_SEED"]), 0)
	w.Server, w.Client = c.Servers[0], c.Servers[0].Client(w.Key)
	sameAnswers(w, before)
	refused(w, "/v1/events?after=0", fault.CursorTrimmed)
	addIdentities(w, "late", 1)
}
