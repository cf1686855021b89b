package events

import "encoding/json"

// Types of event about custom actions.
const (
	TypeActionRegistered Type = "action.registered"
	TypeActionRemoved    Type = "action.removed"
)

func actionPayloads() []Payload { return []Payload{new(ActionRegistered), new(ActionRemoved)} }

// ActionRegistered defines a custom action, or defines it again. The action
// ends with its handler, and no event of its own says so.
type ActionRegistered struct {
	ActionID    string `json:"action_id"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// HandlerAgentID or HandlerNodeID is set, never both.
	HandlerAgentID string `json:"handler_agent_id,omitempty"`
	HandlerNodeID  string `json:"handler_node_id,omitempty"`
	HandlerName    string `json:"handler_name"`
	// InputSchema and OutputSchema are for callers to read. muster does not apply them.
	InputSchema  json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// AvailableTo names the agents that may invoke it. If it is empty, all may.
	AvailableTo []string `json:"available_to,omitempty"`
}

func (a *ActionRegistered) refs() Refs {
	return Refs{AgentID: a.HandlerAgentID, NodeID: a.HandlerNodeID}
}

// ActionRemoved ends a custom action. Its open invocations run on.
type ActionRemoved struct {
	ActionID string `json:"action_id"`
	Name     string `json:"name"`
}

// EventType implements [Payload].
func (*ActionRegistered) EventType() Type { return TypeActionRegistered }

// EventType implements [Payload].
func (*ActionRemoved) EventType() Type { return TypeActionRemoved }
