package projections

import (
	"errors"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// pastTables are those whose live rows go into a keyframe.
var pastTables = []anyTable{workspaces, nodes, pools, worktrees, agents, stops, questions, actions, invocations, jobs, workflows, jobCounts}

// pastRules say how the past finds those rows of a table that were not live at a keyframe. With no rules it finds none.
type pastRules[R any] struct {
	// trail returns the sequences of the events about a row. With it, a row that had ended by the keyframe is read
	// from the present, unless it has been superseded since.
	trail func(*R) []uint64
	// unseen reports whether a change to an ended row is one that no reader is shown.
	unseen func(old, row *R) bool
	// end returns the position in an index before which all those rows lie, or "" if the index has none of them.
	// It saves stepping over all that came after the keyframe.
	end func(prefix string, k events.Cursor) string
	// find is for a table whose rows have no trail.
	find func(v *pastView, id string) (*R, error)
}

func init() {
	nodes.past.trail = func(n *Node) []uint64 { return n.Trail }
	agents.past = pastRules[Agent]{trail: func(a *Agent) []uint64 { return a.Trail }, end: endOfExits}
	invocations.past = pastRules[Invocation]{trail: func(v *Invocation) []uint64 { return v.Trail }, end: endOfIDs("inv")}
	jobs.past = pastRules[jobrow.Job]{trail: func(j *jobrow.Job) []uint64 { return j.Trail }, end: endOfIDs("job")}
	// Any number of later jobs may note that they need one, and none of that is in its trail.
	jobs.past.unseen = func(old, j *jobrow.Job) bool { return slices.Equal(old.Trail, j.Trail) }
	workflows.past = pastRules[jobrow.Workflow]{trail: func(w *jobrow.Workflow) []uint64 { return w.Trail }, end: endOfIDs("wf")}

	// A key never changes its meaning. If it came later, it leads to a row that the past does not have.
	jobKeys.past.find = func(v *pastView, key string) (*string, error) { return jobKeys.read(v.Reader, key) }
	workflowKeys.past.find = func(v *pastView, key string) (*string, error) { return workflowKeys.read(v.Reader, key) }
	// A story names the key that asked. Nobody is ever authenticated against the past.
	tokens.past.find = func(v *pastView, id string) (*Token, error) { return tokens.read(v.Reader, id) }
	lastUses.past.find, lastTurns.past.find = lastUseThen, lastTurnThen
}

func endOfExits(prefix string, k events.Cursor) string {
	if prefix == key("left") || strings.HasPrefix(prefix, key(leftLabelIndex)) {
		return padded(k.Sequence + 1)
	}
	return ""
}

// endOfIDs is for a table whose indexes are in the order of its ids. Ids of rows and of events come from one
// rising series, and a row's is drawn before that of the event which makes it.
func endOfIDs(kind string) func(string, events.Cursor) string {
	return func(prefix string, k events.Cursor) string {
		if prefix == liveIndex {
			return ""
		}
		return kind + "_" + k.EventID
	}
}

// lastUseThen finds the last holder of a name that was free at the keyframe, and had not been taken by the moment.
func lastUseThen(v *pastView, name string) (found *events.AgentRef, err error) {
	now, err := lastUses.read(v.Reader, name)
	if err != nil || now == nil {
		return nil, err
	}
	if a, err := agents.read(v, now.AgentID); err != nil || a != nil {
		return now, err
	}
	// The name has been used since. One entry holds it at a time, so its last holder is the last to have left.
	var last *Agent
	examined := 0
	err = agents.scan(v, span{prefix: key("left"), backward: true}, func(_ string, a *Agent) bool {
		if examined++; a.Name == name {
			last = a
		}
		return last == nil && examined < api.MaxCounted
	})
	if last == nil && examined == api.MaxCounted {
		err = fault.New(fault.AgentNotFound, "none of the %d agents that exited last before then was called %.128q: for an earlier one, give its id", examined, name)
	}
	if last == nil {
		return nil, err
	}
	// A spawn that is cancelled before it has an agent also counts as a use.
	found = new(last.Ref())
	err = invocations.scan(v, span{prefix: key("agent", name), backward: true}, func(_ string, asked *Invocation) bool {
		if asked.Failure != nil && asked.Failure.Code == fault.SpawnCancelled && asked.AgentID == "" && asked.Trail.last() > last.Left {
			found = nil
		}
		return found != nil && asked.Trail[0] > last.Trail[0]
	})
	return found, err
}

// lastTurnThen finds a turn that ended before the keyframe. Only an agent's latest is stored, so it finds nothing
// if there has been another since.
func lastTurnThen(v *pastView, agentID string) (*events.Turn, error) {
	then, thenErr := agents.read(v, agentID)
	now, nowErr := agents.read(v.Reader, agentID)
	if then == nil || now == nil || then.Activity == nil || then.Activity.Turns != now.Activity.Turns {
		return nil, errors.Join(thenErr, nowErr)
	}
	return lastTurns.read(v.Reader, agentID)
}
