package tenants

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/lease"
)

const (
	// stepDownAfter is how long a server that cannot renew its lease keeps its
	// nodes' links. It outlasts an election in NATS, and leaves most of the time
	// that a new owner gives nodes to return.
	stepDownAfter = 12 * time.Second
	// vacancyPatience is how long a workspace is left to the server that should claim it.
	vacancyPatience = 2 * time.Second
)

// coordinator is a Set's part in a cluster: it renews the lease, and tells each
// tenant whether to write its workspace or stand by.
type coordinator struct {
	*Set
	// listed are the workspaces, in the directory's order.
	listed      atomic.Pointer[[]*tenant]
	vacantSince map[string]time.Time

	stop    context.CancelFunc
	running sync.WaitGroup
}

func startCoordinator(s *Set) *coordinator {
	c := &coordinator{Set: s}
	c.listed.Store(new([]*tenant))
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	// The directory and the leases are separate streams, each with its own elections, so a wait for one must not
	// hold up the other.
	c.running.Go(func() { everyBeat(ctx, c.list) })
	c.running.Go(func() { everyBeat(ctx, c.beat) })
	return c
}

// everyBeat calls `do` once in each [lease.Beat]. It never calls it twice within one, even to make up for a slow
// call.
func everyBeat(ctx context.Context, do func(context.Context)) {
	for ctx.Err() == nil {
		next := time.After(lease.Beat)
		do(ctx)
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// list starts a tenant for each workspace that any server has made. Reading the directory also tells keepFreeing of
// the workspaces that any server has removed.
func (c *coordinator) list(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, lease.Term)
	defer cancel()
	entries, err := c.cfg.Directory.All(ctx)
	if err != nil {
		return
	}
	listed := make([]*tenant, len(entries))
	for i, entry := range entries {
		listed[i] = c.tenant(entry)
	}
	c.listed.Store(&listed)
}

func (c *coordinator) beat(ctx context.Context) {
	leases := c.cfg.Leases
	wasHeld := leases.Unrenewed() < lease.Term
	err := leases.Renew(ctx)
	switch {
	case errors.Is(err, lease.ErrTwin):
		c.cfg.Fatal(err)
	case err != nil && wasHeld && leases.Unrenewed() >= lease.Term && ctx.Err() == nil:
		c.cfg.Writer.Logger.Warn().Err(err).Msg("the lease has run out; requests wait until NATS answers")
	}
	listed, wanted := *c.listed.Load(), map[string]bool{}
	var shed string
	if err == nil {
		ids := make([]string, len(listed))
		for i, t := range listed {
			ids[i] = t.entry.ID
		}
		plan := leases.Plan(ids)
		for _, id := range slices.Concat(plan.Own, c.neglected(plan.Vacant)) {
			wanted[id] = id != plan.Shed
		}
		shed = plan.Shed
	}
	cutOff := c.Reachable() != nil
	for _, t := range listed {
		t.assign(wanted[t.entry.ID], cutOff || t.entry.ID == shed)
	}
	c.changed.fire()
}

// neglected returns the workspaces that have been vacant for too long, as when the server that should claim one
// cannot open its read models.
func (c *coordinator) neglected(vacant []string) (overdue []string) {
	since := map[string]time.Time{}
	for _, id := range vacant {
		if since[id] = c.vacantSince[id]; since[id].IsZero() {
			since[id] = time.Now()
		} else if time.Since(since[id]) > vacancyPatience {
			overdue = append(overdue, id)
		}
	}
	c.vacantSince = since
	return overdue
}

// leave tells the other servers not to count on this one, before its workspaces become vacant.
func (c *coordinator) leave() {
	c.stop()
	c.running.Wait()
	c.cfg.Leases.SetLeaving()
	_ = c.cfg.Leases.Renew(context.Background()) // if this fails, the others wait for the lease to run out
}

// Reachable returns an error if this server has been cut off from its cluster for longer than an election takes.
func (s *Set) Reachable() error {
	if s.cfg.Leases != nil && s.cfg.Leases.Unrenewed() > stepDownAfter {
		return fault.New(fault.Unavailable, "the server is cut off from NATS, or NATS has no quorum")
	}
	return nil
}

// signal wakes all who wait on it.
type signal struct {
	mu    sync.Mutex
	fired chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

func (s *signal) fire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}
