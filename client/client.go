// Package client is the Go client of muster's HTTP API.
//
// What a caller can rely on:
//  1. A call takes effect at most once, however often it is resent.
//  2. [Client.Spawn] and [Client.Release] return the real outcome, not an
//     acknowledgement.
//  3. Every refusal and failure holds a [fault.Error], so
//     errors.Is(err, fault.NodeTimeout) works. When the client cannot tell
//     whether a call took effect, the code is [fault.OutcomeUnknown].
//  4. [Client.Follow] and [Client.Exits] yield each event once and in order,
//     across restarts of the server, or end with an error that says why not.
package client

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// Defaults for the fields of [Config].
const (
	DefaultURL            = "http://127.0.0.1:7420"
	DefaultRetryFor       = 30 * time.Second
	DefaultRequestTimeout = 15 * time.Second
)

// Config says where the servers are and how patient to be with them.
type Config struct {
	// URLs are servers of one cluster. The client stays with one until it
	// fails, then moves to the next. The default is [DefaultURL].
	URLs []string
	// Token is a workspace key, or the token of an agent, observer or admin.
	Token string
	// TLS is for a private authority or a client certificate.
	TLS *tls.Config
	// CAFile names a PEM file of authorities to trust beside the system's. TLS and HTTPClient override it.
	CAFile string
	// HTTPClient replaces the client's own, and excludes TLS. If it has a
	// Timeout, that must be over twice RequestTimeout.
	HTTPClient *http.Client
	// RetryFor bounds the time in which one call is resent. A negative value
	// tries each URL once.
	RetryFor time.Duration
	// RequestTimeout is how long a server may take to answer, beyond any wait
	// that was asked of it. It is also the length of one long poll, so a dead
	// connection is noticed within twice this time.
	RequestTimeout time.Duration
	// OnRetry, if set, is told of each failure that will be retried, and the delay.
	OnRetry func(err error, delay time.Duration)
}

// ConfigFromEnv reads MUSTER_URL, a comma-separated list, MUSTER_TOKEN and
// MUSTER_CA_FILE. A node sets them for the agents that it hosts.
func ConfigFromEnv() Config {
	return Config{
		URLs: strings.Split(os.Getenv("MUSTER_URL"), ","), Token: os.Getenv("MUSTER_TOKEN"),
		CAFile: strings.TrimSpace(os.Getenv("MUSTER_CA_FILE")),
	}
}

// Client calls one workspace. It is safe for concurrent use.
type Client struct {
	urls     []string
	current  atomic.Int32 // index in urls of the server to try first
	token    string
	http     *http.Client
	retryFor time.Duration
	timeout  time.Duration
	onRetry  func(error, time.Duration)
	// at is set for a client that reads the past.
	at *api.Moment
}

// New checks cfg and returns a client. It makes no connection.
func New(cfg Config) (*Client, error) {
	c := &Client{
		token:    strings.TrimSpace(cfg.Token),
		http:     cfg.HTTPClient,
		retryFor: cmp.Or(cfg.RetryFor, DefaultRetryFor),
		timeout:  cmp.Or(cfg.RequestTimeout, DefaultRequestTimeout),
		onRetry:  cfg.OnRetry,
	}
	switch {
	case strings.ContainsFunc(c.token, notPrintableASCII):
		return nil, fault.New(fault.InvalidRequest, "the token holds a line break or a character outside ASCII: copy it again")
	case cfg.TLS != nil && cfg.HTTPClient != nil:
		return nil, fault.New(fault.InvalidRequest, "give TLS or HTTPClient, not both")
	case c.timeout < 0:
		return nil, fault.New(fault.InvalidRequest, "RequestTimeout is negative")
	}
	for _, raw := range cfg.URLs {
		if raw = strings.TrimSpace(raw); raw == "" {
			continue
		}
		base, err := baseURL(raw)
		if err != nil {
			return nil, err
		}
		c.urls = append(c.urls, base)
	}
	if len(c.urls) == 0 {
		c.urls = []string{DefaultURL}
	}
	if c.http == nil {
		if cfg.TLS == nil && cfg.CAFile != "" {
			var err error
			if cfg.TLS, err = alsoTrust(cfg.CAFile); err != nil {
				return nil, fault.New(fault.InvalidRequest, "CAFile: %v", err)
			}
		}
		c.http = newHTTPClient(cfg.TLS, c.timeout)
	}
	return c, nil
}

func alsoTrust(caFile string) (*tls.Config, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	roots, err := x509.SystemCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = errors.New(caFile + " holds no certificate in PEM form")
	}
	return &tls.Config{RootCAs: roots}, err
}

// Close closes idle connections. The client can still be used.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// baseURL keeps a path prefix, for a server behind a proxy.
func baseURL(raw string) (string, error) {
	u, err := url.Parse(raw)
	switch {
	case err == nil && u.User != nil:
		return "", fault.New(fault.InvalidRequest, "the URL %s holds a user name: give the token apart from it", u.Redacted())
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", u.RawQuery != "", u.Fragment != "":
		return "", fault.New(fault.InvalidRequest, "%.200q is not a server's URL, such as %s or https://muster.example.com", raw, DefaultURL)
	}
	return strings.TrimSuffix(strings.TrimRight(u.String(), "/"), "/v1"), nil
}

func newHTTPClient(tlsConfig *tls.Config, timeout time.Duration) *http.Client {
	const (
		// A short dial leaves time to reach the next server when a host is down.
		dialTimeout = 5 * time.Second
		// Each call in progress holds a connection while it waits.
		idleConnections = 256
	)
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
			TLSClientConfig:     tlsConfig.Clone(),
			MaxIdleConnsPerHost: idleConnections,
			IdleConnTimeout:     time.Minute,
			ForceAttemptHTTP2:   true,
			// HTTP/2 keeps a connection whose requests time out. Only a ping drops a dead one.
			HTTP2: &http.HTTP2Config{SendPingTimeout: timeout, PingTimeout: timeout},
		},
		// Following a redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func notPrintableASCII(r rune) bool { return r < ' ' || r > '~' }
