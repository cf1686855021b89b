package cluster_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/storage/natsauth"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
)

func TestSubscribersHaveTheSameRightsOnACluster(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	rightstest.Run(t, rightstest.Deployment{NATSURL: c.NATSURLs(), AdminToken: c.Servers[0].AdminToken, Client: c.Servers[0].Client})
}

func refuses(t *testing.T, s *rig.Server, mentions ...string) {
	t.Helper()
	result := s.Run()
	for _, mention := range mentions {
		if result.Status == 0 || !strings.Contains(result.Stderr, mention) {
			t.Errorf("the server ended with status %d, and did not say %q:\n%s", result.Status, mention, result.Stderr)
		}
	}
}

func TestAClusterThatDoesNotSyncIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.New(t).NewCluster(rig.ClusterOptions{NATSConfig: "jetstream {store_dir: $NATS_STORE}"})
	for _, n := range c.NATS {
		n.Start()
	}
	refuses(t, c.Servers[0], "the NATS server nats-", "sync_interval: always")
}

func TestAServerWithOtherSecretsOrAnotherServersURLIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{Servers: 1})
	first := c.Servers[0]

	stranger := c.AddServer()
	identity, err := natsauth.NewIdentity()
	check(t, err)
	stranger.Env = append(stranger.Env, "MUSTER_NATS_SEED="+identity.Seed)
	refuses(t, stranger, "NATS refused", "MUSTER_NATS_SEED")

	unsealed := c.AddServer()
	unsealed.Env = append(unsealed.Env, "MUSTER_SEAL_KEY=another key, long enough")
	refuses(t, unsealed, "another sealing key")

	twin := c.AddServer("--advertise", first.URL)
	twin.Process.Start()
	c.Eventually("a server to stop", func() bool { return !first.Running() || !twin.Running() })
	if said := first.Stderr() + twin.Stderr(); !strings.Contains(said, "advertises the same URL") {
		t.Errorf("the servers said:\n%s", said)
	}
}

// No Docker engine is needed for this much of docker-compose.yml: its set-up script, and a node's command and health check.
func TestTheComposeFilesSetUp(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	s := r.Serve()
	env := slices.Concat(r.Environ(), []string{"MUSTER_URL=" + s.URL})
	for range 2 {
		setup := exec.Command("sh", "../../deploy/setup.sh", r.Path("keys"), "node-1")
		setup.Env = slices.Concat(env, []string{"MUSTER_ADMIN_TOKEN=" + s.AdminToken, "PATH=" + filepath.Dir(rig.Binary(t)) + ":" + rig.ToolPath()})
		if out, err := setup.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	node := r.Command("node", "run", "--data", r.Path("node"), "--token-file", r.Path("keys/node-1/token"), "--harness", "sh=sh")
	node.Env = slices.Concat(env, []string{"MUSTER_NAME=node-1"})
	node.Start()
	r.Eventually("the node's health check to pass", func() bool {
		health := r.Command("nodes", "node-1", "--json", "--token-file", r.Path("keys/node-1/health"))
		health.Env = node.Env
		return regexp.MustCompile(`"ready": *true`).MatchString(health.Run().Stdout)
	})
}
