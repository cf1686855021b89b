package cluster_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/lease"
	"github.com/muster/muster/internal/testing/rig"
)

func TestRemovalReachesEveryServerEvenOneThatWasDown(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	absent := c.AddServer()
	w := c.Workspace("acme")
	w.Unreadable = true
	write(t, w.Client)
	absent.Start()
	hasFiles := func(s *rig.Server) bool {
		files, err := filepath.Glob(filepath.Join(s.Data, "projections", "*"+w.ID))
		check(t, err)
		return len(files) > 0
	}
	for _, s := range c.Servers {
		c.Eventually("read models on "+s.URL, func() bool { return hasFiles(s) })
	}
	absent.Kill()
	owner := c.Owner(w)
	standby := c.Other(owner)
	workspaces := func(args ...string) rig.Result {
		p := c.Command(append([]string{"workspaces", "--url", standby.URL}, args...)...)
		p.Env = append(p.Env, "MUSTER_ADMIN_TOKEN="+standby.AdminToken, "MUSTER_YES=true")
		return p.Run()
	}

	if out := workspaces("list"); out.Status != 0 || !strings.Contains(out.Stdout, w.ID) {
		t.Errorf("list: %+v", out)
	}
	if out := workspaces("rm", "acme"); out.Status != 2 || !strings.Contains(out.Stderr, "--yes") {
		t.Fatalf("rm with no confirmation: %+v", out)
	}
	if out := workspaces("rm", "acme", "--yes"); out.Status != 0 || !strings.Contains(out.Stdout, w.ID) {
		t.Fatalf("rm: %+v", out)
	}
	absent.Start()
	for _, s := range c.Servers {
		c.Eventually("the deletion of the read models on "+s.URL, func() bool { return !hasFiles(s) })
		if _, err := s.Client(w.Key).Workspace(c.Context()); !errors.Is(err, fault.Unauthorized) {
			t.Errorf("the key on %s: %v", s.URL, err)
		}
	}
	c.AskNATS("the deletion of the log and the claim", func(ctx context.Context, js jetstream.JetStream) bool {
		_, logErr := js.Stream(ctx, journal.StreamName(w.ID))
		leases, err := js.KeyValue(ctx, lease.Bucket)
		if err == nil {
			_, err = leases.Get(ctx, "owner."+w.ID)
		}
		return errors.Is(logErr, jetstream.ErrStreamNotFound) && errors.Is(err, jetstream.ErrKeyNotFound)
	})
	write(t, c.Workspace("acme").Client)
}
