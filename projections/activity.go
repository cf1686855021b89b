package projections

import (
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/wire"
)

// lastTurns holds each agent's latest turn. A result is too large for the agent's own row, which stays in memory.
var lastTurns = define(table[events.Turn]{name: "turn", bulk: func(t *events.Turn) int { return len(t.Result) }})

// listedTurns is how many of its latest turns an agent's row points to.
const listedTurns = 20

// Steering returns an agent's open prompts, answers and interrupts, oldest first.
func (s *State) Steering(agentID string) []*Invocation {
	return invocations.all(s, key("steer", agentID))
}

func (s *State) foldActivity(e events.Event) {
	switch d := e.Data.(type) {
	case *events.AgentActivityChanged:
		s.editActivity(e, d.AgentID, func(now *steering.Activity) {
			s.changeQuestion(e, d, now.Question)
			now.Activity, now.Report, now.Dialog = d.Activity, d.Report, d.Dialog
			now.Trail = Trail(now.Trail).with(e)
		})
	case *events.AgentTurnEnded:
		s.editActivity(e, d.AgentID, func(now *steering.Activity) {
			// The caller of a prompt hears of its turn from the invocation. Among other turns, only the first (the
			// task's) and failed ones are worth a delivery. The rest answer mail or a person.
			if d.PromptID == "" && (now.Turns == 0 || d.Outcome == events.TurnFailed) {
				s.tellCallers(e, d.AgentID)
			}
			now.Turns, now.Report, now.Trail = now.Turns+1, d.Report, Trail(now.Trail).with(e)
			now.LatestTurns = slices.Concat(now.LatestTurns[max(0, len(now.LatestTurns)+1-listedTurns):], []uint64{e.Sequence})
		})
		lastTurns.put(s, d.AgentID, &d.Turn)
	case *events.AgentAttached:
		s.editActivity(e, d.AgentID, func(now *steering.Activity) { now.Trail = Trail(now.Trail).with(e) })
	case *events.AgentExited:
		if a := s.Agent(d.AgentID); a != nil && a.Activity != nil && a.Activity.Question != nil {
			s.closeQuestion(a.Activity.Question.ID)
		}
	case *events.InvocationRequested:
		s.countPrompt(e, d.InvocationRef, +1)
	case *events.InvocationCompleted:
		s.countPrompt(e, d.InvocationRef, -1)
	case *events.InvocationFailed:
		s.countPrompt(e, d.InvocationRef, -1)
	}
}

// changeQuestion keeps the table of questions in step with an agent's activity.
func (s *State) changeQuestion(e events.Event, d *events.AgentActivityChanged, before *events.Question) {
	if before != nil && d.Question != nil && before.ID == d.Question.ID {
		questions.edit(s, before.ID, func(q *steering.Question) { q.Question, q.Source = *d.Question, d.Source })
		return
	}
	if before != nil {
		s.closeQuestion(before.ID)
	}
	if d.Question != nil {
		s.openQuestion(api.OpenQuestion{Question: *d.Question, AgentID: d.AgentID, AgentName: d.AgentName, Source: d.Source, AskedAt: d.Since})
		s.tellCallers(e, d.AgentID)
	}
}

// tellCallers puts an event in the mailbox of each of an agent's callers, unless the agent is being stopped.
func (s *State) tellCallers(e events.Event, agentID string) {
	if a := agents.getLive(s, agentID); a != nil && !a.Stopping {
		for _, caller := range a.Callers {
			s.post(e, caller)
		}
	}
}

func (s *State) countPrompt(e events.Event, v events.InvocationRef, by int) {
	if v.Action == events.ActionPrompt && agents.getLive(s, v.AgentID) != nil {
		s.editActivity(e, v.AgentID, func(now *steering.Activity) { now.Prompts += by })
	}
}

func (s *State) editActivity(e events.Event, agentID string, change func(*steering.Activity)) {
	agents.edit(s, agentID, func(a *Agent) {
		now := steering.Activity{Activity: *unknownSince(a.CreatedAt)}
		if a.Activity != nil {
			now = *a.Activity
		}
		change(&now)
		a.Activity, a.UpdatedAt = &now, e.Time
	})
}

func unknownSince(t events.Time) *events.Activity {
	return &events.Activity{State: events.ActivityUnknown, Since: t}
}

// activityView returns an agent's activity as the API shows it. While the node could not report a change, the last
// report may be stale, so the activity is shown as unknown.
func activityView(a *Agent, n *Node) *events.Activity {
	switch {
	case n == nil || !a.OnRoster():
		return nil
	case a.Activity == nil || a.Activity.State == events.ActivityUnknown && a.Activity.Report == 0:
		return unknownSince(a.CreatedAt)
	case !n.observes():
		return unknownSince(n.StatusSince)
	}
	return new(a.Activity.Activity)
}

// observes reports whether the node would tell of a change in its agents' activity.
func (n *Node) observes() bool { return n.Online && n.Capability(wire.CapSteer) != nil }

// Steerable says why nothing can be sent to the agent's process now, or returns nil. n is its node, if it has one.
func (a *Agent) Steerable(n *Node) *fault.Error {
	switch {
	case a.NodeID == "":
		return fault.New(fault.CannotSteer, "%s has no process", a.Name)
	case !a.OnRoster():
		return fault.New(fault.AgentGone, "%s has exited: for its output, see muster logs %s", a.Name, a.ID)
	case n.Capability(wire.CapSteer) == nil:
		return fault.New(fault.CannotSteer, "%s runs on node %s, which cannot see or steer its agents: that takes muster's own node, of this release or later", a.Name, n.Name)
	case !n.Online:
		return fault.New(fault.AgentHostUnavailable, "%s is unreachable: node %s is offline", a.Name, n.Name)
	}
	return nil
}
