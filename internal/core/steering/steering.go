// Package steering has the rows that say what an agent is doing and asking, and
// the rule on who may steer it. Package projections folds the rows, the reconciler
// records what nodes observe, and the dispatcher admits prompts, answers and interrupts.
package steering

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Activity is the part of an agent's row that holds its node's evidence.
type Activity struct {
	events.Activity
	// Report is the number of the last observation that was recorded.
	Report uint64 `json:"report,omitempty"`
	// Dialog is the node's number for the open question.
	Dialog uint64 `json:"dialog,omitempty"`
	// Turns counts the turns that have ended, and Prompts counts the prompts that are open.
	Turns   int `json:"turns,omitempty"`
	Prompts int `json:"prompts,omitempty"`
	// Trail lists the events about activity. It is kept apart from the agent's own trail, because these frequent
	// events would crowd out the agent's start and end.
	Trail []uint64 `json:"trail,omitempty"`
	// LatestTurns has the sequences of the events that ended its last turns, oldest first.
	LatestTurns []uint64 `json:"latest_turns,omitempty"`
}

// Question is the row of a question. One that has closed is kept without its text,
// so that a late answer can be told from a mistyped id.
type Question struct {
	api.OpenQuestion
	Open bool `json:"open,omitempty"`
}

// Input is the input of a prompt, an answer or an interrupt, as its invocation records it.
type Input struct {
	Agent      string `json:"agent,omitempty"`
	Text       string `json:"text,omitempty"`
	QuestionID string `json:"question_id,omitempty"`
	Answer     string `json:"answer,omitempty"`
	DeadlineMs int64  `json:"deadline_ms,omitempty"`
}

// maxGenerations bounds the walk from an agent up to its ancestors.
const maxGenerations = 256

// Descends reports whether an agent was spawned by an ancestor, directly or through others.
func Descends(agentID, ancestorID string, parentOf func(agentID string) string) bool {
	for id, i := agentID, 0; id != "" && i < maxGenerations; i++ {
		if id = parentOf(id); id == ancestorID {
			return true
		}
	}
	return false
}

// Authorise refuses a caller who may not steer an agent. Only the workspace key, whose
// id is "", and the agent's ancestors may. So no agent can answer its own question or
// type to itself, either directly or through an agent that it spawns.
func Authorise(callerID, agentID string, parentOf func(agentID string) string) *fault.Error {
	if callerID == "" || Descends(agentID, callerID, parentOf) {
		return nil
	}
	if callerID == agentID {
		return fault.New(fault.Forbidden, "an agent may not steer itself: that is for the workspace key, or for an agent that spawned it")
	}
	return fault.New(fault.Forbidden, "an agent's token can steer only the agents that it spawned, and their descendants")
}
