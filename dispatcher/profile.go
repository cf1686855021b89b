package dispatcher

import (
	"cmp"
	"encoding/json"
	"maps"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// The commands of this file change a roster entry. Each outcome has the entry's id.

func findOnRoster(tx *decide.Tx, nameOrID string) (*projections.Agent, *fault.Error) {
	if a := cmp.Or(tx.AgentNamed(names.Normal(nameOrID)), tx.Agent(nameOrID)); a != nil && a.OnRoster() {
		return a, nil
	}
	return nil, projections.NoSuchAgent(nameOrID)
}

// findOwn is findOnRoster for a change that an agent may make only to itself.
func findOwn(tx *decide.Tx, nameOrID, callerID string) (*projections.Agent, *fault.Error) {
	a, err := findOnRoster(tx, nameOrID)
	if err == nil && !tx.Reaches(callerID, a.ID) {
		return nil, projections.NoSuchAgent(nameOrID)
	} else if err == nil && callerID != "" && callerID != a.ID {
		return nil, fault.New(fault.Forbidden, "an agent's token can change only its own entry")
	}
	return a, err
}

// UpdateAgent changes an entry's persona or metadata.
type UpdateAgent struct {
	api.AgentPatch
	Agent string
	// CallerID is empty for the workspace key.
	CallerID string
}

// Decide implements [decide.Command].
func (c UpdateAgent) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	a, err := findOwn(tx, c.Agent, c.CallerID)
	if err != nil {
		return decide.Outcome{}, err
	}
	before := events.AgentUpdated{IdentityRef: a.Identity(), Persona: a.Persona, Metadata: a.Metadata}
	after := events.AgentUpdated{IdentityRef: a.Identity(), Persona: *cmp.Or(c.Persona, &a.Persona), Metadata: map[string]json.RawMessage{}}
	maps.Copy(after.Metadata, a.Metadata)
	for k, value := range c.Metadata {
		if after.Metadata[k] = value; len(value) == 0 || string(value) == "null" {
			delete(after.Metadata, k)
		}
	}
	encoded := wire.JSON(after)
	if len(encoded) > api.MaxBodyBytes {
		return decide.Outcome{}, fault.New(fault.TooLarge, "the persona and metadata of %s would pass their limit of %d bytes", a.Name, api.MaxBodyBytes)
	}
	if string(encoded) != string(wire.JSON(before)) {
		tx.Emit(tx.Request, &after)
	}
	return decide.Outcome{ID: a.ID}, nil
}

// RotateAgentToken gives an entry a new token, which is in the outcome, and ends the old one.
type RotateAgentToken struct {
	Agent string
	// CallerID is empty for the workspace key.
	CallerID string
	// ExpectedID, if set, must be the id of the entry that has the name now.
	ExpectedID string
	// Actor and Reason go into the event.
	Actor, Reason string
}

// Decide implements [decide.Command].
func (c RotateAgentToken) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	a, err := findOwn(tx, c.Agent, c.CallerID)
	switch {
	case err != nil:
		return decide.Outcome{}, err
	case c.ExpectedID != "" && c.ExpectedID != a.ID:
		return decide.Outcome{}, fault.New(fault.AgentExists, "the name %q is held by %s, not by %.128q", a.Name, a.ID, c.ExpectedID)
	case a.NodeID != "" && c.CallerID == "":
		// Otherwise a caller that lost a race for the name could cut the winner off, and act as it.
		return decide.Outcome{}, fault.New(fault.Forbidden, "%s is a process on a node, and only it can replace its token", a.Name)
	case a.Deferred != nil:
		// Its rights are not known until it registers, and the token that it gets then would not end this one.
		return decide.Outcome{}, fault.New(fault.Forbidden, "%s is deferred, and has no token until it starts", a.Name)
	case tx.AskingKey() != nil && tx.AskingKey().TokenID != a.KeyID:
		// The token of any other entry may reach further than the key does.
		return decide.Outcome{}, fault.New(fault.Forbidden, "a narrow key can replace only the token of an identity that it made")
	case len(c.Actor)+len(c.Reason) > wire.MaxTextBytes:
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "actor and reason may have %d bytes together", wire.MaxTextBytes)
	}
	out := decide.Outcome{ID: a.ID, Token: tx.NewToken(events.TokenAgent)}
	tx.Emit(tx.Request, &events.AgentTokenRotated{IdentityRef: a.Identity(), TokenHash: token.Hash(out.Token), Actor: c.Actor, Reason: c.Reason})
	return out, nil
}

// SetMembership makes an entry join or leave a channel. The outcome's Replayed is true if nothing had to change.
type SetMembership struct {
	Agent, Channel string
	Member         bool
}

// Decide implements [decide.Command].
func (c SetMembership) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	a, agentErr := findOnRoster(tx, c.Agent)
	channel, channelErr := names.Clean("the channel's name", c.Channel)
	switch err := cmp.Or(agentErr, channelErr); {
	case err != nil:
		return decide.Outcome{}, err
	case (a.Membership(channel) != nil) == c.Member:
		return decide.Outcome{ID: a.ID, Replayed: true}, nil
	case !c.Member:
		tx.Emit(tx.Request, &events.ChannelLeft{IdentityRef: a.Identity(), Channel: channel})
	case len(a.Channels) >= names.MaxList:
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "%s is in %d channels already, which is the limit", a.Name, names.MaxList)
	default:
		tx.Emit(tx.Request, &events.ChannelJoined{IdentityRef: a.Identity(), Channel: channel})
	}
	return decide.Outcome{ID: a.ID}, nil
}
