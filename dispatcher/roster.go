package dispatcher

import (
	"cmp"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// RegisterIdentity puts an entry with no process on the roster. The outcome has its id and token.
type RegisterIdentity api.NewIdentity

// Decide implements [decide.Command].
func (c RegisterIdentity) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	name, err := names.Clean("name", c.Name)
	kind := cmp.Or(c.Type, "agent")
	if err == nil && !slices.Contains([]string{"agent", "human", "system"}, kind) {
		err = fault.New(fault.InvalidRequest, "type is %.64q, and must be agent, human or system", kind)
	}
	if err = cmp.Or(err, nameIsFree(tx, "", name)); err != nil {
		return decide.Outcome{}, err
	}
	out := decide.Outcome{ID: tx.NewID("agt"), Token: tx.NewToken(events.TokenAgent)}
	tx.Emit(tx.Request, &events.IdentityRegistered{
		IdentityRef: events.IdentityRef{AgentID: out.ID, AgentName: name},
		TokenHash:   token.Hash(out.Token), Kind: kind, Persona: c.Persona, Metadata: c.Metadata, Rights: spawnRights(tx, ""),
	})
	return out, nil
}

// RegisterAgent decides whether a node may start a process. It is the fence
// that keeps one spawn to one process: only the node that holds the spawn now
// is granted it, and only while the spawn is open.
func RegisterAgent(tx *decide.Tx, n *projections.Node, f *wire.AgentRegister) (wire.Grant, *fault.Error) {
	registered := &events.AgentRegistered{AgentRef: events.AgentRef{NodeID: n.ID, InvocationID: f.InvocationID}, SessionRef: f.SessionRef}
	var cause events.Cause
	if f.InvocationID == "" {
		name, err := names.Clean("name", f.Name)
		if err = cmp.Or(err, nameIsFree(tx, "", name), roomForUnasked(tx, n, name)); err != nil {
			return wire.Grant{}, err
		}
		registered.AgentName, registered.Rights = name, spawnRights(tx, "")
	} else {
		v := tx.OpenInvocation(f.InvocationID)
		if v == nil || v.Spawn == nil || v.NodeID != n.ID || v.AgentName != f.Name {
			return wire.Grant{}, fault.New(fault.InvocationNotFound, "node %s holds no open spawn %.64q of %.128q", n.Name, f.InvocationID, f.Name)
		}
		if v.AgentID != "" {
			again := grant(tx, v.AgentID, v.AgentName) // the first grant was lost, or the node's record of it
			again.Trace = tx.Trace(v.Launch())
			return again, nil
		}
		cause, registered.AgentName, registered.Harness = v.Cause, v.AgentName, strings.TrimPrefix(v.Spawn.Capability, wire.CapSpawn)
		registered.SessionRef, registered.Rights = cmp.Or(f.SessionRef, v.Spawn.SessionRef), agentRights(tx, v.Spawn, n)
	}
	id := tx.NewID("agt")
	if deferred := tx.AgentNamed(registered.AgentName); deferred != nil {
		id = deferred.ID // its caller was given this id
	}
	g := grant(tx, id, registered.AgentName)
	registered.AgentID, registered.TokenHash = g.AgentID, token.Hash(g.Token)
	tx.Emit(cause, registered)
	return g, nil
}

func grant(tx *decide.Tx, agentID, name string) wire.Grant {
	return wire.Grant{AgentID: agentID, Name: name, Token: tx.DeriveToken(events.TokenAgent, agentID)}
}

// roomForUnasked checks an agent that a node starts of its own accord, and so has no slot reserved.
func roomForUnasked(tx *decide.Tx, n *projections.Node, name string) *fault.Error {
	if n.Full() {
		return fault.New(fault.NodeCapacityExceeded, "all %d slots of node %s are taken", n.MaxAgents(), n.Name)
	}
	if tx.OwesStop(n.ID, name) {
		return fault.New(fault.AgentExists, "node %s has yet to stop an earlier %s", n.Name, name)
	}
	return nil
}
