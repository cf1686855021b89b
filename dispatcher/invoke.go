package dispatcher

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Invoke is a request for an action, by whichever route it came.
type Invoke struct {
	// CallerID and CallerName are the roster entry that asks. They are empty for the workspace key.
	CallerID   string
	CallerName string
	// Action is "spawn", "spawn:<harness>", "release", one that steers an agent, or a custom action.
	Action string
	// Node is the node in the route, if it names one.
	Node           string
	Input          json.RawMessage
	IdempotencyKey string
}

// Command checks the request and returns what decides it. The outcome's id is the invocation's.
func (r Invoke) Command() (decide.Command, *fault.Error) {
	if err := checkIdempotencyKey(r.IdempotencyKey); err != nil {
		return nil, err
	}
	r.Node = names.Normal(r.Node)
	switch {
	case r.Action == events.ActionSpawn || strings.HasPrefix(r.Action, wire.CapSpawn):
		c, err := newSpawn(r)
		if err != nil {
			return nil, err
		}
		return c, nil
	case r.Action == events.ActionRelease:
		return newRelease(r)
	case r.Action == events.ActionPrompt:
		return newPrompt(r)
	case r.Action == events.ActionAnswer:
		return newAnswer(r)
	case r.Action == events.ActionInterrupt:
		return newInterrupt(r)
	case r.Action == events.ActionRemoveWorktree:
		return newRemoval(r)
	}
	return newCustom(r)
}

func checkIdempotencyKey(key string) *fault.Error {
	const maxKey = 255
	if len(key) > maxKey || strings.ContainsFunc(key, func(c rune) bool { return c < '!' || c > '~' }) {
		return fault.New(fault.InvalidIdempotencyKey, "an idempotency key is 1 to %d visible ASCII characters", maxKey)
	}
	return nil
}

// admission is what all invocations have in common.
type admission struct {
	Invoke
	// action is the name under which the invocation is recorded.
	action string
	// canonical is the input with its keys sorted. shown is the same with its secrets redacted, and is what the
	// log records.
	canonical, shown json.RawMessage
	warnings         []string
	// keyDigest caches the result of [admission.hashedKey].
	keyDigest string
}

func admit(r Invoke, action string, in *input.Object) admission {
	canonical := in.Canonical()
	return admission{Invoke: r, action: action, canonical: canonical, shown: canonical, warnings: in.Warnings()}
}

// digest is keyed, because the input may hold a guessable secret and the log is read by observers.
func digest(tx *decide.Tx, parts ...string) string {
	sum := tx.Key.Derive(parts...)
	return hex.EncodeToString(sum[:16])
}

func (a *admission) fingerprint(tx *decide.Tx) string {
	return digest(tx, "input", tx.Asker(a.CallerID), a.Action, a.Node, string(a.canonical))
}

func (a *admission) hashedKey(tx *decide.Tx) string {
	if a.IdempotencyKey != "" && a.keyDigest == "" {
		a.keyDigest = digest(tx, "idempotency", tx.Asker(a.CallerID), a.action, a.IdempotencyKey)
	}
	return a.keyDigest
}

// earlier returns the invocation that this request's idempotency key has already made, if any.
func (a *admission) earlier(tx *decide.Tx) (*projections.Invocation, *fault.Error) {
	v := tx.InvocationKeyed(a.hashedKey(tx))
	if v != nil && v.Fingerprint != a.fingerprint(tx) {
		err := fault.New(fault.IdempotencyKeyReused, "this idempotency key made %s, with other input", v.InvocationID)
		err.InvocationID = v.InvocationID
		return nil, err
	}
	return v, nil
}

func replay(v *projections.Invocation) decide.Outcome {
	return decide.Outcome{ID: v.InvocationID, Replayed: true}
}

// accept fills in the fields of `requested` that all invocations share, emits it, and returns the new invocation.
func (a *admission) accept(tx *decide.Tx, requested events.InvocationRequested) *projections.Invocation {
	if requested.InvocationID == "" {
		requested.InvocationID = tx.NewID("inv")
	}
	requested.Action, requested.CallerID, requested.CallerName = a.action, a.CallerID, a.CallerName
	requested.Input, requested.Warnings = a.shown, a.warnings
	requested.IdempotencyKey, requested.Fingerprint = a.hashedKey(tx), a.fingerprint(tx)
	tx.Emit(tx.Request, &requested)
	return tx.Invocation(requested.InvocationID)
}

// findNode resolves a node's name, its id, or "self".
func (a *admission) findNode(tx *decide.Tx, name string) (*projections.Node, *fault.Error) {
	if name != self {
		if n := tx.FindNode(name); n != nil {
			return n, nil
		}
		return nil, projections.NoSuchNode(name)
	}
	if a.CallerID == "" {
		return nil, fault.New(fault.SelfRequiresAgent, "only an agent's token can ask for the node %q", self)
	}
	if caller := tx.Agent(a.CallerID); caller != nil && caller.NodeID != "" {
		return a.findNode(tx, caller.NodeID)
	}
	return nil, fault.New(fault.SelfUnavailable, "%s runs on no node, so %q names none", cmp.Or(a.CallerName, a.CallerID), self)
}

// self is the node name that means the caller's own node.
const self = "self"
