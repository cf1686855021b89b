package acp

import (
	"context"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
)

// maxRemembered bounds the tool calls that are kept for a question to refer to, and the denials that a turn's detail lists.
const maxRemembered = 32

// turn is what has been gathered since a prompt.
type turn struct {
	// message is the agent's latest. A tool call ends it, so that the next text begins another.
	message      []byte
	messageEnded bool
	// midLine says that the transcript does not end in a newline.
	midLine bool
	// tools describes the calls that have not ended, since a request may give only a call's id.
	tools       map[sdk.ToolCallId]toolCall
	denied      []string
	interrupted bool
	costBefore  float64
}

// Submit ignores its context: a prompt that has been half written cannot be taken back.
func (c *client) Submit(_ context.Context, text string) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	if c.ended {
		c.mu.Unlock()
		return driver.ErrNoInput
	}
	c.turn = &turn{tools: map[sdk.ToolCallId]toolCall{}, costBefore: c.costUSD}
	fmt.Fprintf(c.pipes.Log, "> %s\n", strings.ReplaceAll(text, "\n", "\n> "))
	c.listener.Working()
	prompt, written := sdk.PromptRequest{SessionId: c.session, Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}}, c.in.next()
	c.calls.Go(func() {
		c.endTurn(sdk.SendRequest[sdk.PromptResponse](c.conn, context.Background(), sdk.AgentMethodSessionPrompt, prompt))
	})
	c.mu.Unlock()
	if c.await(written) != nil {
		return driver.ErrNoInput
	}
	return nil
}

func (c *client) Interrupt(ctx context.Context) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.mu.Lock()
	t, session := c.turn, c.session
	if t != nil {
		t.interrupted = true
	}
	c.mu.Unlock()
	if err := c.conn.SendNotification(ctx, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: session}); err != nil {
		return fault.New(fault.InputNotTaken, "the agent has closed its input")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.requests) > 0 {
		c.cancelRequests()
		c.showState()
	}
	return nil
}

func (c *client) update(n sdk.SessionNotification) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != "" && n.SessionId != c.session { // It is a subagent's.
		return
	}
	switch t, u := c.turn, n.Update; {
	case u.UsageUpdate != nil && u.UsageUpdate.Cost != nil && u.UsageUpdate.Cost.Currency == "USD":
		c.costUSD = u.UsageUpdate.Cost.Amount
	case t == nil: // A session that is being loaded replays its past.
	case u.AgentMessageChunk != nil && u.AgentMessageChunk.Content.Text != nil:
		t.say(u.AgentMessageChunk.Content.Text.Text, c.pipes.Log)
	case u.ToolCall != nil:
		t.messageEnded = true
		if len(t.tools) < maxRemembered {
			t.tools[u.ToolCall.ToolCallId] = toolCall{u.ToolCall.Title, u.ToolCall.RawInput, u.ToolCall.Content}
		}
		c.note("tool: %s", u.ToolCall.Title)
	case u.ToolCallUpdate != nil:
		update := u.ToolCallUpdate
		call, known := t.tools[update.ToolCallId]
		if status, _ := update.Status.Value(); status == sdk.ToolCallStatusCompleted || status == sdk.ToolCallStatusFailed {
			delete(t.tools, update.ToolCallId)
		} else if known {
			t.tools[update.ToolCallId] = call.with(update.Title, update.RawInput, update.Content)
		}
	}
}

func (t *turn) say(text string, log io.Writer) {
	if text == "" {
		return
	}
	if t.messageEnded {
		t.message, t.messageEnded = nil, false
	}
	// A little more than a result is kept, so that the shim sees that it has to cut.
	room := api.MaxResultBytes + utf8.UTFMax - len(t.message)
	t.message = append(t.message, text[:min(len(text), room)]...)
	t.midLine = !strings.HasSuffix(text, "\n")
	fmt.Fprint(log, text)
}

func (c *client) endTurn(reply sdk.PromptResponse, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.turn
	ended := events.Turn{Outcome: events.TurnFailed, Result: string(t.message), Usage: tokens(reply.Usage)}
	ended.Usage.CostUSD = max(c.costUSD-t.costBefore, 0)
	var details []string
	switch {
	case err != nil && c.hungUp(explain("", err)):
		return
	case reply.StopReason == sdk.StopReasonCancelled || err != nil && t.interrupted:
		ended.Outcome = events.TurnInterrupted
	case err != nil:
		details = []string{explain("gave up", err).Error()}
	case reply.StopReason == sdk.StopReasonEndTurn:
		ended.Outcome = events.TurnCompleted
	default:
		details = []string{fmt.Sprintf("the agent stopped for the reason %.64q", reply.StopReason)}
	}
	ended.Detail = strings.Join(append(details, t.denied...), "\n")
	c.note("turn %s", strings.Join(append([]string{string(ended.Outcome)}, details...), ": "))
	c.cancelRequests()
	c.turn = nil
	c.listener.TurnEnded(ended)
}

// tokens takes the input from the total where it can, as agents differ on whether theirs counts what was cached.
func tokens(u *sdk.Usage) events.Usage {
	if u == nil {
		return events.Usage{}
	}
	input := u.TotalTokens - u.OutputTokens
	if u.ThoughtTokens != nil {
		input -= *u.ThoughtTokens
	}
	return events.Usage{InputTokens: max(input, u.InputTokens, 0), OutputTokens: max(u.OutputTokens, 0)}
}
