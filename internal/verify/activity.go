package verify

import (
	"encoding/json"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// activity is what the log has said of what an agent does.
type activity struct {
	// last is its latest agent.activity.changed, if it has had one.
	last *events.AgentActivityChanged
	// turnReport is the number of its latest agent.turn.ended.
	turnReport uint64
	// answering is the open answer to its question.
	answering *invocation
}

func (a *activity) now() events.AgentActivityChanged {
	if a.last == nil {
		return events.AgentActivityChanged{Activity: events.Activity{State: events.ActivityUnknown}}
	}
	return *a.last
}

// lineage is a roster entry with those that spawned it. It outlives their exits, for as long as a descendant lives.
type lineage struct {
	id     string
	parent *lineage
	// narrow says that it has own rights.
	narrow bool
}

// lineageOf returns that of a caller, or nil for the workspace key.
func (c *Checker) lineageOf(callerID string) *lineage {
	if a := c.roster[callerID]; a != nil {
		return &lineage{callerID, a.parent, a.narrow}
	} else if callerID != "" {
		return &lineage{id: callerID}
	}
	return nil
}

func (c *Checker) checkActivity() {
	switch d := c.event.Data.(type) {
	case *events.AgentActivityChanged:
		if a := c.observedAgent(d.AgentRef); a != nil {
			c.changeActivity(a, d)
		}
	case *events.AgentTurnEnded:
		if a := c.observedAgent(d.AgentRef); a != nil {
			c.endTurn(a, d)
		}
	case *events.AgentAttached:
		if a := c.launched(d.AgentRef, Answers); a != nil {
			c.checkRight(d.CallerID, a)
		}
	}
}

func (c *Checker) observedAgent(ref events.AgentRef) *agent {
	a := c.launched(ref, Activity)
	if a != nil && !a.node.online {
		c.violation(Activity, "it is evidence about agent %s, whose node is offline", a.AgentID)
	}
	return a
}

func (c *Checker) changeActivity(a *agent, d *events.AgentActivityChanged) {
	before := a.now()
	switch {
	case d.State != events.ActivityUnknown && d.Source == "":
		c.violation(Activity, "agent %s is %s, and no source says so", a.AgentID, d.State)
	case (d.State == events.ActivityBlocked) != (d.Question != nil):
		c.violation(Activity, "agent %s is %s, and only an agent that is blocked has a question, as every such agent does", a.AgentID, d.State)
	case d.Previous != before.State:
		c.violation(Activity, "agent %s was %s, not %s", a.AgentID, before.State, d.Previous)
	case d.Report <= before.Report || d.Report < a.turnReport: // one report may hold a turn and then a state
		c.violation(Activity, "report %d of agent %s is recorded twice, or out of order", d.Report, a.AgentID)
	}
	if q := d.Question; q != nil && (before.Question == nil || before.Question.ID != q.ID) {
		c.claim("question id", q.ID)
		if before.Question != nil && before.Dialog == d.Dialog {
			c.violation(Activity, "dialog %d of agent %s is both %s and %s", d.Dialog, a.AgentID, before.Question.ID, q.ID)
		}
		a.answering = nil
	} else if q != nil && before.Dialog != d.Dialog {
		c.violation(Answers, "question %s passed from dialog %d to dialog %d, which an answer to the first would reach", q.ID, before.Dialog, d.Dialog)
	}
	a.last = d
}

func (c *Checker) endTurn(a *agent, d *events.AgentTurnEnded) {
	if d.Report <= max(a.turnReport, a.now().Report) {
		c.violation(Activity, "report %d of agent %s is recorded twice, or out of order", d.Report, a.AgentID)
	}
	a.turnReport = d.Report
	if d.PromptID == "" {
		return
	}
	c.claim("prompt of a turn", d.PromptID)
	switch v := c.invocations[d.PromptID]; {
	case !c.claimed("invocation id", d.PromptID), v != nil && (v.Action != events.ActionPrompt || v.AgentID != a.AgentID):
		c.violation(Activity, "%s is no prompt of agent %s", d.PromptID, a.AgentID)
	case v != nil:
		v.turn = &d.Turn
		c.byCommitEnd(func() bool { return c.invocations[d.PromptID] == nil }, EndsOnce, "the turn of prompt %s ended, and it stays open", d.PromptID)
	}
}

// requestSteering checks a prompt, an answer or an interrupt as it is accepted. A job's approval has no agent.
func (c *Checker) requestSteering(v *invocation, d *events.InvocationRequested) {
	a := c.roster[v.AgentID]
	if a == nil || a.node == nil {
		c.violation(Answers, "%s %s is for %s, which is no running agent", v.Action, v.InvocationID, v.AgentID)
		return
	}
	c.checkRight(d.CallerID, a)
	if v.Action != events.ActionAnswer {
		return
	}
	var in api.AnswerInput
	_ = json.Unmarshal(d.Input, &in) // an answer that cannot be read is empty, which fits no permission
	switch now := a.now(); {
	case now.Question == nil || now.Question.ID != d.Steer.QuestionID || now.Dialog != d.Steer.Dialog:
		c.violation(Answers, "answer %s is for %s, dialog %d, which agent %s is not asking", v.InvocationID, d.Steer.QuestionID, d.Steer.Dialog, a.AgentID)
	case a.answering != nil && c.invocations[a.answering.InvocationID] != nil:
		c.violation(Answers, "answer %s is for %s, which %s is answering", v.InvocationID, now.Question.ID, a.answering.InvocationID)
	case now.Question.Kind != events.KindQuestion && in.Answer != api.Allow && in.Answer != api.Deny && !slices.Contains(now.Question.Options, in.Answer):
		c.violation(Answers, "answer %s is free text, for a question of kind %s", v.InvocationID, now.Question.Kind)
	}
	a.answering = v
}

func (c *Checker) checkRight(callerID string, a *agent) {
	if callerID == "" {
		return
	}
	for l := a.parent; l != nil; l = l.parent {
		if l.id == callerID {
			return
		}
	}
	c.violation(Answers, "%s steered agent %s, and is not its ancestor", callerID, a.AgentID)
}

// checkPromptResult holds a completed prompt to the turn that the log has for it.
func (c *Checker) checkPromptResult(v *invocation, output json.RawMessage) {
	var out api.PromptOutput
	if json.Unmarshal(output, &out) != nil || v.turn == nil || out.Turn != *v.turn || out.Outcome == events.TurnFailed {
		c.violation(Activity, "prompt %s completed, and not with a turn of its own that did not fail", v.InvocationID)
	}
}
