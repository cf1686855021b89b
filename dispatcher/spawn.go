package dispatcher

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	// maxWaiting bounds the spawns that wait for a node.
	maxWaiting = 1000
	// repeatWindow is how long after its spawn completed a request with no
	// idempotency key still counts as a retry. Relaycast's SDK retries for about 10 s.
	repeatWindow = 30 * time.Second
)

type spawn struct {
	admission
	in api.SpawnInput
}

// Sheddable marks spawns as the first requests to be refused under load.
func (*spawn) Sheddable() {}

func (c *spawn) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	earlier, err := c.earlier(tx)
	if earlier == nil && err == nil {
		earlier, err = c.checkName(tx)
	}
	if err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	terms, err := c.terms(tx)
	if err != nil {
		return decide.Outcome{}, err
	}
	where := choose(tx, need{SpawnTerms: terms, name: c.in.Name})
	if where.node == nil && !where.waits {
		return decide.Outcome{}, where.refusal
	}
	if where.node == nil && len(tx.InvocationsOn("")) >= maxWaiting {
		return decide.Outcome{}, fault.New(fault.QueueFull, "%d spawns are already waiting for a node", maxWaiting)
	}

	id := tx.NewID("inv")
	if len(c.in.Env) > 0 {
		terms.SealedEnv = tx.Key.Seal(id, wire.JSON(c.in.Env))
	}
	v := c.accept(tx, events.InvocationRequested{
		InvocationRef: events.InvocationRef{InvocationID: id, AgentName: c.in.Name},
		DeadlineMs:    c.in.DeadlineMs, Spawn: terms,
	})
	where.apply(tx, v)
	return decide.Outcome{ID: id}, nil
}

// checkName refuses a name that is taken, unless this request is a retry of the
// spawn that took it. It then returns that spawn.
func (c *spawn) checkName(tx *decide.Tx) (*projections.Invocation, *fault.Error) {
	holder := tx.SpawnNamed(c.in.Name)
	if a := tx.AgentNamed(c.in.Name); a != nil && !a.Stopping {
		holder = tx.Invocation(a.SpawnID)
	}
	if holder != nil && c.IdempotencyKey == "" && holder.Fingerprint == c.fingerprint(tx) &&
		(holder.Open() || tx.Wall.Sub(holder.EndedAt.Time).Abs() < repeatWindow) {
		return holder, nil
	}
	return nil, nameIsFree(tx, c.in.Name)
}

func nameIsFree(tx *decide.Tx, name string) *fault.Error {
	if a := tx.AgentNamed(name); a != nil {
		return fault.New(fault.AgentExists, "the name %q is held by %s: release it, or choose another", name, a.ID)
	}
	if v := tx.SpawnNamed(name); v != nil {
		return fault.New(fault.AgentExists, "the name %q is held by the spawn %s: release it, or choose another", name, v.InvocationID)
	}
	return nil
}

func (c *spawn) terms(tx *decide.Tx) (*events.SpawnTerms, *fault.Error) {
	terms := &events.SpawnTerms{
		Capability: capabilityFor(tx, c.in.Harness), Tags: c.in.Tags,
		StableMs: *c.in.StableMs, Queue: c.in.Queue, AllowUnconfirmed: c.in.AllowUnconfirmed,
		HasArgs: len(c.in.Args) > 0, EnvNames: slices.Sorted(maps.Keys(c.in.Env)),
		SessionRef: c.in.SessionRef, Metadata: c.in.Metadata,
	}
	if c.in.Node != "" {
		n, err := c.findNode(tx, c.in.Node)
		if err != nil {
			return nil, err
		}
		terms.TargetNodeID = n.ID
	}
	return terms, nil
}

// capabilityFor returns what a node must advertise. A name such as
// "workflow:run" is taken as it is if any node has it.
func capabilityFor(tx *decide.Tx, harness string) string {
	if strings.Contains(harness, ":") {
		for n := range tx.NodesByLoad() {
			if n.Capability(harness) != nil {
				return harness
			}
		}
	}
	return wire.CapSpawn + harness
}
