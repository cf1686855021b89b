package dispatcher

import (
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// claim is a place in a pool that a spawn is about to take.
type claim struct {
	pool *projections.Pool
	path events.Path
	// node is nil if the node has yet to be provisioned.
	node *projections.Node
}

// choosePooled tries three paths in order: a slot on a shared node, an idle (warm) node, and a new (cold) node.
// Only the last needs a healthy provisioner.
func choosePooled(tx *decide.Tx, s need) placement {
	if s.claimed != "" {
		return awaitClaimed(tx, s)
	}
	pool := tx.Pool(s.Pool.Name)
	if pool == nil || pool.Removed {
		return placement{refusal: projections.NoSuchPool(s.Pool.Name)}
	}
	members := tx.NodesIn(pool.Name)
	find := func(state func(*projections.Node) bool, place func(*projections.Node) bool) *projections.Node {
		if i := slices.IndexFunc(members, func(n *projections.Node) bool { return place(n) && state(n) }); i >= 0 {
			return members[i]
		}
		return nil
	}
	var refused placement
	usable := func(n *projections.Node) bool {
		reason, detail := s.unfit(tx, n)
		if code := lasting[reason]; code != "" && reason != api.ReasonNoHarness { // a harness may be newer than the node
			refused = passOver(n, reason, detail(), code)
		}
		return (reason == "" || reason == api.ReasonReconnecting) && !slices.Contains(s.tried, n.ID)
	}
	sharedSlot := func(n *projections.Node) bool {
		return s.Pool.Shared && n.Pool.Shared && !n.Idle() && n.Used()+n.Pool.Claims < pool.SharedSlots
	}
	idle := (*projections.Node).Idle
	provisioning := func(n *projections.Node) bool { return n.Provisioning() && !n.Withdrawn() }

	if n := find(usable, sharedSlot); n != nil {
		return placement{claim: &claim{pool, events.PathShared, n}}
	}
	if n := find(usable, idle); n != nil {
		return placement{claim: &claim{pool, events.PathWarm, n}}
	}
	if refused.refusal != nil {
		return refused // a new node would be like that one, and refuse it too
	}
	if !pool.Healthy {
		why := fault.New(fault.ProvisionerUnhealthy, "pool %s has no node free, and no provisioner has been heard from to make one", pool.Name)
		why.RetryAfterMs = (tx.Policy.ProvisionerTimeout / 12).Milliseconds()
		return placement{refusal: why, waits: s.admitted}
	}
	// A node that is on its way already comes sooner than a new one.
	for _, place := range []func(*projections.Node) bool{sharedSlot, idle} {
		if n := find(provisioning, place); n != nil {
			return placement{claim: &claim{pool, events.PathCold, n}}
		}
	}
	if pool.Nodes >= pool.MaxNodes {
		return placement{refusal: fault.New(fault.PoolFull, "all %d nodes of pool %s are taken", pool.Nodes, pool.Name), waits: s.Queue}
	}
	return placement{claim: &claim{pool, events.PathCold, nil}}
}

// awaitClaimed places a spawn on the node that it has claimed, as soon as that can take it.
func awaitClaimed(tx *decide.Tx, s need) placement {
	n := tx.Node(s.claimed)
	if n.Withdrawn() {
		s.claimed = ""
		return choosePooled(tx, s)
	}
	if n.Removed || n.Pool.Retired != "" {
		why := fault.New(fault.ProvisioningFailed, "pool %s gave up node %s", s.Pool.Name, n.Name)
		if n.Pool.Retired != "" {
			why.Message += ", as " + n.Pool.Retired
		}
		return placement{refusal: why}
	}
	terms := *s.SpawnTerms
	terms.TargetNodeID, terms.Queue, s.SpawnTerms = n.ID, true, &terms
	p := chooseNamed(tx, s)
	p.rule = "claimed"
	return p
}

// take claims the place, provisioning its node if need be, and places the spawn on it if it can.
func (c *claim) take(tx *decide.Tx, v *projections.Invocation) {
	if c.node == nil {
		c.node = tx.Provision(v.Cause, c.pool)
	}
	launch := v.Launch()
	launch.NodeID = c.node.ID
	tx.Emit(v.Cause, &events.PoolPathTaken{AgentRef: launch, Pool: c.pool.Name, Path: c.path})
	v = tx.Invocation(v.InvocationID)
	awaitClaimed(tx, needOf(v)).apply(tx, v)
}
