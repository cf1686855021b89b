// Package server puts a muster server together: the log, the workspaces, the
// HTTP API and the nodes' links. It decides nothing itself.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"golang.org/x/net/netutil"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/dashboard"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/server/metrics"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/server/outbound/subscribers"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/server/relaycast"
	"github.com/muster/muster/internal/server/retention"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/diskspace"
	"github.com/muster/muster/internal/storage/lease"
)

// errStopped is the cause of a stop that was asked for.
var errStopped = errors.New("the server was stopped")

// Server is a running muster server.
type Server struct {
	cfg      Config
	listener net.Listener
	nats     backend
	tenants  *tenants.Set
	routes   []httpapi.Route
	api      *httpapi.API
	gate     *subscribers.Gate // nil if NATS subscribers cannot be admitted
	webhooks *webhooks.Service
	metrics  *metrics.Metrics
	disk     *diskspace.Guard
	ready    atomic.Bool
	// sealCheck is a digest that identifies the sealing key without revealing it.
	sealCheck string

	// life ends when the server begins to stop, with the reason as its cause.
	life context.Context
	end  context.CancelCauseFunc
	// closers undo the steps of the start, and run in reverse order.
	closers []func()
	done    chan struct{}
}

// Start returns once every workspace has read its log. ctx bounds only the start, not the server's life.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	cfg.Listen = cmp.Or(cfg.Listen, DefaultListen)
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, DefaultWriteTimeout)
	cfg.Policy = cmp.Or(cfg.Policy, new(decide.DefaultPolicy()))
	s := &Server{cfg: cfg, metrics: metrics.New(cfg.Version), done: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	err := s.start(ctx)
	go s.closeAtEnd()
	if err = cmp.Or(err, context.Cause(s.life)); err != nil {
		_ = s.Stop() // err is the cause
		return nil, err
	}
	s.ready.Store(true)
	cfg.Log.Info().Str("url", s.URL()).Str("nats", s.NATSAddr()).Str("data", cfg.DataDir).Str("version", cfg.Version).Msg("serving")
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if err := s.lockDataDir(); err != nil {
		return err
	}
	if s.disk, err = diskspace.Watch(s.life, s.cfg.DataDir, s.cfg.DiskReserve, s.cfg.Log); err != nil {
		return err
	}
	if s.listener, err = net.Listen("tcp", s.cfg.Listen); err != nil {
		return err
	}
	s.listener = netutil.LimitListener(s.listener, maxConnections())
	if s.cfg.TLS != nil {
		s.listener = tls.NewListener(s.listener, s.cfg.TLS) // it offers no HTTP/2, which has no upgrade to a WebSocket
	}
	s.onStop(func() { s.listener.Close() })
	if err := s.settleAdvertise(); err != nil {
		return err
	}
	if s.cfg.AdminToken, err = s.loadAdminToken(); err != nil {
		return err
	}
	if err := s.startNATS(ctx); err != nil {
		return err
	}
	connections := s.cfg.connections()
	links := nodelink.NewHub(nodelink.Config{Connections: connections, Translate: relaycast.Translate, WriteTimeout: s.cfg.WriteTimeout, Log: s.cfg.Log})
	s.onStop(links.Close)
	if err := s.openTenants(ctx); err != nil {
		return err
	}
	api := httpapi.New(httpapi.Config{
		Tenants: s.tenants, Links: links, Webhooks: s.webhooks, AdminToken: s.cfg.AdminToken, OpenSignup: s.cfg.OpenSignup,
		NATS: httpapi.NATS{JetStream: s.nats.js, URLs: s.natsURLs}, PeerTLS: s.cfg.PeerTLS, Connections: connections, WorkspaceRate: s.cfg.WorkspaceRate,
		Shares: newShares(), Ready: s.readiness, Stopping: s.life, WriteTimeout: s.cfg.WriteTimeout, Log: s.cfg.Log,
	})
	s.api = api
	api.Handle(openAPIRoute, s.metricsRoute(), httpapi.BackupRoute(s.prepareBackup))
	api.Handle(dashboard.Routes()...)
	relaycast.Install(api, s.cfg.WriteTimeout)
	s.routes = api.Served()
	s.serveHTTP(s.metrics.CountRequests(api)) // before the replay, so that a health probe is answered during a long one
	return s.patiently(ctx, s.tenants.StartAll)
}

