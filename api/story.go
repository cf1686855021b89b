package api

import "github.com/muster/muster/events"

// The kinds of thing that have a story.
const (
	StoryAgent      = "agent"
	StoryInvocation = "invocation"
	StoryNode       = "node"
	StoryJob        = "job"
	StoryWorkflow   = "workflow"
)

// Story says what became of an agent, an invocation, a node, a job or a workflow. Its sentences
// are for people, and may be reworded in any release.
type Story struct {
	// Kind is "agent", "invocation", "node", "job" or "workflow".
	Kind string `json:"kind"`
	ID   string `json:"id"`
	// Name is the agent's or the node's. For an invocation it is such as "spawn of w1".
	Name string `json:"name"`
	// Steps are the events that led here, oldest first.
	Steps []Step `json:"steps"`
	// Incomplete says that steps may be missing: the log was trimmed, the story
	// is long, or the token may not see them.
	Incomplete bool `json:"incomplete,omitempty"`
	// State says how things stand now.
	State string `json:"state"`
	// Next says what to do. It is absent when nothing needs doing.
	Next string `json:"next,omitempty"`
	// LogTail is the end of the process's output, once that has ended.
	LogTail string `json:"log_tail,omitempty"`

	// Launches are the latest 20 other spawns of the same name, newest first.
	Launches []Launch `json:"launches,omitempty"`

	// AgentID, InvocationID and NodeID are what the story is about, and what that is tied to.
	AgentID      string `json:"agent_id,omitempty"`
	InvocationID string `json:"invocation_id,omitempty"`
	NodeID       string `json:"node_id,omitempty"`
}

// Step is one event of a story, in words.
type Step struct {
	Time     events.Time `json:"time"`
	Sequence uint64      `json:"sequence"`
	Type     events.Type `json:"type"`
	Text     string      `json:"text"`
}

// Launch is one spawn of a name. Its story is that of its agent, or if it has none of its invocation.
type Launch struct {
	InvocationID string `json:"invocation_id"`
	AgentID      string `json:"agent_id,omitempty"`
	// Status is the spawn's.
	Status    InvocationStatus `json:"status"`
	NodeName  string           `json:"node_name,omitempty"`
	CreatedAt events.Time      `json:"created_at"`
}
