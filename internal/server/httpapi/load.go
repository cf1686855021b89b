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
	// rate is how many requests a second `requests` and `urgent` each allow. If it is 0, `shares` is used instead.
	rate             int
	requests, urgent *quota.Pace
	shares           *quota.Shares
	refusals         *quota.Pace
}

func newLoad(cfg Config) load {
	// The burst is kept small, because bursts are what other workspaces would feel.
	rate, burst := cfg.WorkspaceRate, 1+cfg.WorkspaceRate/100
	return load{cfg.Connections, rate, quota.NewPace(rate, burst), quota.NewPace(rate, burst), cfg.Shares, quota.NewPace(quickRefusals, quickRefusals)}
}

// admit counts a call whose caller is known, until release is called.
func (l load) admit(c *Call, route *Route) (release func(), err error) {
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
	if release, err = l.connections.Take(c.Workspace.ID(), kind); err != nil || l.rate > 0 {
		return release, err
	}
	if !l.shares.Await(c.Context(), c.Workspace.ID(), pace == l.urgent) {
		release()
		return nil, fault.New(fault.WorkspaceBusy, "the server is busy, and the workspace has over %s of requests waiting for their turn", quota.TurnPatience)
	}
	return release, nil
}

// charge counts the size of a call's body or reply against its workspace's share of the server.
func (l load) charge(c *Call, bytes int) { l.shares.Charge(c.workspaceID(), bytes) }

// holdRefusal delays a workspace_busy refusal if the workspace has had too many of them lately.
func (l load) holdRefusal(c *Call) {
	if c.Workspace != nil && !l.refusals.Allow(c.Workspace.ID()) {
		wait, cancel := c.Within(slowRefusal)
		defer cancel()
		<-wait.Done()
	}
}
