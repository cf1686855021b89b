// Package why tells the story of an agent, an invocation, a node, a job or a workflow.
//
// The steps come from the log, found through the trail that each row keeps, so
// a story costs the same however long the log is. The present state comes from
// the rows alone, so it is still told when the events have been trimmed.
package why

import (
	"context"
	"errors"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// scopes has what an observer needs for each kind of story. They are those of the routes that list the kind.
var scopes = map[string]string{
	api.StoryAgent: api.ScopeAgents, api.StoryInvocation: api.ScopeActivity, api.StoryNode: api.ScopeNodes,
	api.StoryJob: api.ScopeActivity, api.StoryWorkflow: api.ScopeActivity,
}

// Teller tells one workspace's stories to one reader.
type Teller struct {
	Store  *projections.Store
	Log    *journal.Log
	Reader *projections.Principal
	// Unheard reports whether the server has had nothing from a node since it started.
	Unheard func(nodeID string) bool
}

// subject is the rows that a story is about. Those that it lacks are nil.
type subject struct {
	kind       string
	agent      *projections.Agent
	invocation *projections.Invocation
	node       *projections.Node
	// nameTaken says that the agent has exited, and that another has its name now.
	nameTaken bool
}

// Tell returns the story of a name or an id. kind may be "". A name is then the
// latest agent's or spawn's that had it, or else a node's, a job's or a workflow's.
func (t Teller) Tell(ctx context.Context, nameOrID, kind string) (api.Story, error) {
	s, err := t.find(nameOrID, kind)
	if errors.Is(err, fault.NotFound) && t.mayRead(api.StoryJob) && slices.Contains([]string{"", api.StoryJob, api.StoryWorkflow}, kind) {
		if story, workErr := t.tellWork(ctx, nameOrID, kind); !errors.Is(workErr, fault.NotFound) {
			return story, workErr
		}
	}
	if err != nil {
		return api.Story{}, err
	}
	if s, err = t.join(s); err != nil {
		return api.Story{}, err
	}
	s.agent, s.invocation = shown(t, s.agent), shown(t, s.invocation)
	story := s.present()
	if s.kind == api.StoryNode && s.node.View().Ready && t.Unheard(s.node.ID) {
		story.State, story.Next = s.node.Name+" has not linked since the server started. It was online before that.", checkDaemon
	}
	c := chronicle{Teller: t, nodes: map[string]*projections.Node{}}
	if err := c.gather(ctx, s); err != nil {
		return api.Story{}, err
	}
	story.Steps, story.Incomplete = c.steps(), c.incomplete
	story.Launches, err = t.otherLaunches(s)
	return story, err
}

// shown returns a row or an event as the reader may see it. Output cannot be taken out once it is in a sentence.
func shown[T any](t Teller, v T) T { return withhold.From(t.Reader, t.Store, v) }

func (t Teller) mayRead(kind string) bool {
	return t.Reader.Has(scopes[kind])
}

func (t Teller) find(wanted, kind string) (s subject, err error) {
	if kind != "" && !t.mayRead(kind) {
		return s, fault.New(fault.InsufficientScope, "%s lacks the scope %s", t.Reader.Title(), scopes[kind])
	}
	may := func(k string) bool { return (kind == "" || kind == k) && t.mayRead(k) }
	var (
		agent *projections.Agent
		v     *projections.Invocation
		node  *projections.Node
		errs  [3]error
	)
	if may(api.StoryAgent) {
		agent, errs[0] = optional(t.Store.Agent(wanted))
	}
	if may(api.StoryInvocation) {
		v, errs[1] = t.findInvocation(wanted)
	}
	if may(api.StoryNode) {
		node, errs[2] = optional(t.Store.Node(wanted))
	}
	switch err := errors.Join(errs[:]...); {
	case err != nil:
		return s, err
	// A spawn that came after the name's last agent, and has none of its own, is what the asker has in mind.
	case agent != nil && (v == nil || agent.OnRoster() || v.AgentID != "" || v.Trail[0] < agent.Trail[0]):
		return subject{kind: api.StoryAgent, agent: agent}, nil
	case v != nil:
		return subject{kind: api.StoryInvocation, invocation: v}, nil
	case node != nil:
		return subject{kind: api.StoryNode, node: node}, nil
	}
	return s, fault.New(fault.NotFound, "no agent, invocation, node, job or workflow that this token may read has the name or id %.128q; a spawn that was refused leaves no trace", wanted)
}

// findInvocation returns the invocation with an id, or the latest spawn of a name, or nil.
func (t Teller) findInvocation(wanted string) (*projections.Invocation, error) {
	if v, err := optional(t.Store.Invocation(wanted)); v != nil || err != nil {
		return v, err
	}
	spawns, err := t.Store.Invocations(projections.InvocationFilter{Action: events.ActionSpawn, Agent: wanted}, projections.Page{Limit: 1})
	if err != nil || len(spawns.Items) == 0 {
		return nil, err
	}
	return t.Store.Invocation(spawns.Items[0].ID)
}

// join adds the rows that an agent or an invocation is tied to.
func (t Teller) join(s subject) (_ subject, err error) {
	var nodeID string
	switch s.kind {
	case api.StoryAgent:
		if nodeID = s.agent.NodeID; s.agent.SpawnID != "" && t.mayRead(api.StoryInvocation) {
			s.invocation, err = optional(t.Store.Invocation(s.agent.SpawnID))
		}
	case api.StoryInvocation:
		if nodeID = s.invocation.NodeID; s.invocation.AgentID != "" && !s.invocation.Custom() && t.mayRead(api.StoryAgent) {
			s.agent, err = optional(t.Store.Agent(s.invocation.AgentID))
		}
	}
	if err == nil && nodeID != "" {
		s.node, err = optional(t.Store.Node(nodeID))
	}
	if err == nil && s.agent != nil && s.agent.Exit != nil {
		var holder *projections.Agent
		holder, err = optional(t.Store.Agent(s.agent.Name))
		s.nameTaken = holder != nil && holder.OnRoster()
	}
	return s, err
}

// optional turns a row that is not found into nil.
func optional[Row any](row *Row, err error) (*Row, error) {
	if errors.Is(err, fault.AgentNotFound) || errors.Is(err, fault.InvocationNotFound) || errors.Is(err, fault.NodeNotFound) {
		return nil, nil
	}
	return row, err
}
