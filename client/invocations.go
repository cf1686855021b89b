package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// progressInterval is how often a Progress function hears of an open invocation.
const progressInterval = time.Second

// InvokeOptions are the choices common to all actions. nil gives the defaults.
type InvokeOptions struct {
	// IdempotencyKey makes separate calls, even from separate processes, one
	// invocation. Without it each call has a random key for its own retries.
	IdempotencyKey string
	// Labels are added to the input as fields of the caller's own. Lists do not
	// select by these, but by the Labels of [api.SpawnInput].
	Labels map[string]string
	// Node addresses the action to one node, by name or id.
	Node string
	// TraceParent is a W3C trace context, which the invocation's events carry.
	TraceParent string
	// Progress is called about once a second while the invocation is open.
	Progress func(api.Invocation)
}

func orZero[T any](opts *T) (zero T) {
	if opts == nil {
		return zero
	}
	return *opts
}

// Invoke asks for an action and waits for its end. An invocation that failed
// is returned together with its failure.
func (c *Client) Invoke(ctx context.Context, action string, input json.RawMessage, opts *InvokeOptions) (api.Invocation, error) {
	o := orZero(opts)
	// The first wait is short, so that the caller has the id even if the rest goes wrong.
	inv, err := c.invoke(ctx, action, input, o, progressInterval)
	if err != nil || inv.Path == events.PathDeferred {
		return inv, err
	}
	ended, err := c.await(ctx, inv, o.Progress)
	if inv.Path == events.PathReuse {
		ended.Path = inv.Path // read back, it shows the path that first served it
	}
	return ended, err
}

// StartInvoke is [Client.Invoke] that returns once the request is in the log.
func (c *Client) StartInvoke(ctx context.Context, action string, input json.RawMessage, opts *InvokeOptions) (api.Invocation, error) {
	inv, err := c.invoke(ctx, action, input, orZero(opts), 0)
	return inv, cmp.Or(err, failureOf(inv))
}

func (c *Client) invoke(ctx context.Context, action string, input json.RawMessage, o InvokeOptions, wait time.Duration) (api.Invocation, error) {
	input, err := withLabels(input, o.Labels)
	if err != nil {
		return api.Invocation{}, err
	}
	if strings.ContainsFunc(o.IdempotencyKey, notPrintableASCII) {
		return api.Invocation{}, fault.New(fault.InvalidIdempotencyKey, "an idempotency key is 1 to 255 visible ASCII characters")
	}
	r := post("actions", action, "invoke")
	if o.Node != "" {
		r = post("nodes", o.Node, "actions", action, "invoke")
	}
	r.body, r.wait = api.Invoke{Input: input}, wait
	r.header = http.Header{"Idempotency-Key": {cmp.Or(o.IdempotencyKey, rand.Text())}}
	if o.TraceParent != "" && !strings.ContainsFunc(o.TraceParent, notPrintableASCII) { // W3C: a malformed one is ignored
		r.header.Set("Traceparent", o.TraceParent)
	}
	return call[api.Invocation](ctx, c, r)
}

func withLabels(input json.RawMessage, labels map[string]string) (json.RawMessage, error) {
	if len(labels) == 0 {
		return input, nil
	}
	var fields map[string]json.RawMessage
	if len(input) > 0 && json.Unmarshal(input, &fields) != nil {
		return nil, fault.New(fault.InvalidRequest, "the input is not a JSON object")
	}
	merged := make(map[string]any, len(fields)+len(labels))
	for name, value := range fields {
		merged[name] = value
	}
	for name, value := range labels {
		if _, taken := merged[name]; taken {
			return nil, labelClash(name)
		}
		merged[name] = value
	}
	return marshal(merged)
}

func labelClash(name string) error {
	return fault.New(fault.InvalidRequest, "the label %q has the name of a field of the input: choose another", name)
}

// Invocation returns an invocation as it stands.
func (c *Client) Invocation(ctx context.Context, id string) (api.Invocation, error) {
	return call[api.Invocation](ctx, c, get("invocations", id))
}

// WaitOptions are the choices for a wait. nil gives the defaults.
type WaitOptions struct {
	// Progress is called about once a second while the invocation is open.
	Progress func(api.Invocation)
}

// WaitInvocation waits for an invocation's end, and returns it as [Client.Invoke] does.
func (c *Client) WaitInvocation(ctx context.Context, id string, opts *WaitOptions) (api.Invocation, error) {
	inv, err := c.Invocation(ctx, id)
	if err != nil {
		return inv, err
	}
	return c.await(ctx, inv, orZero(opts).Progress)
}

// await outlasts an outage as long as the invocation itself may take.
func (c *Client) await(ctx context.Context, inv api.Invocation, progress func(api.Invocation)) (api.Invocation, error) {
	r := get("invocations", inv.ID)
	r.wait = c.timeout
	if progress != nil {
		r.wait = progressInterval
	}
	if c.retryFor > 0 {
		r.retryFor = max(c.retryFor, inv.DeadlineAt.Sub(inv.CreatedAt.Time))
	}
	for !inv.Status.Ended() {
		if progress != nil {
			progress(inv)
		}
		latest, err := call[api.Invocation](ctx, c, r)
		if err != nil {
			unknown := because(err, fault.OutcomeUnknown, "%s was accepted, and its end was not seen (%v)", inv.ID, err)
			unknown.fault.InvocationID = inv.ID
			return inv, unknown
		}
		inv = latest
	}
	return inv, failureOf(inv)
}

func failureOf(inv api.Invocation) error {
	switch {
	case inv.Status != api.Failed:
		return nil
	case inv.Failure == nil:
		return fault.From(errors.New(inv.ID + " failed, and the server did not say why"))
	}
	return inv.Failure
}

// outputOf decodes the output of a completed invocation.
func outputOf[T any](inv api.Invocation) (out T, err error) {
	if err := json.Unmarshal(inv.Output, &out); err != nil {
		return out, because(err, fault.Internal, "the output of %s cannot be read: %v", inv.ID, err)
	}
	return out, nil
}

// InvocationQuery narrows a list of invocations. Its zero value asks for the newest page.
type InvocationQuery struct {
	Status api.InvocationStatus
	Action string
	// Agent and Node are names or ids.
	Agent string
	Node  string
	// Labels selects the spawns that have them all.
	Labels *events.Labels
	Limit  int
	// Before is the Next of the page before.
	Before string
	// Search has words that must all be in a row's names, labels and the like.
	Search string
	// Counts asks for the list's Counts.
	Counts bool
}

// Invocations returns a page of invocations, newest first.
func (c *Client) Invocations(ctx context.Context, q InvocationQuery) (List[api.Invocation], error) {
	r := get("invocations")
	r.query = url.Values{
		"status": {string(q.Status)}, "action": {q.Action}, "agent": {q.Agent}, "node": {q.Node},
		"limit": number(q.Limit), "before": {q.Before},
	}
	r.query["q"], r.query["counts"] = []string{q.Search}, flag(q.Counts)
	return listLabelled(ctx, c, r, q.Labels, func(v api.Invocation) events.Labels { return v.Labels })
}
