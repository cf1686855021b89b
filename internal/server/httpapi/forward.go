package httpapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/storage/lease"
)

const (
	// forwardedHeader marks a request that has been forwarded, and must not be again. Servers can disagree for a
	// moment on who owns a workspace, and would pass it back and forth.
	forwardedHeader = "Muster-Forwarded"
	// notOwnerHeader marks the refusal of such a request.
	notOwnerHeader = "Muster-Not-Owner"
	// stopGrace is how long a stopping server goes on forwarding. It is short because the server hands over its
	// own workspaces only afterwards, and so cannot wait for a long ?wait= to end.
	stopGrace = 250 * time.Millisecond
)

var errNotOwner = errors.New("it does not own the workspace")

func newPeerTransport(trust *tls.Config) *http.Transport {
	const idleConnections = 256 // each call in progress holds one while it waits
	return &http.Transport{
		DialContext:     (&net.Dialer{Timeout: lease.Term}).DialContext,
		TLSClientConfig: trust, TLSHandshakeTimeout: lease.Term,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: time.Minute, DisableCompression: true,
	}
}

// serveAtOwner serves a call here, or has the workspace's owner serve it. A call
// that has had no effect is held through a change of owner, and not refused.
func (c *Call) serveAtOwner(route *Route) error {
	var body []byte
	var giveUp <-chan time.Time
	for {
		err := c.serve(route)
		owner, elsewhere := errors.AsType[*tenants.Elsewhere](err)
		switch {
		case !elsewhere:
			return err
		case c.Request.Header.Get(forwardedHeader) != "":
			c.Writer.Header().Set(notOwnerHeader, "true")
			return err
		case giveUp == nil:
			if err := c.reserveBody(owner.WorkspaceID); err != nil {
				return err
			}
			if body, err = c.readWhole(); err != nil {
				return err
			}
			giveUp = time.After(tenants.OwnerPatience)
		}
		sent, err := c.forward(owner, body)
		if err == nil {
			return nil
		}
		if sent && c.Request.Method != http.MethodGet && c.Request.Method != http.MethodHead {
			return fault.New(fault.OutcomeUnknown, "the workspace's owner was lost before it answered: repeat the request with the same idempotency key")
		}
		select {
		case <-owner.Lasts.Done():
		case <-time.After(lease.Beat):
		case <-c.Context().Done():
			return c.Context().Err()
		case <-c.api.cfg.Stopping.Done():
			return fault.New(fault.Unavailable, "the server is stopping")
		case <-giveUp:
			c.Log(zerolog.WarnLevel).Err(err).Str("owner", owner.URL).Msg("cannot forward to the workspace's owner; see its --advertise and this server's --ca-file")
			return fault.New(fault.Unavailable, "this server cannot reach the workspace's owner")
		}
		c.Request.Body = io.NopCloser(bytes.NewReader(body))
	}
}

// readWhole keeps the body, so that it can be sent again.
func (c *Call) readWhole() ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(c.Request.Body, api.MaxBodyBytes+1))
	if len(body) > api.MaxBodyBytes {
		return nil, errTooLarge()
	} else if err != nil {
		return nil, fault.New(fault.InvalidRequest, "the body was cut short, or did not arrive in time")
	}
	return body, nil
}

// forward relays a request and its reply, stream or WebSocket. If it returns an error, nothing has been written to
// the caller, and `sent` says whether the owner may have acted.
func (c *Call) forward(owner *tenants.Elsewhere, body []byte) (sent bool, err error) {
	target, err := url.Parse(owner.URL)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithCancel(c.Context())
	defer cancel()
	// An owner that is paused closes nothing, so its links are ended here when it is replaced.
	defer context.AfterFunc(owner.Lasts, cancel)()
	defer context.AfterFunc(c.api.cfg.Stopping, func() { time.AfterFunc(stopGrace, cancel) })()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:      func(httptrace.GotConnInfo) { connected.Store(true) },
		WroteRequest: func(httptrace.WroteRequestInfo) { c.freeBody() }, // from here on, the owner bounds it
	})

	proxy := httputil.ReverseProxy{
		Transport: c.api.peers,
		ErrorLog:  log.New(io.Discard, "", 0), // it reports only streams that end, which their readers see
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Host = r.In.Host
			r.Out.Header.Set(forwardedHeader, "true")
			r.Out.Header.Set("X-Request-Id", c.RequestID)
			r.Out.Header.Del("Expect")
			r.Out.Body, r.Out.ContentLength, r.Out.TransferEncoding = nil, int64(len(body)), nil
			if len(body) > 0 {
				r.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
		},
		ModifyResponse: func(r *http.Response) error {
			if r.Header.Get(notOwnerHeader) != "" {
				return errNotOwner
			}
			r.Header.Del("X-Request-Id") // the reply has it already
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, failure error) { err = failure },
	}
	proxy.ServeHTTP(timedWriter{c.Writer, c}, c.Request.WithContext(ctx))
	return connected.Load() && !errors.Is(err, errNotOwner), err
}

// timedWriter applies the usual write timeout to each write of a forwarded or streamed reply.
type timedWriter struct {
	http.ResponseWriter
	call *Call
}

func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w timedWriter) Write(b []byte) (int, error) {
	w.call.allowWrite()
	return w.ResponseWriter.Write(b)
}
