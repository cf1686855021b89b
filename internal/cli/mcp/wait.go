package mcp

import (
	"cmp"
	"context"
	"errors"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
)

const (
	// defaultWaitSeconds is under the minute after which Codex and the protocol's TypeScript client give a call up.
	defaultWaitSeconds = 45
	maxWaitSeconds     = 3600
	// lookEvery is how often a wait reports progress, and looks for a question that holds the work up.
	lookEvery = 2 * time.Second
)

// Patience is the input that all waiting tools share.
type Patience struct {
	WaitSeconds *int `json:"wait_seconds,omitempty" jsonschema:"How long to wait before returning a handle. The default is 45, and 0 does not wait."`
}

func (p Patience) duration() time.Duration {
	return time.Duration(min(max(*cmp.Or(p.WaitSeconds, new(defaultWaitSeconds)), 0), maxWaitSeconds)) * time.Second
}

type waitInput struct {
	Handle string `json:"handle" jsonschema:"The handle of an earlier call, an agent's name or id, or a job's key."`
	Offset int    `json:"offset,omitempty" jsonschema:"Where in a long result to start."`
	Patience
}

// wait does not return early for a question that was open when it began. The caller has
// seen that one, and may have left it to a person.
func (t tools) wait(ctx context.Context, call *sdk.CallToolRequest, in waitInput) (outcome, error) {
	first, err := t.look(ctx, in.Handle)
	if errors.Is(err, fault.AgentNotFound) {
		if j, jobErr := t.client.Job(ctx, in.Handle); jobErr == nil {
			first, err = t.withQuestion(ctx, ofJob(j)), nil
		}
	}
	if err != nil {
		return outcome{Status: statusFailed}, err
	}
	in.Handle = first.Handle // A name may pass to another agent meanwhile.
	return t.await(ctx, call, in, first, first.Question)
}

// follow waits for what a tool has just asked for, unless that was refused. `first` is the server's answer.
func (t tools) follow(ctx context.Context, call *sdk.CallToolRequest, first outcome, refusal error, p Patience) (outcome, error) {
	if refusal != nil {
		return outcome{Status: statusFailed, Handle: first.Handle}, refusal
	}
	return t.await(ctx, call, waitInput{Handle: first.Handle, Patience: p}, t.withQuestion(ctx, first), nil)
}

// await goes on from how the work last stood. It returns when the work has ended, when it meets a question other
// than the one seen, or when patience runs out.
func (t tools) await(ctx context.Context, call *sdk.CallToolRequest, in waitInput, out outcome, seen *events.Question) (_ outcome, err error) {
	for began := time.Now(); ; {
		left := in.duration() - time.Since(began)
		if out.Status != statusPending || left <= 0 || out.Question != nil && (seen == nil || seen.ID != out.Question.ID) {
			out.Result, out.NextOffset = part(out.Result, in.Offset, maxTextBytes)
			return out, nil
		}
		if token := call.Params.GetProgressToken(); token != nil {
			// A host that misses progress still gets the result.
			_ = call.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: time.Since(began).Seconds(), Message: "waiting for " + cmp.Or(out.WaitingFor, in.Handle),
			})
		}
		t.block(ctx, in.Handle, min(left, lookEvery))
		if out, err = t.look(ctx, in.Handle); err != nil { // The work goes on, so the caller needs its handle more than ever.
			return outcome{Status: statusPending, Handle: in.Handle}, err
		}
	}
}

// look returns how the work stands now.
func (t tools) look(ctx context.Context, handle string) (outcome, error) {
	var out outcome
	switch names.Kind(handle) {
	case "inv":
		v, err := t.client.Invocation(ctx, handle)
		if err != nil {
			return out, err
		}
		out = ofInvocation(v)
	case "job":
		j, err := t.client.Job(ctx, handle)
		if err != nil {
			return out, err
		}
		out = ofJob(j)
	default:
		a, err := t.client.Agent(ctx, handle, &client.AgentOptions{IncludeExited: true})
		if err != nil {
			return out, err
		}
		return ofAgent(a), nil
	}
	return t.withQuestion(ctx, out), nil
}

// withQuestion adds the question that holds up a pending invocation or job, which only its agent's row has.
func (t tools) withQuestion(ctx context.Context, out outcome) outcome {
	if out.Status == statusPending && out.AgentID != "" {
		a, err := t.client.Agent(ctx, out.AgentID, nil)
		if err == nil && a.Activity != nil && a.Activity.Question != nil {
			out.Question = a.Activity.Question
		}
	}
	return out
}

// block returns as soon as the work may have ended, or after a time. The next look finds any error.
func (t tools) block(ctx context.Context, handle string, atMost time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	var ended bool
	switch names.Kind(handle) {
	case "inv":
		v, _ := t.client.WaitInvocation(ctx, handle, nil)
		ended = v.Status.Ended()
	case "job":
		j, _ := t.client.WaitJob(ctx, handle)
		ended = j.ID != "" && j.Status.Ended()
	default:
		a, err := t.client.WaitUntil(ctx, handle, events.ActivityIdle)
		ended = err == nil || a.Exit != nil
	}
	if !ended { // A wait that was refused at once must not turn into a busy loop.
		<-ctx.Done()
	}
}
