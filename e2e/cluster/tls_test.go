package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
)

// exitArrives runs an agent on a node that links to url, and pulls its exit from NATS.
func exitArrives(t *testing.T, w *rig.Workspace, url string, secure nats.Option) {
	t.Helper()
	consumer, err := w.Client.CreateConsumer(w.Context(), api.NewConsumer{Name: "exits", EventTypes: []string{string(events.TypeAgentExited)}})
	check(t, err)
	w.NodeVia(url, "alpha")
	w.Spawn("w1", "true")
	conn, pull := rightstest.Pull(t, strings.Join(consumer.NATS.URLs, ","), consumer, secure)
	if _, err := conn.TLSConnectionState(); err != nil {
		t.Error(err)
	}
	if name := rightstest.Take(t, pull).Refs().AgentName; name != "w1" {
		t.Errorf("pulled the exit of %q", name)
	}
}

func TestTLSOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	cert := r.UseTLS()
	w := r.Serve().Workspace("test")
	exitArrives(t, w, w.Server.URL, nats.Secure(cert.Trust))

	for _, url := range []string{w.Server.URL, strings.Replace(w.Server.URL, "https", "http", 1)} {
		untrusting, err := client.New(client.Config{URLs: []string{url}, Token: w.Key})
		check(t, err)
		if _, err := untrusting.Latest(w.Context()); !errors.Is(err, fault.Unavailable) {
			t.Errorf("a client of %s that lacks the authority: %v", url, err)
		}
	}
	if _, err := rightstest.Dial(t, w.Server.NATSURL, nats.Token(w.Key)); err == nil {
		t.Error("a NATS client that lacks the authority connected")
	}
}

func TestTLSOnACluster(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	cert := r.UseTLS()
	c := r.NewCluster(rig.ClusterOptions{
		NATSConfig: fmt.Sprintf("tls {cert_file: %[1]q, key_file: %[2]q, ca_file: %[1]q, verify: true, timeout: 30}", cert.CertFile, cert.KeyFile),
		Flags:      []string{"--nats-ca-file", cert.CertFile, "--nats-tls-cert", cert.CertFile, "--nats-tls-key", cert.KeyFile},
	})
	c.Restore()
	w := c.Workspace("test")
	exitArrives(t, w, c.Other(c.Owner(w)).URL, func(o *nats.Options) error {
		return errors.Join(nats.RootCAs(cert.CertFile)(o), nats.ClientCert(cert.CertFile, cert.KeyFile)(o))
	})
	refuses(t, c.AddServer(), "--nats-ca-file")
	c.Servers = c.Servers[:2]
}
