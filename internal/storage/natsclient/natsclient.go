// Package natsclient connects muster to an outside NATS cluster, and refuses one
// on which the log's promises would not hold.
package natsclient

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/storage/natsauth"
)

// Options say where the cluster is, and how muster proves itself to it.
type Options struct {
	// URLs may hold a user and password, or a token.
	URLs []string
	// Identity is set if the cluster has muster's accounts. Only then are subscribers admitted.
	Identity *natsauth.Identity
	// CredsFile holds a user's JWT and seed, for a cluster with accounts of its own.
	CredsFile string
	// TLS, if set, is required of every server.
	TLS *tls.Config
	// Name is shown in the cluster's monitoring.
	Name string
	Log  zerolog.Logger
}

// Cluster is muster's connection to it.
type Cluster struct {
	JetStream jetstream.JetStream
	// Replicas is 3, or 1 on a server that is in no cluster.
	Replicas int

	health context.Context
}

// waitEvery paces attempts to reach a cluster that is not up yet.
const waitEvery = 500 * time.Millisecond

// Connect returns once JetStream answers. It waits for servers that are down or
// electing, for as long as ctx lasts, and fails at once if it is refused.
func Connect(ctx context.Context, o Options) (*Cluster, error) {
	for _, raw := range o.URLs {
		if u, err := url.Parse(raw); err != nil || u.Scheme != "nats" && u.Scheme != "tls" || u.Hostname() == "" {
			return nil, fmt.Errorf("%.200q is not a NATS URL, such as nats://nats-1:4222 or tls://nats-1:4222", Public(raw))
		}
	}
	for said := ""; ; {
		c, err := connect(ctx, o)
		if _, final := errors.AsType[refusal](err); err == nil || final {
			return c, err
		}
		if err.Error() != said {
			said = err.Error()
			o.Log.Warn().Err(err).Msg("waiting for NATS")
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("waiting for NATS (%s): %w", said, ctx.Err())
		case <-time.After(waitEvery):
		}
	}
}

// refusal is an error that waiting cannot mend.
type refusal struct{ error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

func connect(ctx context.Context, o Options) (*Cluster, error) {
	health, fail := context.WithCancelCause(context.Background())
	conn, err := nats.Connect(strings.Join(o.URLs, ","), o.natsOptions(fail)...)
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted || errors.Is(err, nats.ErrSecureConnWanted):
		return nil, refusef("TLS to NATS: %w; see --nats-ca-file", err)
	case errors.Is(err, nats.ErrAuthorization):
		return nil, refusef("NATS refused muster's credential: %w; see MUSTER_NATS_SEED", err)
	case os.IsTimeout(err) && o.Identity != nil:
		return nil, fmt.Errorf("%w (NATS is also silent if NATS_MUSTER_USER is not the key of this server's seed)", err)
	case err != nil:
		return nil, err
	}
	c := &Cluster{Replicas: 3, health: health}
	if conn.ConnectedClusterName() == "" {
		c.Replicas = 1
	}
	if c.JetStream, err = jetstream.New(conn); err == nil {
		err = vet(ctx, c.JetStream, o)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return c, nil
}

func (o Options) natsOptions(fail context.CancelCauseFunc) []nats.Option {
	options := []nats.Option{
		nats.Name(o.Name),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(100 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// A server that is paused or cut off is left after three seconds.
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(2),
		nats.Timeout(2 * time.Second),
		nats.FlusherTimeout(5 * time.Second),
		// A write that cannot be sent fails now. Held back, it would go out long after its writer gave up.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { o.Log.Warn().Err(err).Msg("connection to NATS") }),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if err != nil {
				o.Log.Warn().Err(err).Msg("lost the connection to NATS")
			}
		}),
		nats.ReconnectHandler(func(conn *nats.Conn) {
			o.Log.Info().Str("nats_server", conn.ConnectedServerName()).Msg("connected to NATS again")
		}),
		nats.ClosedHandler(func(conn *nats.Conn) {
			fail(errors.Join(errors.New("the connection to NATS is closed for good"), conn.LastError()))
		}),
	}
	if o.Identity != nil {
		options = append(options, o.Identity.Credential())
	}
	if o.CredsFile != "" {
		options = append(options, nats.UserCredentials(o.CredsFile))
	}
	if o.TLS != nil {
		options = append(options, nats.Secure(o.TLS))
	}
	return options
}

// Failed is closed once the connection will not come back. The process should then exit with Err.
func (c *Cluster) Failed() <-chan struct{} { return c.health.Done() }

// Err says why Failed was closed. It is nil until then.
func (c *Cluster) Err() error { return context.Cause(c.health) }

// Close ends the connection.
func (c *Cluster) Close() { c.JetStream.Conn().Close() }

// Public returns a NATS URL without its credential.
func Public(natsURL string) string {
	at := strings.LastIndex(natsURL, "@")
	if at < 0 {
		return natsURL
	}
	if scheme, _, found := strings.Cut(natsURL[:at], "://"); found {
		return scheme + "://" + natsURL[at+1:]
	}
	return natsURL[at+1:]
}
