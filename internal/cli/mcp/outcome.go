package mcp

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

const (
	statusPending   = "pending"
	statusCompleted = "completed"
	statusFailed    = "failed"
	statusCancelled = "cancelled"
)

// outcome says how an invocation, a job or an agent's work stands.
type outcome struct {
	Status     string `json:"status" jsonschema:"pending, completed, failed, cancelled or skipped."`
	Handle     string `json:"handle,omitempty" jsonschema:"What to pass to wait or why."`
	WaitingFor string `json:"waiting_for,omitempty"`
	// Question is what holds up work that is pending.
	Question *events.Question `json:"question,omitempty" jsonschema:"The work cannot go on until this is answered."`

	AgentID   string `json:"agent_id,omitempty"`
	AgentName string `json:"agent_name,omitempty"`
	Node      string `json:"node,omitempty"`
	Confirmed *bool  `json:"confirmed,omitempty" jsonschema:"Whether a node has proved the start or the end of the process."`

	Result     string   `json:"result,omitempty"`
	NextOffset int      `json:"next_offset,omitempty" jsonschema:"The result goes on. For more, wait on the handle with this offset."`
	ResultCut  bool     `json:"result_cut,omitempty" jsonschema:"The agent wrote more than muster keeps."`
	Detail     string   `json:"detail,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	Failure
}

func ofInvocation(v api.Invocation) outcome {
	out := outcome{Status: statusPending, Handle: v.ID, WaitingFor: v.WaitingFor, AgentID: v.AgentID, AgentName: v.AgentName, Node: v.NodeName, Warnings: v.Warnings}
	// A prompt's output is a turn, and that of a spawn or a release has a proof.
	var output struct {
		events.Turn
		Confirmed *bool `json:"confirmed"`
	}
	switch v.Status {
	case api.Failed:
		out.Status = statusFailed
		out.fail(v.Failure)
	case api.Completed:
		_ = json.Unmarshal(v.Output, &output) // A custom action's output may have any shape, and then gives nothing.
		out.Status, out.Confirmed = statusCompleted, output.Confirmed
		out.takeTurn(output.Turn)
	}
	return out
}

func (out *outcome) takeTurn(turn events.Turn) {
	out.Result, out.ResultCut, out.Detail = turn.Result, turn.ResultCut, brief(turn.Detail)
	switch turn.Outcome {
	case events.TurnFailed:
		out.Status = statusFailed
		out.fail(fault.New(fault.TurnFailed, "the turn failed: %s", turn.Detail))
	case events.TurnInterrupted:
		out.Status = statusCancelled
	}
}

func ofJob(j api.AgentJob) outcome {
	out := outcome{Status: statusPending, Handle: j.ID, WaitingFor: j.WaitingFor, Result: j.Result, ResultCut: j.ResultCut}
	if len(j.Attempts) > 0 {
		last := j.Attempts[len(j.Attempts)-1]
		out.AgentID, out.AgentName, out.Node = last.AgentID, last.AgentName, last.NodeName
	}
	if j.Status.Ended() {
		out.Status, out.Confirmed = string(j.Status), &j.Confirmed
	}
	if j.Failure != nil {
		out.fail(j.Failure)
	}
	return out
}

// ofAgent takes an agent's work as done once it has exited, or is idle after a turn.
func ofAgent(a api.Agent) outcome {
	out := outcome{Status: statusPending, Handle: a.ID, AgentID: a.ID, AgentName: a.Name, Node: a.NodeName}
	switch {
	case a.Exit != nil:
		out.Status, out.Confirmed, out.Result, out.ResultCut = statusCompleted, &a.Exit.Confirmed, a.Exit.Result, a.Exit.ResultCut
		out.Detail = strings.TrimSpace(fmt.Sprintf("It has exited (%s). %s", a.Exit.Reason, a.Exit.ResultProblem))
		if a.Exit.Reason == events.ExitReleased {
			out.Status = statusCancelled
		} else if a.Exit.Reason != events.ExitCompleted { // One that is stopped at a limit may still exit with status 0.
			gone := fault.New(fault.AgentGone, "%s exited (%s): the tool why tells how", a.Name, a.Exit.Reason)
			gone.LogTail, out.Status = a.Exit.LogTail, statusFailed
			out.fail(gone)
		}
	case a.NodeID == "":
		out.Status = statusFailed
		out.fail(fault.New(fault.InvalidRequest, "%s has no process to wait for", a.Name))
	case a.Is(events.ActivityIdle):
		if out.Status = statusCompleted; a.LastTurn != nil {
			out.takeTurn(*a.LastTurn)
		}
	default:
		out.WaitingFor = "the agent to become idle or to exit"
		if a.Activity != nil {
			out.Question = a.Activity.Question
		}
	}
	return out
}
