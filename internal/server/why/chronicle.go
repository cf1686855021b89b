package why

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/projections"
)

// maxReleases is how many of an agent's latest releases are told.
const maxReleases = 5

// chronicle collects the events of one story.
type chronicle struct {
	Teller
	events     []events.Event
	nodes      map[string]*projections.Node
	incomplete bool
}

const forever = math.MaxUint64

func (c *chronicle) gather(ctx context.Context, s subject) error {
	if s.kind == api.StoryNode {
		c.nodes[s.node.ID] = s.node
		return c.read(ctx, s.node.Trail, 0, forever)
	}
	trails, err := c.trails(s)
	if err != nil {
		return err
	}
	for _, trail := range trails {
		if err := c.read(ctx, trail, 0, forever); err != nil {
			return err
		}
	}
	return c.readNodes(ctx, s, slices.Min(slices.Concat(trails...)))
}

// trails are those of the subject, of its agent's spawn and of that agent's releases.
func (c *chronicle) trails(s subject) (trails []projections.Trail, err error) {
	if s.invocation != nil {
		trails = append(trails, s.invocation.Trail)
	}
	if s.agent == nil {
		return trails, nil
	}
	trails = append(trails, s.agent.Trail)
	if s.agent.Activity != nil {
		answers, err := c.answerTrails(s.agent.ID)
		if err != nil {
			return nil, err
		}
		trails = append(append(trails, s.agent.Activity.Trail), answers...)
	}
	releases, err := c.Store.Invocations(projections.InvocationFilter{Action: events.ActionRelease, Agent: s.agent.ID}, projections.Page{Limit: maxReleases})
	if err != nil {
		return nil, err
	}
	c.incomplete = c.incomplete || len(releases.Items) == maxReleases
	ids := []string{s.agent.SpawnID}
	for _, release := range releases.Items {
		ids = append(ids, release.ID)
	}
	for _, id := range ids {
		if v, err := optional(c.Store.Invocation(id)); err != nil {
			return nil, err
		} else if v != nil {
			trails = append(trails, v.Trail)
		}
	}
	return trails, nil
}

// readNodes adds what happened, while the story ran, to each node that it names.
func (c *chronicle) readNodes(ctx context.Context, s subject, from uint64) error {
	var until uint64
	var ids []string
	for _, e := range c.events {
		until, ids = max(until, e.CommitEnd), append(ids, e.Refs().NodeID)
	}
	if s.unsettled() {
		until = forever
	}
	for _, id := range ids {
		if _, seen := c.nodes[id]; seen || id == "" {
			continue
		}
		n, err := optional(c.Store.Node(id))
		if c.nodes[id] = n; n != nil {
			err = c.read(ctx, n.Trail, from, until)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// read adds the events of a trail that lie between two sequences.
func (c *chronicle) read(ctx context.Context, trail projections.Trail, from, until uint64) error {
	c.incomplete = c.incomplete || trail.MayLack(from, until)
	for _, sequence := range trail {
		at, have := slices.BinarySearchFunc(c.events, sequence, bySequence)
		if have || sequence < from || sequence > until {
			continue
		}
		e, err := c.Log.Get(ctx, sequence)
		visible := err == nil && feed.Visible(c.Reader, e)
		if visible {
			visible, err = c.Store.Shows(e)
		}
		switch {
		case err != nil && !errors.Is(err, fault.CursorTrimmed):
			return err
		case !visible:
			c.incomplete = true
		default:
			c.events = slices.Insert(c.events, at, shown(c.Teller, e))
		}
	}
	return nil
}

func bySequence(e events.Event, sequence uint64) int { return cmp.Compare(e.Sequence, sequence) }

func (c *chronicle) steps() []api.Step {
	steps := make([]api.Step, len(c.events))
	for i, e := range c.events {
		id := e.Refs().NodeID
		steps[i] = api.Step{Time: e.Time, Sequence: e.Sequence, Type: e.Type(), Text: tell(e, nodeName(c.nodes[id], id), c.actor(e))}
	}
	return steps
}
