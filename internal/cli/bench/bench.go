// Package bench measures a running server from outside, as callers and nodes
// meet it: through the HTTP API, node links and NATS. The server cannot tell it
// from other users, and so takes no short cut for it.
//
// Each run makes a workspace of its own, and removes it at the end.
package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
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
	// admin reaches the same server with the admin token.
	admin *client.Client
	// url is where the load goes.
	url string
}

func newWorkspace(ctx context.Context, cfg Config) (*workspace, error) {
	admin, err := client.New(cfg.Server)
	if err != nil {
		return nil, err
	}
	made, err := admin.CreateWorkspace(ctx, api.NewWorkspace{Name: "bench-" + strings.ToLower(ulid.Make().String())})
	if err != nil {
		admin.Close()
		return nil, fmt.Errorf("making a workspace: %w", err)
	}
	cfg.Server.Token = made.APIKey
	w := &workspace{Config: cfg, id: made.WorkspaceID, name: made.Name, key: made.APIKey, admin: admin}
	w.url = strings.TrimSuffix(strings.TrimRight(strings.TrimSpace(cfg.Server.URLs[0]), "/"), "/v1")
	w.Client, err = client.New(cfg.Server)
	return w, err
}

// remove deletes the workspace, once its nodes have been removed. A failure does not spoil the run's result, so it
// is only reported: an older server cannot remove workspaces, and with open sign-up there may be no admin token.
func (w *workspace) remove(ctx context.Context) {
	defer w.admin.Close()
	w.Close()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_, err := w.admin.RemoveWorkspace(ctx, w.id, nil)
	// The agents of a removed node take a moment to exit.
	for errors.Is(err, fault.WorkspaceInUse) && pause(ctx, afterError) == nil {
		_, err = w.admin.RemoveWorkspace(ctx, w.id, nil)
	}
	if err != nil {
		w.say("The workspace %s stays on the server: %s", w.name, err)
	}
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
