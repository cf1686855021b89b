package dispatcher

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	maxPools     = 100
	maxPoolNodes = 1000
	maxJobsTaken = 100
)

// SavePool makes a pool, or replaces its settings. The outcome's id is its name.
type SavePool events.PoolSpec

// Decide implements [decide.Command].
func (c SavePool) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	name, nameErr := names.Clean("name", c.Name)
	var bare []string
	for _, h := range c.Harnesses {
		bare = append(bare, strings.TrimPrefix(names.Normal(h), wire.CapSpawn))
	}
	harnesses, harnessErr := names.CleanAll("harnesses", bare)
	spec := events.PoolSpec{
		Name: name, Harnesses: harnesses, MinWarm: c.MinWarm, MaxNodes: c.MaxNodes, IdleMs: cmp.Or(c.IdleMs, api.DefaultIdleMs),
		SharedSlots: cmp.Or(c.SharedSlots, api.DefaultSharedSlots), ProvisionMs: cmp.Or(c.ProvisionMs, api.DefaultProvisionMs),
	}
	if err := cmp.Or(nameErr, harnessErr, checkPool(spec)); err != nil {
		return decide.Outcome{}, err
	}
	old := tx.Pool(name)
	if old == nil && len(tx.Pools()) >= maxPools {
		return decide.Outcome{}, fault.New(fault.InvalidRequest, "a workspace may have %d pools", maxPools)
	}
	if old == nil || old.Removed || !reflect.DeepEqual(old.PoolSpec, spec) {
		tx.Emit(tx.Request, &events.PoolSaved{PoolSpec: spec})
	}
	return decide.Outcome{ID: name}, nil
}

func checkPool(p events.PoolSpec) *fault.Error {
	switch {
	case len(p.Harnesses) == 0:
		return fault.New(fault.InvalidRequest, "harnesses must name at least one")
	case p.MaxNodes < 1 || p.MaxNodes > maxPoolNodes:
		return fault.New(fault.InvalidRequest, "max_nodes is %d, and must be from 1 to %d", p.MaxNodes, maxPoolNodes)
	case p.MinWarm < 0 || p.MinWarm > p.MaxNodes:
		return fault.New(fault.InvalidRequest, "min_warm is %d, and must be from 0 to max_nodes (%d)", p.MinWarm, p.MaxNodes)
	case min(p.IdleMs, p.ProvisionMs, int64(p.SharedSlots)) < 0 || max(p.IdleMs, p.ProvisionMs) > input.MaxMs:
		return fault.New(fault.InvalidRequest, "idle_ms, provision_ms and shared_slots must be positive, and the times at most %d (a week)", input.MaxMs)
	}
	return nil
}

// RemovePool closes the pool with this name. Its nodes are torn down as they fall idle.
type RemovePool string

// Decide implements [decide.Command].
func (c RemovePool) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	p := tx.Pool(string(c))
	if p == nil {
		return decide.Outcome{}, projections.NoSuchPool(string(c))
	}
	if !p.Removed {
		tx.Emit(tx.Request, &events.PoolRemoved{Pool: p.Name})
	}
	return decide.Outcome{ID: p.Name}, nil
}

// ProvisionerBeat is a provisioner's heartbeat. Deciding it fills in Assignment.
type ProvisionerBeat struct {
	api.ProvisionerBeat
	Assignment api.Assignment
}

// Decide implements [decide.Command].
func (c *ProvisionerBeat) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	worker, workerErr := names.Clean("worker", c.Worker)
	served, poolErr := names.CleanAll("pools", c.Pools)
	if err := cmp.Or(workerErr, poolErr); err != nil {
		return decide.Outcome{}, err
	}
	// A job is taken from a provisioner that has missed three heartbeats.
	beat := tx.Policy.ProvisionerTimeout / 12
	c.Assignment = api.Assignment{Jobs: []api.Job{}, BeatMs: beat.Milliseconds()}
	for _, p := range tx.Pools() {
		if len(served) > 0 && !slices.Contains(served, p.Name) {
			continue
		}
		tx.Provisioning.Beats[p.Name] = tx.Now
		if !p.Healthy {
			tx.Emit(tx.Request, &events.ProvisionerHealthy{Pool: p.Name})
		}
		for _, n := range tx.NodesIn(p.Name) {
			job := n.Pool.Job
			times := tx.Provisioning.Jobs[job.JobID]
			left := decide.Ms(job.DeadlineMs) - (tx.Now - times.Requested)
			switch {
			case job.JobID == "":
				continue
			case slices.Contains(c.Running, job.JobID):
			case job.Started && tx.Now-times.Held < 3*beat:
				continue
			case job.Kind == events.JobCreate && n.Described:
				tx.EndJob(n, "") // its report was lost, and the node has linked
				continue
			case left <= 0, len(c.Assignment.Jobs) >= min(c.Room, maxJobsTaken):
				continue
			case job.Kind == events.JobCreate && n.Pool.Retired != "":
				continue // it is open only so that its destroy job does not overtake it
			default:
				tx.Emit(job.Cause, &events.JobStarted{JobRef: job.JobRef, Worker: worker})
				given := api.Job{JobRef: job.JobRef, Harnesses: p.Harnesses, TimeoutMs: left.Milliseconds()}
				if job.Kind == events.JobCreate {
					given.Token = tx.EnrolmentToken(job.EnrolmentID)
				}
				c.Assignment.Jobs = append(c.Assignment.Jobs, given)
			}
			times.Held = tx.Now
			tx.Provisioning.Jobs[job.JobID] = times
		}
	}
	return decide.Outcome{}, nil
}

// EndJob is a provisioner's report on a job. One for a job that has ended already changes nothing.
type EndJob struct {
	JobID string
	api.JobResult
}

// Decide implements [decide.Command].
func (c EndJob) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	for _, p := range tx.Pools() {
		for _, n := range tx.NodesIn(p.Name) {
			if n.Pool.Job.Started && n.Pool.Job.JobID == c.JobID {
				tx.EndJob(n, clip.Tail(c.Error, wire.MaxTextBytes))
				return decide.Outcome{ID: c.JobID}, nil
			}
		}
	}
	return decide.Outcome{ID: c.JobID, Replayed: true}, nil
}
