package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Pool is a set of nodes that are made and destroyed on demand.
type Pool struct {
	events.PoolSpec
	// Healthy says that a provisioner is heartbeating for it.
	Healthy   bool        `json:"healthy,omitempty"`
	Removed   bool        `json:"removed,omitempty"`
	Nodes     int         `json:"nodes,omitempty"`
	CreatedAt events.Time `json:"created_at"`
}

var pools = define(table[Pool]{name: "pool", live: func(p *Pool) bool { return !p.Removed || p.Nodes > 0 }})

// keyedPaths remembers the spawns that were reused or deferred, by hashed idempotency key. They made no invocation
// that could hold the key.
var keyedPaths = define(table[events.PoolPathTaken]{name: "path"})

// PathKeyed returns the reuse or deferral that a hashed idempotency key made, or nil.
func (s *State) PathKeyed(hashedKey string) *events.PoolPathTaken {
	return keyedPaths.get(s, hashedKey)
}

// Membership is the state of a node that a pool made. It is zero for a node that is in no pool.
type Membership struct {
	Name        string `json:"name"`
	EnrolmentID string `json:"enrolment_id"`
	// Shared is true if the node's agents, if any, agreed to share it with others.
	Shared bool `json:"shared,omitempty"`
	// Claims counts the spawns that wait for the node.
	Claims int `json:"claims,omitempty"`
	// MayExist says that a provisioner has been told to create it, and has not destroyed it.
	MayExist bool `json:"may_exist,omitempty"`
	// Retired says why it is to be destroyed, if it is.
	Retired string `json:"retired,omitempty"`
	// Job is the node's open provisioning job. Its JobID is empty if there is none.
	Job Job `json:"job,omitzero"`
}

// Job is a node's open provisioning job.
type Job struct {
	events.JobRequested
	Started bool         `json:"started,omitempty"`
	Cause   events.Cause `json:"cause,omitzero"`
}

// Provisioning reports whether a pool is waiting for the node to link for the first time.
func (n *Node) Provisioning() bool { return n.Pool.Name != "" && !n.Described && n.Pool.Retired == "" }

// Idle reports whether no agent is on the node or on its way there.
func (n *Node) Idle() bool { return n.Used()+n.Pool.Claims == 0 }

// Withdrawn reports whether the node is no longer worth waiting for. The spawns that claimed it look for another,
// and their claims no longer keep it from being retired.
func (n *Node) Withdrawn() bool { return n.Drained || n.Quarantine != "" || n.Described && !n.Online }

// Warm reports whether the node is ready and idle.
func (n *Node) Warm() bool {
	reason, _ := n.Unready()
	return reason == "" && n.Idle()
}

// Pool returns the pool with this name, or nil. A removed one is found while it has nodes.
func (s *State) Pool(name string) *Pool { return pools.getLive(s, name) }

// Pools returns the pools by name.
func (s *State) Pools() []*Pool { return pools.allLive(s) }

// NodesIn returns a pool's nodes, oldest first.
func (s *State) NodesIn(pool string) []*Node { return nodes.all(s, key("pool", pool)) }

func (s *State) foldPool(e events.Event) {
	switch d := e.Data.(type) {
	case *events.PoolSaved:
		if s.Pool(d.Name) == nil {
			pools.put(s, d.Name, &Pool{CreatedAt: e.Time})
		}
		pools.edit(s, d.Name, func(p *Pool) { p.PoolSpec, p.Removed = d.PoolSpec, false })
	case *events.PoolRemoved:
		pools.edit(s, d.Pool, func(p *Pool) { p.Removed = true })
	case *events.ProvisionerHealthy:
		pools.edit(s, d.Pool, func(p *Pool) { p.Healthy = true })
	case *events.ProvisionerUnhealthy:
		pools.edit(s, d.Pool, func(p *Pool) { p.Healthy = false })
	case *events.PoolPathTaken:
		if d.Path != events.PathReuse && d.Path != events.PathDeferred {
			s.claim(e, d)
		} else if d.IdempotencyKey != "" {
			keyedPaths.put(s, d.IdempotencyKey, d)
		}
	case *events.InvocationDispatched:
		if n := nodes.getLive(s, d.NodeID); n != nil && n.Pool.Shared {
			if spawn := s.Invocation(d.InvocationID).Spawn; spawn != nil && spawn.Pool == nil {
				nodes.edit(s, n.ID, func(n *Node) { n.Pool.Shared = false }) // this agent did not agree to share its node
			}
		}
	case *events.PoolNodeRetired:
		s.editNode(e, d.NodeID, func(n *Node) { n.Pool.Retired = d.Detail })
	case *events.NodeRemoved:
		if pool := s.Node(d.NodeID).Pool.Name; pool != "" {
			pools.edit(s, pool, func(p *Pool) { p.Nodes-- })
		}
	case *events.AgentDeferred:
		a := &Agent{ID: d.AgentID, Name: d.AgentName, Kind: "agent", ParentID: d.CallerID, Owned: d.Owned, Labels: d.Labels, Deferred: d, Cause: e.Cause}
		s.joinRoster(e, s.confine(a, e.Cause.Actor))
	default:
		s.foldJob(e)
	}
}

