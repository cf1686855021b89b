package relaycast

import (
	"cmp"
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/internal/wire"
)

// relayTypes has Relaycast's name for each event that its clients know. No event
// has two: the factory takes agent.status.offline for a second exit, so that is never sent.
var relayTypes = map[events.Type]events.Type{
	events.TypeAgentExited:         events.TypeAgentExited,
	events.TypeNodeOnline:          events.TypeNodeOnline,
	events.TypeNodeOffline:         events.TypeNodeOffline,
	events.TypeAgentStarted:        "agent.status.active",
	events.TypeInvocationRequested: "action.invoked",
	events.TypeInvocationCompleted: "action.completed",
	events.TypeInvocationFailed:    "action.failed",
	events.TypeDMSent:              mailbox.TypeDM,
}

// notice returns an event's type and data as Relaycast words them. The type is empty if it has no such event.
func notice(p events.Payload) (events.Type, json.RawMessage) {
	t := relayTypes[p.EventType()]
	switch d := p.(type) {
	case *events.AgentExited, *events.NodeOnline, *events.NodeOffline:
		return t, wire.JSON(p)
	case *events.AgentStarted:
		return t, wire.JSON(active{d.AgentRef, named{d.AgentID, d.AgentName}, api.AgentActive})
	case *events.InvocationRequested:
		out := invoked{action: action{d.InvocationID, d.Action, d.CallerID}, CallerName: cmp.Or(d.CallerName, api.WorkspaceSender), HandlerNodeID: orNull(d.NodeID), Input: d.Input}
		if d.Spawn == nil && d.Release == nil {
			out.HandlerAgentID, out.HandlerAgentName = orNull(d.AgentID), d.AgentName
		}
		return t, wire.JSON(out)
	case *events.InvocationCompleted:
		return t, wire.JSON(outcome{action: action{d.InvocationID, d.Action, d.CallerID}, Status: api.Completed, Output: d.Output})
	case *events.InvocationFailed:
		return t, wire.JSON(outcome{action: action{d.InvocationID, d.Action, d.CallerID}, Status: api.Failed, Error: new(d.Failure.Error()), Failure: &d.Failure})
	case *events.DMSent:
		return t, wire.JSON(received(api.Message{ID: d.MessageID, AgentID: d.SenderID, AgentName: d.SenderName, Text: d.Text, Metadata: d.Metadata}, d.AgentName))
	}
	return "", nil
}

func orNull(id string) *string {
	if id == "" {
		return nil
	}
	return &id
}

type named struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

type active struct {
	events.AgentRef
	Agent  named           `json:"agent"`
	Status api.AgentStatus `json:"status"`
}

type action struct {
	InvocationID string `json:"invocation_id"`
	Name         string `json:"action_name"`
	CallerID     string `json:"caller_id,omitempty"`
}

type invoked struct {
	action
	CallerName       string          `json:"caller_name"`
	HandlerAgentID   *string         `json:"handler_agent_id"`
	HandlerAgentName string          `json:"handler_agent_name,omitempty"`
	HandlerNodeID    *string         `json:"handler_node_id"`
	Input            json.RawMessage `json:"input"`
}

// outcome has both output and error, one of them null, or the SDK's schema does not fit.
type outcome struct {
	action
	Status  api.InvocationStatus `json:"status"`
	Output  json.RawMessage      `json:"output"`
	Error   *string              `json:"error"`
	Failure *fault.Error         `json:"failure,omitempty"`
}

type directMessage struct {
	ConversationID string `json:"conversation_id"`
	Message        struct {
		ID        string                     `json:"id"`
		AgentID   string                     `json:"agent_id"`
		AgentName string                     `json:"agent_name"`
		To        string                     `json:"to"`
		Text      string                     `json:"text"`
		Metadata  map[string]json.RawMessage `json:"metadata,omitempty"`
	} `json:"message"`
}

func received(m api.Message, to string) (dm directMessage) {
	dm.ConversationID = "dm:" + min(m.AgentName, to) + ":" + max(m.AgentName, to)
	dm.Message.ID, dm.Message.AgentID, dm.Message.AgentName = m.ID, m.AgentID, m.AgentName
	dm.Message.To, dm.Message.Text, dm.Message.Metadata = to, m.Text, m.Metadata
	return dm
}
