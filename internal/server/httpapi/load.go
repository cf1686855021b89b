package httpapi

import (
	"net/http"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/quota"
	"github.com/muster/muster/internal/wire"
)

const (
	// quickRefusals is how many times a second a workspace is told at once that it is busy. Further refusals are
	// delayed by slowRefusal, so that callers who ignore Retry-After cannot spin on them.
	quickRefusals = 50
	slowRefusal   = time.Second
)

// load bounds what each workspace asks of the server.
type load struct {
	connections *quota.Connections
	// rate is how many requests a second `requests` and `urgent` each allow. If it is 0, neither is used.
	rate             int
	requests, urgent *quota.Pace
	refusals         *quota.Pace
}

func newLoad(connections *quota.Connections, rate int) load {
	// The burst is kept small, because bursts are what other workspaces would feel.
	burst := 1 + rate/100
	return load{connections, rate, quota.NewPace(rate, burst), quota.NewPace(rate, burst), quota.NewPace(quickRefusals, quickRefusals)}
}

// admit counts a call whose caller is known, until release is called.
func (l load) admit(c *Call, route *Route) (release func(), _ error) {
	if c.Workspace == nil {
		return func() {}, nil
	}
	h, kind, pace := c.Request.Header, quota.Request, l.requests
	upgrades := h.Get("Upgrade") != ""
	switch {
	case route.Pattern == http.MethodGet+" "+wire.Path && c.Principal.Kind == events.TokenNode:
		return func() {}, nil // a link is counted by its hub, and a node must be able to return
	case upgrades, c.Request.Method == http.MethodGet && (c.Wait() > 0 || strings.Contains(h.Get("Accept"), EventStream)):
		kind = quota.Wait
	case route.Urgent || c.Request.Method == http.MethodPost && c.Request.PathValue("action") == events.ActionRelease:
		pace = l.urgent
	}
	if l.rate > 0 && !pace.Await(c.Context(), c.Workspace.ID()) {
		return nil, fault.New(fault.WorkspaceBusy, "the workspace is sending over %d requests a second, which is the most that --workspace-rate allows", l.rate)
	}
	return l.connections.Take(c.Workspace.ID(), kind)
}

// holdRefusal delays a workspace_busy refusal if the workspace has had too many of them lately.
func (l load) holdRefusal(c *Call) {
	if c.Workspace != nil && !l.refusals.Allow(c.Workspace.ID()) {
		wait, cancel := c.Within(slowRefusal)
		defer cancel()
		<-wait.Done()
	}
}
