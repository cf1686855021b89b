// Package httpapi is muster's HTTP API.
//
// A [Route] declares who may call it, what it takes and what it returns. The
// declaration is enforced before its handler runs, and the OpenAPI document is
// generated from it. Every reply with a body is an [api.Envelope], except a
// stream of events.
package httpapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/server/past"
	"github.com/muster/muster/internal/server/quota"
	"github.com/muster/muster/internal/server/tenants"
)

// Config is what the API serves.
type Config struct {
	Tenants *tenants.Set
	Links   *nodelink.Hub
	NATS    NATS
	// PeerTLS is for requests that are forwarded to a workspace's owner. It may be nil.
	PeerTLS  *tls.Config
	Webhooks *webhooks.Service
	// AdminToken guards the making of workspaces, unless OpenSignup is set.
	AdminToken string
	OpenSignup bool
	// Connections bounds each workspace's requests in progress.
	Connections *quota.Connections
	// WorkspaceRate is how many requests one workspace may make in a second, and as many releases again.
	// If it is 0, they wait for their turn in Shares instead.
	WorkspaceRate int
	Shares        *quota.Shares
	// Ready returns why the server should be sent no requests, or nil.
	Ready func() error
	// Stopping ends when the server begins to stop. Every wait and stream ends with it.
	Stopping context.Context
	// WriteTimeout is how long a caller may take to read a reply, or one event of a stream.
	WriteTimeout time.Duration
	Log          zerolog.Logger
}

// API is an [http.Handler].
type API struct {
	cfg Config
	mux *http.ServeMux
	// peers carries forwarded requests.
	peers     *http.Transport
	load      load
	memory    memory
	encodings encodings
	// routes are all that are served, with those that the OpenAPI document leaves out.
	routes []Route
	past   *past.Reader
	// interceptors are kept by pattern.
	interceptors map[string]Route
}

// Routes are those that the OpenAPI document describes.
func Routes() []Route {
	return slices.Concat(
		workspaceRoutes(),
		workspaceAdminRoutes(),
		nodeRoutes(),
		agentRoutes(),
		invocationRoutes(),
		steeringRoutes(),
		terminalRoutes(),
		jobRoutes(),
		actionRoutes(),
		keyRoutes(),
		observerRoutes(),
		consumerRoutes(),
		poolRoutes(),
		worktreeRoutes(),
		updateRoutes(),
		eventRoutes(),
		subscriptionRoutes(),
		mailboxRoutes(),
		whyRoutes(),
		usageRoutes(),
		healthRoutes(),
	)
}

// fallback is the pattern that takes what no route does.
const fallback = "/"

// New returns an API with all of [Routes].
func New(cfg Config) *API {
	a := &API{cfg: cfg, mux: http.NewServeMux(), peers: newPeerTransport(cfg.PeerTLS), load: newLoad(cfg), memory: newMemory(), past: past.NewReader(), interceptors: map[string]Route{}}
	a.Handle(Routes()...)
	a.Handle(Raw(Route{Pattern: fallback, Access: Anyone}, a.noRoute))
	return a
}

// Handle adds routes.
func (a *API) Handle(routes ...Route) {
	a.routes = append(a.routes, routes...)
	for _, route := range routes {
		a.mux.HandleFunc(route.Pattern, func(w http.ResponseWriter, r *http.Request) {
			c := a.newCall(w, r)
			defer c.freeBody()
			if err := c.serveAtOwner(&route); err != nil {
				if errors.Is(err, fault.WorkspaceBusy) {
					a.load.holdRefusal(c)
				}
				c.refuse(err)
			}
		})
	}
}

// Served returns every route that has been added.
func (a *API) Served() []Route { return a.routes }

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A base URL that ends in a slash gives "//v1/…". ServeMux would redirect that, which few callers follow with a body.
	if given := r.URL.EscapedPath(); strings.Contains(given, "//") || strings.HasSuffix(given, "/") {
		if clean := path.Clean(given); strings.HasPrefix(clean, "/v1/") {
			r.URL.RawPath = clean
			r.URL.Path, _ = url.PathUnescape(clean) // EscapedPath is well formed
		}
	}
	a.mux.ServeHTTP(w, r)
}

func (c *Call) serve(route *Route) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	if err := c.intercept(route.Pattern); !errors.Is(err, ErrPass) {
		return err
	}
	if err := c.authorise(route.Access); err != nil {
		return err
	}
	if err := c.checkOwn(route.Pattern); err != nil {
		return err
	}
	if err := c.readQuery(route.Query); err != nil {
		return err
	}
	release, err := c.api.load.admit(c, route)
	if err != nil {
		return err
	}
	defer release()
	if err := c.rewind(route); err != nil {
		return err
	}
	return route.serve(c)
}

func (a *API) noRoute(c *Call) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := a.mux.Handler(&http.Request{Method: method, URL: c.Request.URL}); pattern != fallback {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return fault.New(fault.NotFound, "there is no route %.200q: /openapi.json lists them", c.Request.URL.Path)
	}
	allow := strings.Join(allowed, ", ")
	c.Writer.Header().Set("Allow", allow)
	return fault.New(fault.MethodNotAllowed, "%.200q takes %s, not %.20s", c.Request.URL.Path, allow, c.Request.Method)
}
