package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire/puppet"
)

// atOnce is how many requests set a fleet up, or take it down, side by side.
const atOnce = 1024

// Fleet is a workspace of simulated nodes, which can be measured any number of times.
type Fleet struct {
	*workspace
	nodes   []*simulatedNode
	stop    context.CancelFunc
	running sync.WaitGroup
	// named counts the agents of lifecycles, each of which has a new name.
	named atomic.Int64
	// lastFailure is why a link last ended, or could not be made.
	lastFailure atomic.Pointer[error]
}

// StartFleet makes a workspace, links its nodes and spawns the agents that stay. Retire must follow.
func StartFleet(ctx context.Context, cfg Config) (*Fleet, error) {
	w, err := newWorkspace(ctx, cfg)
	if err != nil {
		return nil, err
	}
	f := &Fleet{workspace: w, nodes: make([]*simulatedNode, cfg.Nodes)}
	if err := f.start(ctx); err != nil {
		f.Retire(ctx)
		return nil, err
	}
	return f, nil
}

// Key is the key of the fleet's workspace.
func (f *Fleet) Key() string { return f.key }

func (f *Fleet) start(ctx context.Context) error {
	w := f.workspace
	var life context.Context
	life, f.stop = context.WithCancel(context.WithoutCancel(ctx))
	w.say("Linking %d nodes to workspace %s", len(f.nodes), w.name)
	err := inParallel(ctx, len(f.nodes), func(ctx context.Context, next func() (int, bool)) error {
		for i, more := next(); more; i, more = next() {
			enrolled, err := w.EnrolNode(ctx, api.NewNode{Name: fmt.Sprintf("node-%d", i+1)})
			if err != nil {
				return err
			}
			n := &simulatedNode{Node: enrolled, fleet: f, linked: make(chan struct{}, 1), held: puppet.Agents{}}
			f.nodes[i] = n
			f.running.Go(func() { n.run(life) })
			if err := f.awaitLink(ctx, n); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || w.Config.Agents == 0 {
		return err
	}
	w.say("Spawning %d agents that stay", w.Config.Agents)
	return inParallel(ctx, w.Config.Agents, func(ctx context.Context, next func() (int, bool)) error {
		c := newCaller(ctx, w)
		defer c.hangUp()
		for i, more := next(); more; i, more = next() {
			_, err := c.spawn(fmt.Sprintf("standing-%d", i+1))
			for errors.Is(err, fault.WorkspaceBusy) && pause(ctx, time.Second) == nil {
				_, err = c.spawn(fmt.Sprintf("standing-%d", i+1))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (f *Fleet) awaitLink(ctx context.Context, n *simulatedNode) error {
	select {
	case <-n.linked:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(patience):
		why := errors.New("the server does not answer")
		if last := f.lastFailure.Load(); last != nil {
			why = *last
		}
		return fmt.Errorf("%s could not link: %w", n.Name, why)
	}
}

// relink drops every link at once, and returns when all nodes are back.
func (f *Fleet) relink(ctx context.Context) error {
	for _, n := range f.nodes {
		select {
		case <-n.linked: // from an earlier link
		default:
		}
		n.drop()
	}
	for _, n := range f.nodes {
		if err := f.awaitLink(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// Retire removes the nodes, which ends their agents, and then the workspace.
func (f *Fleet) Retire(ctx context.Context) {
	defer f.remove(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	f.stop()
	f.running.Wait()
	err := inParallel(ctx, len(f.nodes), func(ctx context.Context, next func() (int, bool)) error {
		for i, more := next(); more; i, more = next() {
			if n := f.nodes[i]; n != nil {
				if _, err := f.RemoveNode(ctx, n.ID, &client.RemoveNodeOptions{Force: true}); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil {
		f.say("Some nodes stay enrolled in %s: %s", f.name, err)
	}
}

// inParallel runs workers that share the numbers from 0 to count-1, until one of them fails.
func inParallel(ctx context.Context, count int, worker func(ctx context.Context, next func() (int, bool)) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	next := func() (int, bool) {
		i := int(taken.Add(1)) - 1
		return i, i < count
	}
	for range min(count, atOnce) {
		workers.Go(func() error { return worker(ctx, next) })
	}
	return workers.Wait()
}
