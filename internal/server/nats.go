package server

import (
	"context"
	"errors"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/subscribers"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/natsauth"
	"github.com/muster/muster/internal/storage/natsclient"
	"github.com/muster/muster/internal/storage/natsd"
)

// backend is the NATS that holds the logs: the embedded server, or an outside cluster.
type backend struct {
	js       jetstream.JetStream
	replicas int
	// identity is nil if subscribers cannot be admitted.
	identity *natsauth.Identity
	// addr is the embedded server's listener, if it has one.
	addr string
}

func (s *Server) clustered() bool { return len(s.cfg.Cluster.URLs) > 0 }

func (s *Server) startNATS(ctx context.Context) error {
	if s.clustered() {
		options := s.cfg.Cluster
		options.Name, options.Log = "muster "+s.cfg.Advertise, s.cfg.Log
		outside, err := natsclient.Connect(ctx, options)
		if err != nil {
			return err
		}
		s.nats = backend{js: outside.JetStream, replicas: outside.Replicas, identity: options.Identity}
		s.stopWith(outside.Failed(), outside.Err)
		s.onStop(outside.Close)
		return nil
	}
	embedded, err := natsd.Start(natsd.Options{Dir: filepath.Join(s.cfg.DataDir, LogDir), Listen: s.cfg.NATSListen, TLS: s.cfg.TLS, Log: s.cfg.Log})
	if err != nil {
		return err
	}
	s.nats = backend{js: embedded.JetStream(), replicas: 1, identity: embedded.Identity(), addr: embedded.Addr()}
	s.stopWith(embedded.Failed(), embedded.Err)
	s.onStop(embedded.Close)
	return nil
}

// stopWith stops the server if failed is closed first.
func (s *Server) stopWith(failed <-chan struct{}, why func() error) {
	go func() {
		select {
		case <-failed:
			s.end(why())
		case <-s.life.Done():
		}
	}()
}

// patiently repeats a step of the start while a cluster is forming or electing,
// or while another server that starts at the same time gets there first.
func (s *Server) patiently(ctx context.Context, step func(context.Context) error) error {
	const pause = 500 * time.Millisecond
	for {
		err := step(ctx)
		_, refused := errors.AsType[*jetstream.APIError](err)
		passing := refused || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, fault.Unavailable) ||
			errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) || errors.Is(err, nats.ErrReconnectBufExceeded)
		if !passing || !s.clustered() {
			return err
		}
		s.cfg.Log.Warn().Err(err).Msg("waiting for NATS")
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// newGate returns the gate for NATS subscribers and its work in each workspace, or nothing if none can be admitted.
func (s *Server) newGate() (*subscribers.Gate, []tenants.Service) {
	if s.nats.identity == nil {
		s.cfg.Log.Warn().Msg("without MUSTER_NATS_SEED, NATS subscribers and consumers are off")
		return nil, nil
	}
	gate := subscribers.NewGate(s.nats.js.Conn(), s.nats.identity, func(ctx context.Context, route string) (*workspace.Workspace, error) {
		entry, err := s.tenants.Directory().ByRoute(ctx, route)
		if err != nil {
			return nil, err
		}
		return s.tenants.Get(ctx, entry)
	}, s.cfg.Log)
	return gate, []tenants.Service{func(ctx context.Context, w *workspace.Workspace) { gate.Serve(ctx, s.nats.js, w) }}
}

func (s *Server) runGate(gate *subscribers.Gate) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := gate.Run(s.life); err != nil {
			s.end(err)
		}
	}()
	s.onStop(func() { <-done })
}

// natsURLs returns where subscribers connect, for a caller that reached the API at apiHost.
func (s *Server) natsURLs(apiHost string) (urls []string, _ error) {
	switch {
	case s.nats.identity == nil:
		return nil, fault.New(fault.NotSupported, "the server admits no NATS subscribers: it needs MUSTER_NATS_SEED, and a cluster with muster's accounts")
	case !s.clustered() && s.nats.addr == "":
		return nil, fault.New(fault.NotSupported, "the server admits no NATS subscribers: start it with --nats-listen")
	case len(s.cfg.NATSAdvertise) > 0:
		return s.cfg.NATSAdvertise, nil
	case s.clustered():
		for _, raw := range s.cfg.Cluster.URLs {
			urls = append(urls, natsclient.Public(raw))
		}
		return urls, nil
	}
	host, port, err := net.SplitHostPort(s.nats.addr)
	if net.ParseIP(host).IsUnspecified() {
		host = (&url.URL{Host: apiHost}).Hostname()
	}
	scheme := "nats://"
	if s.cfg.TLS != nil {
		scheme = "tls://"
	}
	return []string{scheme + net.JoinHostPort(host, port)}, err
}

// settleAdvertise gives a server in a cluster the URL that it is known by.
func (s *Server) settleAdvertise() error {
	if !s.clustered() || s.cfg.Advertise != "" {
		return nil
	}
	if s.listener.Addr().(*net.TCPAddr).IP.IsUnspecified() {
		return errors.New("--advertise is missing: with a --listen on every interface, give the URL at which the other muster servers reach this one")
	}
	s.cfg.Advertise = s.URL()
	return nil
}
