package dispatcher

import (
	"cmp"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// This file holds the paths of a pool's spawn that need no node: reuse and deferral.

func (c *spawn) lazy() bool { return c.in.Eager != nil && !*c.in.Eager }

// poolTerms checks the fields that concern pools. It returns nil for a spawn that names none.
func (c *spawn) poolTerms(tx *decide.Tx) (*events.PoolTerms, *fault.Error) {
	name := names.Normal(c.in.Pool)
	switch pool := tx.Pool(name); {
	case !slices.Contains([]string{"", api.TierDedicated, api.TierShared}, c.in.Tier):
		return nil, fault.New(fault.InvalidRequest, "tier is %.64q, and must be %s or %s", c.in.Tier, api.TierDedicated, api.TierShared)
	case name == "" && (c.in.Tier != "" || c.lazy()):
		return nil, fault.New(fault.InvalidRequest, "tier and eager need a pool")
	case name == "":
		return nil, nil
	case c.in.Node != "":
		return nil, fault.New(fault.InvalidRequest, "a spawn names a pool or a node, not both")
	case pool == nil || pool.Removed:
		return nil, projections.NoSuchPool(name)
	case !slices.Contains(pool.Harnesses, c.in.Harness):
		return nil, fault.New(fault.CapabilityMismatch, "pool %s runs %q, not %q", name, pool.Harnesses, c.in.Harness)
	}
	return &events.PoolTerms{Name: name, Shared: c.in.Tier == api.TierShared}, nil
}

// reusable returns the spawn of the caller's live or starting agent of this name, if it asked for that and has one.
func (c *spawn) reusable(tx *decide.Tx) *projections.Invocation {
	if !c.in.Reuse || c.in.ForceCreate {
		return nil
	}
	if v := spawnHolding(tx, c.in.Name); v != nil && v.CallerID == c.CallerID && v.Spawn.KeyID == tx.AskingKeyID() {
		return v
	}
	return nil
}

func (c *spawn) reuse(tx *decide.Tx, v *projections.Invocation) (decide.Outcome, *fault.Error) {
	if _, err := c.poolTerms(tx); err != nil {
		return decide.Outcome{}, err
	}
	return c.takePath(tx, events.PathReuse, v.Launch()), nil
}

// takePath records a path that makes no invocation.
func (c *spawn) takePath(tx *decide.Tx, path events.Path, agent events.AgentRef) decide.Outcome {
	taken := &events.PoolPathTaken{AgentRef: agent, Pool: names.Normal(c.in.Pool), Path: path}
	if c.IdempotencyKey != "" {
		taken.IdempotencyKey, taken.Fingerprint = c.hashedKey(tx), c.fingerprint(tx)
	}
	tx.Emit(tx.Request, taken)
	return outcomeOf(taken)
}

// outcomeOf returns an outcome with the id of the reused agent's spawn. A deferred agent has no spawn, so its own
// id is used.
func outcomeOf(taken *events.PoolPathTaken) decide.Outcome {
	return decide.Outcome{ID: cmp.Or(taken.InvocationID, taken.AgentID), Path: taken.Path}
}

// replayPath answers a request whose idempotency key has already taken such a path.
func (c *spawn) replayPath(tx *decide.Tx, taken *events.PoolPathTaken) (decide.Outcome, *fault.Error) {
	if taken.Fingerprint != c.fingerprint(tx) {
		return decide.Outcome{}, fault.New(fault.IdempotencyKeyReused, "this idempotency key was used for %s, with other input", taken.AgentName)
	}
	out := outcomeOf(taken)
	out.Replayed = true
	return out, nil
}

// reserve puts the name on the roster and starts nothing. The outcome's id is the agent's.
func (c *spawn) reserve(tx *decide.Tx, labels events.Labels) decide.Outcome {
	ref := events.IdentityRef{AgentID: tx.NewID("agt"), AgentName: c.in.Name}
	tx.Emit(tx.Request, &events.AgentDeferred{
		IdentityRef: ref, CallerID: c.CallerID, Input: c.shown, SealedEnv: c.in.SealEnv(tx.Key, ref.AgentID), Labels: labels, Owned: c.in.Owned,
	})
	return c.takePath(tx, events.PathDeferred, tx.Agent(ref.AgentID).Ref())
}

// deferred returns the entry that this spawn would start, or nil.
func (c *spawn) deferred(tx *decide.Tx) *projections.Agent {
	a := tx.AgentNamed(c.in.Name)
	if a == nil || a.Deferred == nil || a.Deferred.CallerID != c.CallerID || a.KeyID != tx.AskingKeyID() || tx.SpawnNamed(a.Name) != nil {
		return nil
	}
	return a
}

// inherit returns a copy of this spawn in which omitted fields are filled in from the spawn that deferred the
// agent.
func (c *spawn) inherit(tx *decide.Tx, from *events.AgentDeferred) (*spawn, *fault.Error) {
	earlier, err := spec.Open(tx.Key, from.AgentID, from.Input, from.SealedEnv)
	if err != nil {
		return nil, err
	}
	// The agent is to start now, and it has already passed the shared path.
	earlier.Eager, earlier.Tier = nil, ""
	heir := *c // The copy keeps this request's fingerprint, so that a retry of it is still recognised.
	heir.in.Inherit(earlier)
	heir.in.Owned = heir.in.Owned || from.Owned // A name that was reserved as owned still ends with its owner.
	if err := heir.in.Check(); err != nil {
		return nil, err
	}
	heir.shown = heir.in.Shown()
	return &heir, nil
}
