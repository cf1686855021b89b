package reconciler

import (
	"fmt"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// poolState is what the reconciler remembers of a pool. None of it is in the log.
type poolState struct {
	// idleSince maps each idle node to when it fell idle. A node that has never linked counts from when it was
	// requested.
	idleSince map[string]time.Duration
	// failures counts the provisioner's jobs that have failed since a node last came online. failedAt is the time
	// of the latest.
	failures int
	failedAt time.Duration
}

func (r *Reconciler) poolState(name string) *poolState {
	if r.pools[name] == nil {
		r.pools[name] = &poolState{}
	}
	return r.pools[name]
}

// reactForPools wakes the pool that an event concerns.
func (r *Reconciler) reactForPools(e events.Event) {
	pool := ""
	switch d := e.Data.(type) {
	case *events.PoolSaved:
		pool = d.Name
	case *events.PoolRemoved:
		pool = d.Pool
	case *events.ProvisionerHealthy:
		pool = d.Pool
	case *events.JobRequested:
		if pool = d.Pool; d.Kind == events.JobCreate {
			r.enrolled(d.NodeID)
		}
	case *events.JobFailed:
		pool = d.Pool
		state := r.poolState(pool)
		state.failures, state.failedAt = state.failures+1, r.tx.Now
	case *events.InvocationFailed:
		if v := r.tx.Invocation(d.InvocationID); v.Spawn != nil && v.Spawn.Pool != nil {
			pool = v.Spawn.Pool.Name
		}
	}
	if id := e.Refs().NodeID; pool == "" && id != "" && len(r.pools) > 0 {
		pool = r.tx.Node(id).Pool.Name
		if _, online := e.Data.(*events.NodeOnline); online && pool != "" {
			r.poolState(pool).failures = 0
		}
	}
	if pool != "" {
		r.poolState(pool)
		r.wake(poolTask(pool))
		r.wake(placementTask{})
	}
}

// poolTask keeps a pool at its size, and sees each of its nodes destroyed in the end.
type poolTask string

func (t poolTask) run(r *Reconciler) {
	p := r.tx.Pool(string(t))
	if p == nil {
		delete(r.pools, string(t))
		delete(r.tx.Provisioning.Beats, string(t))
		return
	}
	state := r.poolState(p.Name)
	if p.Healthy && r.reached(t, r.due(r.tx.Provisioning.Beats[p.Name], r.tx.Policy.ProvisionerTimeout)) {
		r.tx.Emit(events.Cause{}, &events.ProvisionerUnhealthy{Pool: p.Name})
		p = r.tx.Pool(p.Name)
	}
	// No spawn waits for these jobs, so they back off after failures, and stop while no provisioner is there to
	// run them.
	mayEnqueue := func() bool {
		return p.Healthy && (state.failures == 0 || r.reached(t, state.failedAt+time.Second<<min(state.failures-1, 8)))
	}

	members, spare := r.tx.NodesIn(p.Name), 0
	for _, n := range members {
		if n.Warm() || n.Provisioning() && n.Idle() {
			spare++
		}
	}
	idleSince := map[string]time.Duration{}
	for _, n := range members {
		if job := n.Pool.Job; job.JobID != "" && r.reached(t, r.due(r.tx.Provisioning.Jobs[job.JobID].Requested, decide.Ms(job.DeadlineMs))) {
			r.tx.EndJob(n, overdue(job))
			return // the event has woken this task again
		}
		if n.Pool.Retired != "" {
			r.tearDown(p, n, mayEnqueue)
		} else if n.Idle() || n.Provisioning() || n.Withdrawn() && n.Used() == 0 {
			since, known := state.idleSince[n.ID]
			if !known {
				since = r.tx.Now
			}
			idleSince[n.ID] = since
			if r.retireIfDue(p, n, since, spare) && (n.Warm() || n.Provisioning() && n.Idle()) {
				spare--
			}
		}
		r.tx.Boundary()
	}
	state.idleSince = idleSince

	for ; !p.Removed && spare < p.MinWarm && r.tx.Pool(p.Name).Nodes < p.MaxNodes && mayEnqueue(); spare++ {
		r.tx.Provision(events.Cause{}, p)
		r.tx.Boundary()
	}
}

func overdue(job projections.Job) string {
	if job.Started {
		return fmt.Sprintf("its provisioner did not finish within %s", decide.Ms(job.DeadlineMs))
	}
	return fmt.Sprintf("no provisioner took the job within %s", decide.Ms(job.DeadlineMs))
}

// retireIfDue retires a node that has been idle, or has failed to come online, for too long, and reports whether
// it did. `since` is when that wait began, and `spare` counts the pool's spare nodes.
func (r *Reconciler) retireIfDue(p *projections.Pool, n *projections.Node, since time.Duration, spare int) bool {
	t, idle := poolTask(p.Name), decide.Ms(p.IdleMs)
	unready, why := n.Unready()
	switch {
	case p.Removed && n.Idle():
		r.tx.Retire(n, "pool_removed", "its pool was removed")
	case n.Provisioning():
		if !r.reached(t, r.due(since, decide.Ms(p.ProvisionMs))) {
			return false
		}
		r.tx.Retire(n, "never_online", fmt.Sprintf("it did not come online within %s", decide.Ms(p.ProvisionMs)))
	case unready != "" && r.reached(t, r.due(since, idle)):
		r.tx.Retire(n, "not_ready", "it was idle and not ready: "+why)
	case unready == "" && (spare > p.MinWarm || p.Nodes > p.MaxNodes) && r.reached(t, since+idle):
		r.tx.Retire(n, "idle", fmt.Sprintf("it was idle for %s", idle))
	default:
		return false
	}
	return true
}

// tearDown moves a retired node towards its removal. It counts against its pool until then.
func (r *Reconciler) tearDown(p *projections.Pool, n *projections.Node, mayEnqueue func() bool) {
	switch {
	case !n.Pool.MayExist:
		r.tx.RemoveNode(events.Cause{}, n)
	case n.Pool.Job.JobID != "": // a destroy job must not overtake a create command that is still running
	case mayEnqueue():
		r.tx.Enqueue(events.Cause{}, p, events.JobRequested{JobRef: events.JobRef{NodeRef: n.Ref(), Kind: events.JobDestroy}})
	}
}
