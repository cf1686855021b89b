package mailbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/term"
)

// text puts an event in words for an agent's input: a message as it was
// written, and anything else on one line.
func text(e events.Event) string {
	switch d := e.Data.(type) {
	case *events.DMSent:
		return "Message from " + d.SenderName + ": " + d.Text
	case *events.InvocationRequested:
		return notice("%s asks you for %s (%s): %.2000s", cmp.Or(d.CallerName, api.WorkspaceSender), d.Action, d.InvocationID, d.Input)
	case *events.InvocationCompleted:
		if d.Action == events.ActionSpawn || d.Action == events.ActionRelease {
			return notice("%s completed%s (%s)", subject(d.InvocationRef), unconfirmedOutput(d), d.InvocationID)
		}
		if prompt := new(api.PromptOutput); d.Action == events.ActionPrompt && json.Unmarshal(d.Output, prompt) == nil {
			return turnNotice(d.AgentName, prompt.Turn, d.InvocationID)
		}
		return notice("%s completed (%s): %.2000s", subject(d.InvocationRef), d.InvocationID, d.Output)
	case *events.InvocationFailed:
		return notice("%s failed (%s): %v", subject(d.InvocationRef), d.InvocationID, &d.Failure)
	case *events.AgentTurnEnded:
		return turnNotice(d.AgentName, d.Turn, d.AgentID)
	case *events.AgentActivityChanged:
		if q := d.Question; q != nil {
			return notice("%s is blocked by a question of kind %s (%s), which `muster answer` settles: %.2000q", d.AgentName, q.Kind, q.ID, q.Text)
		}
	case *events.JobEnded:
		if d.Failure != nil {
			return notice("job %s ended as %s: %v", cmp.Or(d.Key, d.JobID), d.Status, d.Failure)
		}
		return notice("job %s ended as %s: %.2000s", cmp.Or(d.Key, d.JobID), d.Status, cmp.Or(d.Result, "no result"))
	case *events.WorkflowEnded:
		return notice("workflow %s ended as %s", cmp.Or(d.Key, d.WorkflowID), d.Status)
	case *events.AgentExited:
		return notice("%s exited: %s (%s)", d.AgentName, ending(d), d.AgentID)
	}
	return notice("%s", e.Type())
}

// turnNotice quotes the agent's words, so that they cannot pass for muster's own.
func turnNotice(agent string, t events.Turn, id string) string {
	return notice("%s ended its turn, %s (%s): %.2000q", agent, t.Outcome, id, cmp.Or(t.Result, t.Detail))
}

func missedText(m api.Missed) string {
	return notice("deliveries were dropped: %d for lack of room, %d for age. They are in `muster events --after %d`", m.Overflowed, m.Expired, m.After)
}

func notice(format string, args ...any) string {
	return "[muster] " + term.Line(fmt.Sprintf(format, args...))
}

func subject(v events.InvocationRef) string {
	if v.Action != events.ActionSpawn && v.Action != events.ActionRelease && !strings.HasPrefix(v.Action, names.Reserved) {
		return v.Action
	}
	return v.Action + " of " + v.AgentName
}

func unconfirmedOutput(d *events.InvocationCompleted) string {
	var output struct{ Confirmed bool }
	if json.Unmarshal(d.Output, &output) == nil && output.Confirmed {
		return ""
	}
	return ", unconfirmed"
}

func ending(x *events.AgentExited) string {
	parts := []string{string(x.Reason)}
	if x.ExitCode != nil {
		parts = append(parts, fmt.Sprint("status ", *x.ExitCode))
	}
	if x.Signal != "" {
		parts = append(parts, "signal "+x.Signal)
	}
	if !x.Confirmed {
		parts = append(parts, "unconfirmed")
	}
	return strings.Join(parts, ", ")
}
