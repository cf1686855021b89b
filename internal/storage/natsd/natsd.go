// Package natsd runs the NATS server that is embedded in muster.
//
// It differs from a stock server where the log's promises need it to: every
// write is synced before it is acknowledged, a store has one server at a time,
// a write error is reported, because the stream stays dead until a restart, and
// a damaged file is copied before NATS can cut it short.
package natsd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/storage/natsauth"
)

const (
	// Account holds muster's streams. Its name is part of their path on disk.
	Account = "MUSTER"

	// maxPayloadBytes bounds one event. It is the most that NATS advises.
	maxPayloadBytes = 8 << 20
	// maxStoreBytes is no limit. The default, a share of the space that was free
	// at start, would switch JetStream off with room left on the disk.
	maxStoreBytes = 1 << 60
	// readyTimeout covers only the listener. Recovering streams takes as long as it takes.
	readyTimeout     = time.Minute
	handshakeTimeout = 10 * time.Second
)

// Options configure a Server.
type Options struct {
	// Dir holds the streams. It is created if it is missing.
	Dir string
	// Listen is a host:port for clients, where port 0 picks a free one. If it is
	// empty, no socket is opened.
	Listen string
	// TLS, if set, is required on that socket.
	TLS *tls.Config
	Log zerolog.Logger
}

// Server is a running NATS server and muster's connection to it.
type Server struct {
	nats       *server.Server
	identity   *natsauth.Identity
	conn       *nats.Conn
	js         embedded
	lock       *os.File
	endSalvage func()
	health     context.Context // cancelled, with the cause, by the first fatal error
}

// embedded is a JetStream that can say where its streams are, so that a log can keep a file beside its own.
type embedded struct {
	jetstream.JetStream
	dir string
	log zerolog.Logger
}

// StreamDir is the folder of one stream.
func (e embedded) StreamDir(stream string) string { return StreamDir(e.dir, stream) }

// Start returns once the streams in Dir have been recovered.
func Start(o Options) (*Server, error) {
	identity, err := natsauth.NewIdentity() // it never leaves memory
	if err != nil {
		return nil, err
	}
	opts, err := serverOptions(o, identity)
	if err != nil {
		return nil, err
	}
	ns, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	lock, err := lockDir(o.Dir)
	if err != nil {
		return nil, err
	}
	endSalvage, err := salvageStore(o.Dir, o.Log)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	health, fail := context.WithCancelCause(context.Background())
	ns.SetLogger(&logger{log: o.Log, fail: fail}, false, false)
	s := &Server{nats: ns, identity: identity, js: embedded{dir: o.Dir, log: o.Log}, lock: lock, endSalvage: endSalvage, health: health}
	if err := s.start(o.Log); err != nil {
		s.Close()
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	return s, nil
}

func serverOptions(o Options, identity *natsauth.Identity) (*server.Options, error) {
	opts := &server.Options{
		ServerName:        "muster",
		NoSigs:            true,
		DontListen:        o.Listen == "",
		MaxPayload:        maxPayloadBytes,
		JetStream:         true,
		JetStreamMaxStore: maxStoreBytes,
		StoreDir:          o.Dir,
		SyncAlways:        true,
	}
	if err := opts.ProcessConfigString(strings.Join(append(identity.Variables(), natsauth.Accounts), "\n")); err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	if opts.DontListen {
		return opts, nil
	}
	host, digits, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return nil, fmt.Errorf("NATS listen address %q is not host:port", o.Listen)
	}
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("NATS listen address %q has no port between 0 and 65535", o.Listen)
	}
	opts.Host, opts.Port = host, int(port)
	opts.TLSConfig, opts.TLSTimeout = o.TLS, handshakeTimeout.Seconds()
	if port == 0 {
		opts.Port = server.RANDOM_PORT
	}
	return opts, nil
}

// lockDir keeps a second server out of dir, which NATS itself does not do.
func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		f.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%s is in use by another muster server", dir)
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return f, nil
}

func (s *Server) start(log zerolog.Logger) error {
	s.nats.Start()
	if err := s.Err(); err != nil {
		return err
	}
	if !s.nats.ReadyForConnections(readyTimeout) {
		return fmt.Errorf("not ready after %s", readyTimeout)
	}
	var err error
	s.conn, err = nats.Connect("",
		nats.InProcessServer(s.nats),
		s.identity.Credential(),
		nats.Timeout(readyTimeout),
		// NATS drops a connection that stalls, as in a suspended process.
		nats.MaxReconnects(-1),
		nats.ReconnectWait(50*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn().Err(err).Msg("connection to the embedded NATS server")
		}),
	)
	if err != nil {
		return err
	}
	if s.js.JetStream, err = jetstream.New(s.conn); err != nil {
		return err
	}
	return s.Err()
}

// JetStream is muster's own connection, which uses no socket.
func (s *Server) JetStream() jetstream.JetStream { return s.js }

// Identity is the one with which muster connects, and admits subscribers.
func (s *Server) Identity() *natsauth.Identity { return s.identity }

// Addr is the address of the listener, or "" if there is none.
func (s *Server) Addr() string {
	if addr := s.nats.Addr(); addr != nil {
		return addr.String()
	}
	return ""
}

// Failed is closed once JetStream can no longer write. Only a restart cures
// that, so the process should exit with Err.
func (s *Server) Failed() <-chan struct{} { return s.health.Done() }

// Err says why Failed was closed. It is nil until then.
func (s *Server) Err() error { return context.Cause(s.health) }

// Close stops the server and frees its directory. It may be called again.
func (s *Server) Close() {
	if s.conn != nil {
		s.conn.Close()
	}
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
	s.endSalvage()
	s.lock.Close()
}