func (s *Server) openTenants(ctx context.Context) error {
	js, replicas := s.nats.js, s.nats.replicas
	var (
		key    *seal.Key
		list   *directory.Directory
		leases *lease.Table
	)
	err := s.patiently(ctx, func(ctx context.Context) (err error) {
		if key, err = s.loadSealKey(ctx, js, replicas); err != nil {
			return err
		}
		if list, err = directory.Open(ctx, js, replicas); err != nil {
			return err
		}
		if err = s.refuseLostList(ctx, list); err == nil && s.clustered() {
			leases, err = lease.Join(ctx, js, replicas, s.cfg.Advertise)
		}
		return err
	})
	if err != nil {
		return err
	}
	gate, services := s.newGate()
	s.openWebhooks(js, key)
	s.metrics.WatchWebhooks(&s.webhooks.Counters)
	if s.cfg.Retain > 0 {
		services = append(services, retention.Policy{Retain: s.cfg.Retain, ForgetAfter: s.cfg.ForgetAfter, Room: s.disk.Room, Log: s.cfg.Log}.Run)
	}
	host, _ := os.Hostname() // it is only a label
	s.tenants = tenants.New(tenants.Config{
		JetStream: js, Directory: list, Dir: filepath.Join(s.cfg.DataDir, ProjectionsDir), Marks: s.marks, Fatal: s.end, Removed: s.forgetWorkspace,
		Leases: leases, Services: append(services, s.metrics.Watch, s.webhooks.Run),
		Writer: workspace.Config{
			Policy: *s.cfg.Policy, Key: key, Server: cmp.Or(s.cfg.Advertise, host), Version: s.cfg.Version, Logger: s.cfg.Log,
			Appended: s.metrics.Commit, QueueSize: s.cfg.QueueSize, Room: s.disk.Room,
		},
	})
	s.onStop(s.tenants.Close)
	s.metrics.WatchDamage(s.tenants.Damaged)
	if s.gate = gate; gate != nil {
		s.runGate(gate)
	}
	return nil
}

func (s *Server) readiness() error {
	switch {
	case s.life.Err() != nil:
		return fault.New(fault.Unavailable, "the server is stopping")
	case !s.ready.Load():
		return fault.New(fault.Unavailable, "the server is reading its logs")
	}
	return cmp.Or(s.tenants.Reachable(), s.disk.Room())
}

func (s *Server) onStop(closer func()) { s.closers = append(s.closers, closer) }

func (s *Server) closeAtEnd() {
	defer close(s.done)
	<-s.life.Done()
	for _, closer := range slices.Backward(s.closers) {
		closer()
	}
}

// URL is where the HTTP API listens.
func (s *Server) URL() string {
	if s.cfg.TLS != nil {
		return "https://" + s.listener.Addr().String()
	}
	return "http://" + s.listener.Addr().String()
}

// NATSAddr is the host:port for NATS clients, or "".
func (s *Server) NATSAddr() string { return s.nats.addr }

// AdminToken is the token that makes workspaces.
func (s *Server) AdminToken() string { return s.cfg.AdminToken }

// Tenants are the workspaces that the server runs.
func (s *Server) Tenants() *tenants.Set { return s.tenants }

// Routes are all that the server serves over HTTP.
func (s *Server) Routes() []httpapi.Route { return s.routes }

// Done is closed once the server has stopped. It stops by itself when its disk refuses a write.
func (s *Server) Done() <-chan struct{} { return s.done }

// Stop answers the requests in progress, commits what was accepted and frees the
// data directory. If the server had stopped by itself, it returns the reason.
func (s *Server) Stop() error {
	s.end(errStopped)
	<-s.done
	if cause := context.Cause(s.life); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}
