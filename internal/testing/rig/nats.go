package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsauth"
)

// NATSServer is a stock nats-server that keeps its addresses and data across restarts.
type NATSServer struct {
	*Process
	Name string
	// Addr is the host:port for clients.
	Addr string
	Data string
}

// natsBinary is the server that muster embeds, built as the program that operators run.
var natsBinary = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	return buildProgram(root, "nats-server", "github.com/nats-io/nats-server/v2")
})

func (c *Cluster) addNATS(extraConfig string) {
	c.T.Helper()
	program, err := natsBinary()
	c.must(err)
	root, err := moduleRoot()
	c.must(err)
	dir, err := os.MkdirTemp(c.Dir, "nats")
	c.must(err)
	c.must(os.CopyFS(dir, os.DirFS(filepath.Join(root, "deploy", "nats"))))
	config := filepath.Join(dir, "test.conf")
	c.must(os.WriteFile(config, []byte("include cluster.conf\n"+extraConfig), 0o600))

	routeAddr := map[*NATSServer]string{}
	for i := range 3 {
		name := fmt.Sprint("nats-", i+1)
		n := &NATSServer{Process: c.Command("-c", config), Name: name, Addr: c.FreeAddress(), Data: filepath.Join(dir, name)}
		n.Program, routeAddr[n] = program, c.FreeAddress()
		if c.proxied { // servers tell each other their own addresses, which would lead around the proxies
			n.Args = append(n.Args, "--cluster_advertise", c.FreeAddress())
		}
		c.NATS = append(c.NATS, n)
	}
	for _, n := range c.NATS {
		var routes []string
		for _, other := range c.NATS {
			if other != n {
				routes = append(routes, fmt.Sprintf(`"nats://route:%s@%s"`, c.Secrets["NATS_ROUTE_PASSWORD"], c.via(n.Process, other.Process, routeAddr[other])))
			}
		}
		n.Env = append(append(n.Env, c.secrets("NATS_")...),
			"NATS_NAME="+n.Name, "NATS_LISTEN="+n.Addr, "NATS_CLUSTER_LISTEN="+routeAddr[n], "NATS_MONITOR="+c.FreeAddress(),
			fmt.Sprintf("NATS_STORE=%q", n.Data), "NATS_ROUTES=["+strings.Join(routes, ",")+"]")
	}
}

// NATSURLs are those of all the NATS servers, with commas between and no proxy on the way.
func (c *Cluster) NATSURLs() string {
	var urls []string
	for _, n := range c.NATS {
		urls = append(urls, "nats://"+n.Addr)
	}
	return strings.Join(urls, ",")
}

// AskNATS runs ask as muster's own user, on a new connection each time, until it returns true.
func (c *Cluster) AskNATS(what string, ask func(context.Context, jetstream.JetStream) bool) {
	c.T.Helper()
	identity, err := natsauth.ParseIdentity(c.Secrets["MUSTER_NATS_SEED"])
	c.must(err)
	c.Eventually(what, func() bool {
		conn, err := nats.Connect(c.NATSURLs(), identity.Credential())
		if err != nil {
			return false
		}
		defer conn.Close()
		js, err := jetstream.New(conn)
		c.must(err)
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		return ask(ctx, js)
	})
}

// StreamInfo asks NATS about a stream until it has a leader.
func (c *Cluster) StreamInfo(name string) (info *jetstream.StreamInfo) {
	c.T.Helper()
	c.AskNATS("the stream "+name+" to have a leader", func(ctx context.Context, js jetstream.JetStream) bool {
		stream, err := js.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err == nil && info.Cluster.Leader != ""
	})
	return info
}

// Leader returns the NATS server that leads a stream.
func (c *Cluster) Leader(stream string) (leader *NATSServer) {
	c.T.Helper()
	name := c.StreamInfo(stream).Cluster.Leader
	for _, n := range c.NATS {
		if n.Name == name {
			leader = n
		}
	}
	return leader
}

// LogLeader returns the NATS server that leads a workspace's log.
func (c *Cluster) LogLeader(w *Workspace) *NATSServer {
	c.T.Helper()
	return c.Leader(journal.StreamName(w.ID))
}

// AwaitReplicas waits until each stream has three replicas that are up to date, so that it can lose one again.
func (c *Cluster) AwaitReplicas(streams ...string) {
	c.T.Helper()
	for _, stream := range streams {
		c.Eventually("the replicas of "+stream+" to catch up", func() bool {
			followers := c.StreamInfo(stream).Cluster.Replicas
			return len(followers) == 2 && !slices.ContainsFunc(followers, func(p *jetstream.PeerInfo) bool { return !p.Current || p.Offline })
		})
	}
}
