package rig

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

// ClusterOptions shape a [Cluster]. The zero value is the topology of docker-compose.yml.
type ClusterOptions struct {
	// Servers is the number of muster servers. The default is 2.
	Servers int
	// Flags are added to each `muster serve`.
	Flags []string
	// NATSConfig is added to deploy/nats/cluster.conf. A block replaces the one of its name.
	NATSConfig string
	// Proxied puts a [Proxy] on every link between servers, for Isolate and Link.
	Proxied bool
}

// Cluster is three NATS servers, run from the files in deploy/nats, and the muster servers that share them.
//
//	c := rig.New(t).Cluster(rig.ClusterOptions{Proxied: true})
//	w := c.Workspace("test")     // its client and nodes have every server's URL
//	c.Owner(w).Kill()
//	c.Isolate(c.LogLeader(w).Process)
//	c.Restore()                  // heals, wakes and restarts everything
type Cluster struct {
	*Rig
	NATS    []*NATSServer
	Servers []*Server
	// Secrets is the output of `muster cluster secrets`.
	Secrets map[string]string

	proxied    bool
	links      map[link]*Proxy
	advertised map[string]*Server
}

// link is a way from one process to another. from is nil for the way from the other muster servers.
type link struct{ from, to *Process }

// Cluster starts a cluster, and waits until every muster server is ready.
func (r *Rig) Cluster(o ClusterOptions) *Cluster {
	r.T.Helper()
	c := r.NewCluster(o)
	c.Restore()
	return c
}

// NewCluster is Cluster that leaves the starting to the caller, or to Restore.
func (r *Rig) NewCluster(o ClusterOptions) *Cluster {
	r.T.Helper()
	c := &Cluster{Rig: r, Secrets: map[string]string{}, proxied: o.Proxied, links: map[link]*Proxy{}, advertised: map[string]*Server{}}
	for line := range strings.FieldsSeq(r.Command("cluster", "secrets").Run().Stdout) {
		name, value, _ := strings.Cut(line, "=")
		c.Secrets[name] = value
	}
	c.addNATS(o.NATSConfig)
	for range cmp.Or(o.Servers, 2) {
		c.AddServer(o.Flags...)
	}
	return c
}

// secrets returns those whose names have a prefix, as environment variables.
func (c *Cluster) secrets(prefix string) (env []string) {
	for name, value := range c.Secrets {
		if strings.HasPrefix(name, prefix) {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// via returns the address that from dials to reach a listener of to's.
func (c *Cluster) via(from, to *Process, address string) string {
	if !c.proxied {
		return address
	}
	c.links[link{from, to}] = c.Proxy(address)
	return c.links[link{from, to}].Addr
}

// AddServer prepares one more muster server, and does not start it.
func (c *Cluster) AddServer(flags ...string) *Server {
	c.T.Helper()
	listen := c.FreeAddress()
	_, port, _ := net.SplitHostPort(listen)
	s := &Server{Process: c.Command(), URL: c.url(listen), NATSURL: c.NATSURLs(), Data: c.Path("server-" + port), AdminToken: c.Secrets["MUSTER_ADMIN_TOKEN"]}
	var nats []string
	for _, n := range c.NATS {
		nats = append(nats, "nats://"+c.via(s.Process, n.Process, n.Addr))
	}
	advertise := c.url(c.via(nil, s.Process, listen))
	s.Args = slices.Concat([]string{
		"serve", "--data", s.Data, "--listen", listen, "--advertise", advertise, "--nats", strings.Join(nats, ","), "--nats-advertise", s.NATSURL,
	}, flags)
	s.Env = append(s.Env, c.secrets("MUSTER_")...)
	c.Servers, c.advertised[advertise] = append(c.Servers, s), s
	return s
}

// URLs are those of all the muster servers.
func (c *Cluster) URLs() (urls []string) {
	for _, s := range c.Servers {
		urls = append(urls, s.URL)
	}
	return urls
}

// Workspace makes a workspace whose client, commands and nodes fail over between the muster servers.
func (c *Cluster) Workspace(name string) *Workspace {
	c.T.Helper()
	w := c.Servers[slices.IndexFunc(c.Servers, func(s *Server) bool { return s.Running() })].Workspace(name)
	w.URLs = c.URLs()
	var err error
	w.Client, err = client.New(client.Config{URLs: w.URLs, Token: w.Key, TLS: c.trust, RetryFor: Patience})
	c.must(err)
	c.T.Cleanup(w.Client.Close)
	c.T.Cleanup(c.Restore) // the rig reads the log at the end
	return w
}

// Owner returns the server that wrote the workspace's last barrier.
func (c *Cluster) Owner(w *Workspace) *Server {
	c.T.Helper()
	barriers := w.Events(events.TypeWriterStarted)
	return c.advertised[barriers[len(barriers)-1].Data.(*events.WriterStarted).Server]
}

// Other returns the first muster server that is not s.
func (c *Cluster) Other(s *Server) *Server {
	return c.Servers[slices.IndexFunc(c.Servers, func(other *Server) bool { return other != s })]
}

// Link returns the proxy by which one process reaches a NATS server or, with a
// nil from, the one by which the other muster servers reach a muster server.
func (c *Cluster) Link(from, to *Process) *Proxy {
	c.T.Helper()
	proxy := c.links[link{from, to}]
	if proxy == nil {
		c.T.Fatalf("there is no proxy from %v to %v: is the cluster Proxied?", from, to)
	}
	return proxy
}

// Links returns the proxies between a process and the cluster's others.
func (c *Cluster) Links(p *Process) (proxies []*Proxy) {
	for l, proxy := range c.links {
		if l.from == p || l.to == p {
			proxies = append(proxies, proxy)
		}
	}
	return proxies
}

// Isolate silently drops all that passes between a group of processes and the
// cluster's others, until Heal. Callers and nodes still reach the muster servers,
// and an isolated one can still forward to an owner that it knows.
func (c *Cluster) Isolate(group ...*Process) {
	c.T.Helper()
	if !c.proxied {
		c.T.Fatal("only a Proxied cluster can be partitioned")
	}
	for l, proxy := range c.links {
		if slices.Contains(group, l.from) != slices.Contains(group, l.to) {
			proxy.Blackhole()
		}
	}
}

// Heal ends every partition.
func (c *Cluster) Heal() {
	for _, proxy := range c.links {
		proxy.Heal()
	}
}

// Restore heals, wakes what is paused, starts what is not running, and waits until every muster server is ready.
func (c *Cluster) Restore() {
	c.T.Helper()
	c.Heal()
	var all []*Process
	for _, n := range c.NATS {
		all = append(all, n.Process)
	}
	for _, s := range c.Servers {
		all = append(all, s.Process)
	}
	for _, p := range all {
		if p.Running() {
			p.Signal(syscall.SIGCONT)
		} else {
			p.Start()
		}
	}
	for _, s := range c.Servers {
		s.awaitReady()
	}
}
