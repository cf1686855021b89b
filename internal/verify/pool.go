package verify

import "github.com/muster/muster/events"

type pool struct {
	events.PoolSpec
	healthy bool
	nodes   int
}

// member is what a node has that a pool made.
type member struct {
	pool *pool
	// job is the id of its open job.
	job string
	// exists says that a create job has started, and no destroy job has completed.
	exists, retired bool
	// claims are the spawns that have claimed it, of which some may have moved on.
	claims []*invocation
}

func (c *Checker) checkPool() {
	switch d := c.event.Data.(type) {
	case *events.PoolSaved:
		if c.pools[d.Name] == nil {
			c.pools[d.Name] = &pool{}
		}
		c.pools[d.Name].PoolSpec = d.PoolSpec
	case *events.PoolRemoved:
		c.forgetIfEmpty(c.pool(d.Pool), true)
	case *events.ProvisionerHealthy:
		c.turn(&c.pool(d.Pool).healthy, true, "the provisioner of "+d.Pool, "healthy")
	case *events.ProvisionerUnhealthy:
		c.turn(&c.pool(d.Pool).healthy, false, "the provisioner of "+d.Pool, "healthy")
	case *events.AgentDeferred:
		c.claim("identity id", d.AgentID)
		c.join(&agent{AgentRef: events.AgentRef{AgentID: d.AgentID, AgentName: d.AgentName}, deferred: true})
	case *events.PoolPathTaken:
		if d.Path != events.PathReuse && d.Path != events.PathDeferred {
			c.checkClaim(d)
		}
	case *events.PoolNodeRetired:
		n := c.node(d.NodeID)
		if c.turn(&n.retired, true, "node "+d.NodeName, "retired"); n.agents+n.reserved > 0 {
			c.violation(Pools, "node %s was retired with agents on it", d.NodeName)
		}
	case *events.JobRequested:
		c.requestJob(d)
	case *events.JobStarted:
		c.job(d.JobRef).exists = true
	case *events.JobCompleted:
		m := c.job(d.JobRef)
		m.job, m.exists = "", d.Kind == events.JobCreate
	case *events.JobFailed:
		c.job(d.JobRef).job = ""
	case *events.NodeRemoved:
		if n := c.nodes[d.NodeID]; n != nil && n.pool != nil {
			if n.exists && c.event.Cause.RequestID == "" { // an operator may force it
				c.violation(Pools, "node %s was forgotten before it was destroyed", d.NodeName)
			}
			n.pool.nodes--
			c.forgetIfEmpty(n.pool, false)
		}
	}
}

func (c *Checker) pool(name string) *pool {
	if p := c.pools[name]; p != nil {
		return p
	}
	c.violation(Pools, "there is no pool %q", name)
	return &pool{}
}

// forgetIfEmpty forgets a removed pool once it has no nodes. A removed pool may have none added.
func (c *Checker) forgetIfEmpty(p *pool, remove bool) {
	if remove {
		p.MaxNodes = 0
	}
	if p.MaxNodes == 0 && p.nodes == 0 {
		delete(c.pools, p.Name)
	}
}

func (c *Checker) requestJob(d *events.JobRequested) {
	c.claim("job id", d.JobID)
	p := c.pool(d.Pool)
	if !p.healthy {
		c.violation(Pools, "job %s was enqueued while pool %s had no healthy provisioner", d.JobID, d.Pool)
	}
	if d.Kind == events.JobCreate {
		c.enrol(&events.NodeEnrolled{NodeRef: d.NodeRef})
		if c.nodes[d.NodeID].pool, p.nodes = p, p.nodes+1; p.nodes > p.MaxNodes {
			c.violation(Pools, "pool %s has %d nodes, and may have %d", d.Pool, p.nodes, p.MaxNodes)
		}
	}
	n := c.node(d.NodeID)
	if n.job != "" || d.Kind == events.JobDestroy && !n.retired {
		c.violation(Pools, "node %s has an open job, or is to be destroyed while in service", d.NodeName)
	}
	n.job = d.JobID
}

// job returns the node of a job that must be open.
func (c *Checker) job(ref events.JobRef) *member {
	n := c.node(ref.NodeID)
	if n.job != ref.JobID {
		c.violation(Pools, "job %s is not open", ref.JobID)
	}
	return &n.member
}

// checkClaim checks that a place in a pool was free.
func (c *Checker) checkClaim(d *events.PoolPathTaken) {
	v, n := c.open(d.InvocationID), c.node(d.NodeID)
	if v == nil || v.spawn == nil || v.spawn.Pool == nil || n.pool == nil {
		c.violation(Pools, "%s is not a pool's open spawn, or node %s is in no pool", d.InvocationID, d.NodeID)
		return
	}
	v.claimed = n
	waiting := []*invocation{v}
	for _, other := range n.claims {
		if other != v && other.claimed == n && c.invocations[other.InvocationID] != nil {
			waiting = append(waiting, other)
		}
	}
	n.claims = waiting
	room := 1
	if v.spawn.Pool.Shared && d.Path != events.PathWarm {
		room = n.pool.SharedSlots
	}
	if taken := n.agents + n.reserved + len(waiting); taken > room || n.retired {
		c.violation(Pools, "spawn %s took the %s path to node %s, which is retired or has no room for it", d.InvocationID, d.Path, n.NodeName)
	}
}
