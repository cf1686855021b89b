package projections

import (
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/search"
)

// Deadline is the time by which the invocation ends, unless the server is down then.
func (v *Invocation) Deadline() time.Time {
	return v.CreatedAt.Add(time.Duration(v.DeadlineMs) * time.Millisecond)
}

// View is the invocation as the API shows it.
func (v *Invocation) View() api.Invocation {
	out := api.Invocation{
		ID: v.InvocationID, Action: v.Action, Status: v.Status, Path: v.Path, WaitingFor: v.waitingFor(), PassedOver: v.PassedOver,
		CallerID: orNull(v.CallerID), CallerName: orNull(v.CallerName),
		Input: v.Input, Warnings: v.Warnings, Output: v.Output, Failure: v.Failure,
		AgentID: v.AgentID, AgentName: v.AgentName, NodeName: v.NodeName,
		HandlerAgentID: orNull(v.HandlerAgentID()), HandlerNodeID: orNull(v.NodeID), DispatchedNodeID: orNull(v.NodeID), RequestID: v.Cause.RequestID,
		CreatedAt: v.CreatedAt, DeadlineAt: events.At(v.Deadline()), DispatchedAt: orNull(v.DispatchedAt), CompletedAt: orNull(v.EndedAt),
	}
	if s := v.Spawn; s != nil {
		out.Labels, out.Limits, out.Worktree, out.Owned = s.Labels, s.Limits, s.Worktree, s.Owned
	}
	if v.Failure != nil {
		out.Error = new(v.Failure.Error())
	}
	if !v.Open() {
		out.DurationMs = new(max(0, v.EndedAt.Sub(v.CreatedAt.Time).Milliseconds()))
	}
	return out
}

func (v *Invocation) waitingFor() string {
	switch {
	case v.Status != api.Dispatched || v.WaitingFor != "":
		return v.WaitingFor
	case v.Release != nil:
		return "node " + v.NodeName + " to prove that the process is gone"
	case v.Action == events.ActionPrompt:
		return v.AgentName + " to take it and end its turn"
	case v.Steer != nil:
		return v.AgentName + " to take it"
	case v.Removal != nil:
		return "node " + v.NodeName + " to remove the worktree"
	case v.Spawn == nil:
		return "its handler to answer"
	case v.AgentID == "":
		return "node " + v.NodeName + " to accept it"
	case v.Spawn.Worktree != nil:
		return "its worktree to be set up, and the agent to become ready and stay alive on node " + v.NodeName
	default:
		return "the agent to become ready and stay alive on node " + v.NodeName
	}
}

// Invocation returns the invocation with this id. It fails with fault.InvocationNotFound.
func (s *Store) Invocation(id string) (*Invocation, error) {
	return lookup(s, func(db rows) (*Invocation, error) {
		v, err := invocations.read(db, id)
		if err == nil && v == nil {
			return nil, fault.New(fault.InvocationNotFound, "no invocation has the id %.128q", id)
		}
		return v, err
	})
}

// InvocationFilter selects invocations. An empty field selects all.
type InvocationFilter struct {
	// Status may also be api.InvocationsOpen.
	Status api.InvocationStatus
	Action string
	// Agent and Node are each a name or an id.
	Agent string
	Node  string
	// Labels selects the spawns that have them all.
	Labels *events.Labels
	// SentTo is the id of a node. Unlike Node, it cannot be met by an earlier node of the same name.
	SentTo string
	// Search has words that must all be in the action, agent, node, caller, labels or code of failure.
	Search string
}

func (f InvocationFilter) hasStatus(v *Invocation) bool {
	return f.Status == "" || f.Status == v.Status || f.Status == api.InvocationsOpen && v.Open()
}

// matches applies all of the filter but its status.
func (f InvocationFilter) matches(v *Invocation, words search.Words) bool {
	return (f.SentTo == "" || f.SentTo == v.NodeID) &&
		(f.Action == "" || f.Action == v.Action) &&
		(f.Agent == "" || f.Agent == v.AgentName || f.Agent == v.AgentID) &&
		(f.Node == "" || f.Node == v.NodeName || f.Node == v.NodeID) &&
		(f.Labels == nil || v.labels().Includes(*f.Labels)) &&
		words.Match(v.InvocationID, v.shown)
}

// shown returns what a search looks in. A failure's message is left out: it may quote an agent, and a search would
// tell that to a reader from whom it is withheld.
func (v *Invocation) shown() []string {
	shown := append(search.Pairs(v.labels()), v.Action, v.AgentName, v.NodeName, v.CallerName)
	if v.Failure != nil {
		shown = append(shown, string(v.Failure.Code))
	}
	return shown
}

func (f InvocationFilter) count(db pebble.Reader, words search.Words) (*api.Counts, error) {
	counts := newCounts()
	if f.Action+f.Agent+f.Node+f.SentTo == "" && len(words) == 0 && (f.Labels == nil || len(*f.Labels) == 0) && seesAllNow(db) {
		return counts, invocations.tallied(db, counts)
	}
	f.Status = ""
	prefix, err := f.index(db)
	if err != nil {
		return nil, err
	}
	return counts, invocations.countMatches(db, prefix, counts, func(v *Invocation) bool { return f.matches(v, words) })
}

// index returns the narrowest index that holds every match. "" is the table itself.
func (f InvocationFilter) index(db pebble.Reader) (string, error) {
	prefix, err := f.indexWithoutLabels(db)
	if err != nil || f.Labels == nil || len(*f.Labels) == 0 {
		return prefix, err
	}
	prefixes := labelKeys(labelIndex, *f.Labels)
	if prefix != "" {
		prefixes = append(prefixes, prefix)
	}
	return invocations.narrowest(db, prefixes)
}

func (f InvocationFilter) indexWithoutLabels(db pebble.Reader) (string, error) {
	switch {
	case f.Agent != "":
		a, err := agents.read(db, f.Agent)
		if a != nil {
			return key("agent", a.Name), nil
		}
		return key("agent", f.Agent), err
	case f.Status == api.Failed:
		return key("failed"), nil
	case f.Status == api.Pending || f.Status == api.Dispatched || f.Status == api.InvocationsOpen:
		return liveIndex, nil
	}
	return "", nil
}

// Invocations lists invocations, newest first.
func (s *Store) Invocations(f InvocationFilter, page Page) (List[api.Invocation], error) {
	return list(s, func(db pebble.Reader, out *List[api.Invocation]) error {
		words := search.For(f.Search)
		prefix, err := f.index(db)
		if err == nil && page.Count {
			out.Counts, err = f.count(db, words)
		}
		if err != nil {
			return err
		}
		examined := 0
		return invocations.scan(db, span{prefix: prefix, backward: true, before: page.Before}, func(id string, v *Invocation) bool {
			if f.hasStatus(v) && f.matches(v, words) {
				out.Items = append(out.Items, v.View())
			}
			examined++
			return out.goesOn(page, examined, id)
		})
	})
}
