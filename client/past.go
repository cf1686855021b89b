package client

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// At returns a client that reads the workspace as it was at a moment: at its Sequence, or if that is 0 at its Time.
// It can list and read nodes, agents, invocations, jobs, workflows, questions, pools and worktrees, and ask why.
// Every other call fails, as does any call to a server that cannot show the past. It shares c's connections.
func (c *Client) At(moment api.Moment) *Client {
	past := &Client{urls: c.urls, token: c.token, http: c.http, retryFor: c.retryFor, timeout: c.timeout, onRetry: c.onRetry, at: &moment}
	past.current.Store(c.current.Load())
	return past
}

// momentValue writes a moment for a query.
func momentValue(m *api.Moment) []string {
	switch {
	case m == nil:
		return nil
	case m.Sequence > 0:
		return []string{strconv.FormatUint(m.Sequence, 10)}
	}
	return []string{m.Time.Format(time.RFC3339Nano)}
}

// inThePast returns r as a client from [Client.At] sends it.
func (c *Client) inThePast(r request) (request, error) {
	if c.at != nil && (r.method != http.MethodGet || r.socket != nil) {
		return r, fault.New(fault.InvalidRequest, "this client reads the past, which cannot be changed")
	}
	r.at = c.at
	return r, nil
}

// checkHeeded fails unless a reply shows that the server took account of a request's moment, search and period. An
// older server ignores them, and its answer must not pass for the one that was asked for.
func checkHeeded[T any](c *Client, r request, reply api.Envelope[T]) error {
	page, isPage := any(reply.Data).(api.EventPage)
	switch {
	case c.at != nil && reply.At == nil:
		return fault.New(fault.NotSupported, "the server cannot show the past: upgrade it")
	case strings.TrimSpace(r.query.Get("q")) != "" && reply.Search == "":
		return fault.New(fault.NotSupported, "the server cannot search: upgrade it")
	case isPage && r.query.Get("since")+r.query.Get("until") != "" && page.Ended == nil:
		return fault.New(fault.NotSupported, "the server cannot select events by time: upgrade it")
	}
	return nil
}

// explainMissing checks a refusal that says there was no such thing at a moment. From an older server it would be
// about the present.
func (c *Client) explainMissing(ctx context.Context, r request, err error) error {
	if c.at == nil || len(r.path) < 2 || fault.From(err).Code.Info().Status != http.StatusNotFound {
		return err
	}
	if _, probeErr := c.Nodes(ctx, NodeQuery{Limit: 1}); errors.Is(probeErr, fault.NotSupported) {
		return probeErr
	}
	return err
}

// flag writes a query's flag, and nothing for false.
func flag(set bool) []string {
	if !set {
		return nil
	}
	return []string{"true"}
}
