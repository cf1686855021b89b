package events

import "encoding/json"

// Types of event that change a roster entry without starting or ending it.
const (
	TypeAgentUpdated      Type = "agent.updated"
	TypeAgentTokenRotated Type = "agent.token.rotated"
	TypeChannelJoined     Type = "agent.channel.joined"
	TypeChannelLeft       Type = "agent.channel.left"
)

func profilePayloads() []Payload {
	return []Payload{new(AgentUpdated), new(AgentTokenRotated), new(ChannelJoined), new(ChannelLeft)}
}

// AgentUpdated gives a roster entry's whole persona and metadata, after a change to either.
type AgentUpdated struct {
	IdentityRef
	Persona  string                     `json:"persona,omitempty"`
	Metadata map[string]json.RawMessage `json:"metadata,omitempty"`
}

// AgentTokenRotated replaces a roster entry's token.
type AgentTokenRotated struct {
	IdentityRef
	// TokenHash is the SHA-256 of the new token, in hex.
	TokenHash string `json:"token_hash"`
	// Actor and Reason are the caller's own account of a takeover.
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// ChannelJoined makes a roster entry a member of a channel, until it leaves the channel or the roster.
type ChannelJoined struct {
	IdentityRef
	Channel string `json:"channel"`
}

// ChannelLeft ends a membership.
type ChannelLeft struct {
	IdentityRef
	Channel string `json:"channel"`
}

// EventType implements [Payload].
func (*AgentUpdated) EventType() Type { return TypeAgentUpdated }

// EventType implements [Payload].
func (*AgentTokenRotated) EventType() Type { return TypeAgentTokenRotated }

// EventType implements [Payload].
func (*ChannelJoined) EventType() Type { return TypeChannelJoined }

// EventType implements [Payload].
func (*ChannelLeft) EventType() Type { return TypeChannelLeft }
