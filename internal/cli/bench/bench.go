// Package bench measures a running server from outside, as callers and nodes
// meet it: through the HTTP API, node links and NATS. The server cannot tell it
// from other users, and so takes no short cut for it.
//
// Each run makes a workspace of its own, and leaves nothing alive in it.
package bench

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

// Config says what to measure, and where.
type Config struct {
	// Server has one URL, and the admin token.
	Server client.Config
	// Nodes are simulated, and hold Agents that stay for the whole run.
	Nodes, Agents int
	// Callers each make one lifecycle after another.
	Callers int
	For     time.Duration
	// Feeds streams of server-sent events, and a webhook if Webhook is set, get the events that fit Watch.
	Feeds   int
	Webhook bool
	Watch   string
	// Progress is told what the run is doing.
	Progress func(string)
}

// Run is what every result has.
type Run struct {
	Workspace string `json:"workspace"`
	Errors    int    `json:"errors"`
	// FirstError is absent if there were none.
	FirstError string `json:"first_error,omitempty"`
}

func (r *Run) fail(err error) {
	if r.Errors++; r.Errors == 1 {
		r.FirstError = err.Error()
	}
}

// workspace is the one that a run has made.
type workspace struct {
	Config
	*client.Client
	id, name, key string
	// url is where the load goes.
	url string
}

func newWorkspace(ctx context.Context, cfg Config) (*workspace, error) {
	admin, err := client.New(cfg.Server)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	made, err := admin.CreateWorkspace(ctx, api.NewWorkspace{Name: "bench-" + strings.ToLower(ulid.Make().String())})
	if err != nil {
		return nil, fmt.Errorf("making a workspace: %w", err)
	}
	cfg.Server.Token = made.APIKey
	w := &workspace{Config: cfg, id: made.WorkspaceID, name: made.Name, key: made.APIKey}
	w.url = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(cfg.Server.URLs[0]), "/"), "/v1")
	w.Client, err = client.New(cfg.Server)
	return w, err
}

func (w *workspace) httpClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: w.Server.TLS, DisableKeepAlives: true}}
}

func (w *workspace) say(format string, args ...any) {
	if w.Progress != nil {
		w.Progress(fmt.Sprintf(format, args...))
	}
}

// pause lets time pass, and returns ctx's error if that ends first.
func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