func (s *State) claim(e events.Event, d *events.PoolPathTaken) {
	s.editInvocation(e, d.InvocationID, func(v *Invocation) { v.Path, v.Claim = d.Path, d.NodeID })
	nodes.edit(s, d.NodeID, func(n *Node) { n.Pool.Shared = s.Invocation(d.InvocationID).Spawn.Pool.Shared })
}

func (s *State) foldJob(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobRequested:
		if d.Kind == events.JobCreate {
			nodes.put(s, d.NodeID, &Node{
				ID: d.NodeID, Name: d.NodeName, CreatedAt: e.Time, StatusSince: e.Time,
				Pool: Membership{Name: d.Pool, EnrolmentID: d.EnrolmentID},
			})
			pools.edit(s, d.Pool, func(p *Pool) { p.Nodes++ })
		}
		s.editNode(e, d.NodeID, func(n *Node) { n.Pool.Job = Job{JobRequested: *d, Cause: e.Cause} })
	case *events.JobStarted:
		s.editNode(e, d.NodeID, func(n *Node) { n.Pool.Job.Started, n.Pool.MayExist = true, true })
	case *events.JobCompleted:
		s.editNode(e, d.NodeID, func(n *Node) { n.Pool.Job, n.Pool.MayExist = Job{}, d.Kind == events.JobCreate })
	case *events.JobFailed:
		s.editNode(e, d.NodeID, func(n *Node) { n.Pool.Job = Job{} })
	}
}

// Pools lists the pools by name.
func (s *Store) Pools() (List[api.Pool], error) {
	return list(s, func(db pebble.Reader, out *List[api.Pool]) error {
		var viewErr error
		err := pools.scan(db, span{prefix: liveIndex}, func(_ string, p *Pool) bool {
			var view api.Pool
			view, viewErr = viewPool(db, p)
			out.Items = append(out.Items, view)
			return viewErr == nil
		})
		return errors.Join(err, viewErr)
	})
}

// Pool returns the pool with this name. It fails with fault.PoolNotFound.
func (s *Store) Pool(name string) (api.Pool, error) {
	return query(s, func(db pebble.Reader) (api.Pool, error) {
		p, err := pools.read(db, name)
		if err != nil {
			return api.Pool{}, err
		} else if !pools.isLive(p) {
			return api.Pool{}, NoSuchPool(name)
		}
		return viewPool(db, p)
	})
}

func viewPool(db pebble.Reader, p *Pool) (api.Pool, error) {
	out := api.Pool{PoolSpec: p.PoolSpec, ProvisionerHealthy: p.Healthy, Removed: p.Removed, Nodes: p.Nodes, CreatedAt: p.CreatedAt}
	err := nodes.scan(db, span{prefix: key("pool", p.Name)}, func(_ string, n *Node) bool {
		switch {
		case n.Pool.Retired != "":
			out.Retiring++
		case n.Provisioning():
			out.Provisioning++
		case n.Warm():
			out.Warm++
		}
		return true
	})
	return out, err
}

// NoSuchPool is the refusal of a name that no pool has.
func NoSuchPool(name string) *fault.Error {
	return fault.New(fault.PoolNotFound, "no pool is called %.128q", name)
}
