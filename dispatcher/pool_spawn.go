package dispatcher

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/decide"
	"github.com/muster/muster/internal/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// This file holds the paths of a pool's spawn that need no node: reuse and deferral.

func readPoolInput(in *input, p *api.PoolInput) {
	take(in, &p.Pool, "pool")
	take(in, &p.Reuse, "reuse")
	take(in, &p.ForceCreate, "force_create")
	take(in, &p.Tier, "tier")
	take(in, &p.Eager, "eager")
}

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

// reuse answers with the spawn of the caller's live or starting agent of this name, if it asked for that and has one.
func (c *spawn) reuse(tx *decide.Tx) (decide.Outcome, bool) {
	v := spawnHolding(tx, c.in.Name)
	if !c.in.Reuse || c.in.ForceCreate || v == nil || v.CallerID != c.CallerID {
		return decide.Outcome{}, false
	}
	tx.Emit(tx.Request, &events.PoolPathTaken{AgentRef: v.Launch(), Pool: names.Normal(c.in.Pool), Path: events.PathReuse})
	return decide.Outcome{ID: v.InvocationID, Path: events.PathReuse}, true
}

// reserve puts the name on the roster and starts nothing. The outcome's id is the agent's.
func (c *spawn) reserve(tx *decide.Tx, pool string) decide.Outcome {
	ref := events.IdentityRef{AgentID: tx.NewID("agt"), AgentName: c.in.Name}
	tx.Emit(tx.Request, &events.AgentDeferred{IdentityRef: ref, CallerID: c.CallerID, Input: c.shown, SealedEnv: sealEnv(tx, ref.AgentID, c.in.Env)})
	tx.Emit(tx.Request, &events.PoolPathTaken{AgentRef: tx.Agent(ref.AgentID).Ref(), Pool: pool, Path: events.PathDeferred})
	return decide.Outcome{ID: ref.AgentID, Path: events.PathDeferred}
}

// deferred returns the entry that this spawn would start, or nil.
func (c *spawn) deferred(tx *decide.Tx) *projections.Agent {
	a := tx.AgentNamed(c.in.Name)
	if a == nil || a.Deferred == nil || a.Deferred.CallerID != c.CallerID || tx.SpawnNamed(a.Name) != nil {
		return nil
	}
	return a
}

// inherit returns this spawn with the fields that it leaves out taken from the one that deferred the agent.
func (c *spawn) inherit(tx *decide.Tx, from *events.AgentDeferred) (*spawn, *fault.Error) {
	env, err := openEnv(tx, from.AgentID, from.SealedEnv)
	if err != nil {
		return nil, err
	}
	own, merged := readInput(c.canonical), map[string]json.RawMessage{}
	for k, value := range readInput(from.Input).all {
		if fold(k) == "env" {
			value = wire.JSON(env)
		}
		if len(own.spelt[fold(k)]) == 0 && fold(k) != "eager" {
			merged[k] = value
		}
	}
	maps.Copy(merged, own.all)
	request := c.Invoke
	request.Input = wire.JSON(merged)
	heir, err := newSpawn(request)
	if err != nil {
		return nil, err
	}
	heir.canonical = c.canonical // a retry is the same request as this one, not as their sum
	heir.in.Tier = cmp.Or(c.in.Tier, api.TierDedicated)
	return heir, nil
}
