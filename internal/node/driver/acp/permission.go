package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/wire"
)

// maxRequests bounds the requests that wait. Any more are cancelled, which allows nothing.
const maxRequests = 256

// request is the agent's call for permission.
type request struct {
	question driver.Question
	title    string
	options  []sdk.PermissionOption
	outcome  chan sdk.RequestPermissionOutcome
}

// ask waits until the request is answered, or is withdrawn by the agent or by the end of its turn.
func (c *client) ask(ctx context.Context, req sdk.RequestPermissionRequest) sdk.RequestPermissionOutcome {
	r := c.enqueue(req)
	if r == nil {
		return sdk.NewRequestPermissionOutcomeCancelled()
	}
	select {
	case outcome := <-r.outcome:
		return outcome
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.Index(c.requests, r); at >= 0 {
		if c.requests = slices.Delete(c.requests, at, at+1); at == 0 && !c.ended {
			c.showState()
		}
	}
	return sdk.NewRequestPermissionOutcomeCancelled()
}

func (c *client) enqueue(req sdk.RequestPermissionRequest) *request {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.turn != nil && c.turn.interrupted || len(c.requests) >= maxRequests {
		return nil
	}
	var call toolCall
	if c.turn != nil {
		call, c.turn.messageEnded = c.turn.tools[req.ToolCall.ToolCallId], true
	}
	call = call.with(req.ToolCall.Title, req.ToolCall.RawInput, req.ToolCall.Content)
	r := &request{
		question: driver.Question{Kind: events.KindPermission, Text: call.describe()},
		title:    call.title, options: req.Options, outcome: make(chan sdk.RequestPermissionOutcome, 1),
	}
	for _, option := range req.Options {
		r.question.Options = append(r.question.Options, option.Name)
	}
	if c.requests = append(c.requests, r); len(c.requests) == 1 {
		c.showState()
	}
	return r
}

// showState tells the listener what is so after the open question has changed.
func (c *client) showState() {
	switch {
	case len(c.requests) > 0:
		c.note("asks: %s", c.requests[0].title)
		c.listener.Asks(c.requests[0].question)
	case c.turn != nil:
		c.listener.Working()
	default:
		c.listener.Idle()
	}
}

func (c *client) cancelRequests() {
	for _, r := range c.requests {
		r.outcome <- sdk.NewRequestPermissionOutcomeCancelled()
	}
	c.requests = nil
}

func (c *client) Answer(_ context.Context, question driver.Question, answer string) error {
	written, err := c.decide(question, answer)
	if err == nil && c.await(written) != nil {
		return fault.New(fault.InputNotTaken, "the agent has closed its input")
	}
	return err
}

func (c *client) decide(question driver.Question, answer string) (written <-chan error, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The shim may have cut the text.
	if len(c.requests) == 0 || !strings.HasPrefix(c.requests[0].question.Text, question.Text) {
		return nil, fault.New(fault.QuestionGone, "the agent no longer asks that")
	}
	r := c.requests[0]
	outcome, allowed, err := r.choose(answer)
	if err != nil {
		return nil, err
	}
	if !allowed && c.turn != nil && len(c.turn.denied) < maxRemembered {
		c.turn.denied = append(c.turn.denied, fmt.Sprintf("denied: %.200s", r.title))
	}
	c.note("answer: %s", answer)
	written = c.in.next()
	r.outcome <- outcome
	c.requests = c.requests[1:]
	c.showState()
	return written, nil
}

// choose goes by the kind of an option for allow and deny, since agents differ in
// their ids and order. Neither ever picks an option that would last.
func (r *request) choose(answer string) (outcome sdk.RequestPermissionOutcome, allowed bool, err error) {
	at := slices.IndexFunc(r.options, func(option sdk.PermissionOption) bool {
		switch answer {
		case api.Allow:
			return option.Kind == sdk.PermissionOptionKindAllowOnce
		case api.Deny:
			return option.Kind == sdk.PermissionOptionKindRejectOnce
		}
		return strings.EqualFold(option.Name, answer)
	})
	switch {
	case at >= 0:
		kind := r.options[at].Kind
		return sdk.NewRequestPermissionOutcomeSelected(r.options[at].OptionId), kind == sdk.PermissionOptionKindAllowOnce || kind == sdk.PermissionOptionKindAllowAlways, nil
	case answer == api.Deny:
		return sdk.NewRequestPermissionOutcomeCancelled(), false, nil
	}
	return outcome, false, fault.New(fault.InvalidAnswer, "the agent does not offer %.64q: answer deny, or one of %q", answer, r.question.Options)
}

// toolCall is what a person needs to know of a call to decide on it.
type toolCall struct {
	title   string
	input   json.RawMessage
	content []sdk.ToolCallContent
}

// with applies an update, which leaves out what has not changed.
func (t toolCall) with(title sdk.Patch[string], input sdk.Patch[json.RawMessage], content sdk.Patch[[]sdk.ToolCallContent]) toolCall {
	return toolCall{*cmp.Or(title.Ptr(), &t.title), *cmp.Or(input.Ptr(), &t.input), *cmp.Or(content.Ptr(), &t.content)}
}

func (t toolCall) describe() string {
	parts := []string{cmp.Or(t.title, "a tool that the agent did not name")}
	if input := string(t.input); input != "" && input != "{}" && input != "null" {
		parts = append(parts, input)
	}
	for _, item := range t.content {
		switch {
		case item.Content != nil && item.Content.Content.Text != nil:
			parts = append(parts, item.Content.Content.Text.Text)
		case item.Diff != nil:
			parts = append(parts, "new text for "+item.Diff.Path+":", item.Diff.NewText)
		}
	}
	// This only keeps a long text from being held while it waits. It stays over the limit, so that the server says that it was cut.
	return fmt.Sprintf("%.*s", wire.MaxQuestionBytes+1, strings.ToValidUTF8(strings.Join(parts, "\n"), "\uFFFD"))
}
