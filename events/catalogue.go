package events

import (
	"reflect"
	"slices"
	"strings"

	"github.com/goccy/go-json"
)

// Type names a kind of event, such as "agent.exited".
type Type string

// Matches reports whether t fits a pattern: a type, a prefix such as "node.*", or "*".
func (t Type) Matches(pattern string) bool {
	if prefix, wild := strings.CutSuffix(pattern, "*"); wild {
		return strings.HasPrefix(string(t), prefix)
	}
	return string(t) == pattern
}

// Subject is the NATS subject on which a workspace's events of one type are
// published. The type ">" gives the subject for all of them.
func Subject(workspaceID string, t Type) string {
	return "muster.events." + workspaceID + "." + string(t)
}

// Catalogue returns an empty payload of every type in this release.
func Catalogue() []Payload {
	return slices.Concat(
		workspacePayloads(),
		nodePayloads(),
		harnessPayloads(),
		agentPayloads(),
		activityPayloads(),
		profilePayloads(),
		invocationPayloads(),
		consumerPayloads(),
		poolPayloads(),
		worktreePayloads(),
		actionPayloads(),
		mailboxPayloads(),
		webhookPayloads(),
		jobPayloads(),
		[]Payload{new(HistoryForgotten)},
	)
}

var payloadTypes = func() map[Type]reflect.Type {
	types := map[Type]reflect.Type{}
	for _, p := range Catalogue() {
		types[p.EventType()] = reflect.TypeOf(p).Elem()
	}
	return types
}()

func decodePayload(t Type, data json.RawMessage) (Payload, error) {
	goType, known := payloadTypes[t]
	if !known {
		return &Unknown{Type: t, Data: data}, nil
	}
	p, _ := reflect.TypeAssert[Payload](reflect.New(goType))
	return p, json.Unmarshal(data, p)
}

// Unknown is the payload of a type that a later release added.
type Unknown struct {
	Type Type
	Data json.RawMessage
}

// EventType implements [Payload].
func (u *Unknown) EventType() Type { return u.Type }

// MarshalJSON returns the data as it was received.
func (u *Unknown) MarshalJSON() ([]byte, error) { return u.Data.MarshalJSON() }

// Refs are the things that an event concerns. Those that it does not are empty.
type Refs struct {
	AgentID      string
	AgentName    string
	NodeID       string
	InvocationID string
}

// Refs returns the agent, node and invocation that e concerns.
func (e Event) Refs() Refs {
	if p, ok := e.Data.(interface{ refs() Refs }); ok {
		return p.refs()
	}
	return Refs{}
}
