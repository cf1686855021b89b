package sim

import (
	"fmt"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/wire"
)

// steerers prompt agents and answer their questions, early, late and without the right, while the
// agents and people at their terminals move on. All that the log says is held against what the shims know.
type steerers struct {
	*world
	// asked has every question so far, oldest first, and byID the same.
	asked []*events.AgentActivityChanged
	byID  map[string]*events.AgentActivityChanged
	// turns counts those that the log has of each agent.
	turns   map[string]int
	prompts int
}

func init() {
	extend(func(w *world) {
		c := &steerers{world: w, byID: map[string]*events.AgentActivityChanged{}, turns: map[string]int{}}
		weight := pick(w, 0, 0, 1)
		w.onStart = append(w.onStart, func(p *process) {
			if weight > 0 && p.host.kind == exact && !w.oneIn(5) {
				c.keepBusy(p)
			}
		})
		w.always("caller: prompt", 80*weight, func() { c.withProcess(c.prompt) })
		w.always("caller: interrupt", 10*weight, func() {
			c.withProcess(func(p *process) { c.send("", events.ActionInterrupt, steering.Input{Agent: p.AgentID}) })
		})
		w.always("caller: answers an old question", 20*weight, func() {
			if len(c.asked) > 0 {
				c.answer(pick(w, c.asked[max(0, len(c.asked)-4):]...))
			}
		})
		w.onEvent = append(w.onEvent, c.event)
		w.onAnswer = append(w.onAnswer, c.checkAnswer)
		w.unsettled = append(w.unsettled, c.unsettledActivity)
	})
}

// keepBusy has a program take step after step, until it ends or the world is healed.
func (c *steerers) keepBusy(p *process) {
	c.after(c.between(0, 5*second), func() {
		if p.alive() && !c.calm {
			p.proceed()
			c.keepBusy(p)
		}
	})
}

// observable returns the living processes whose node reports their activity.
func (c *steerers) observable() (found []*process) {
	for _, h := range c.hosts {
		for _, p := range h.processes {
			if h.kind == exact && p.alive() {
				found = append(found, p)
			}
		}
	}
	return found
}

func (c *steerers) withProcess(do func(*process)) {
	if all := c.observable(); len(all) > 0 {
		do(pick(c.world, all...))
	}
}

func (c *steerers) processOf(agentID string) *process {
	for _, h := range c.hosts {
		if i := slices.IndexFunc(h.processes, func(p *process) bool { return p.AgentID == agentID }); i >= 0 {
			return h.processes[i]
		}
	}
	c.failf("the log says what %s did, and it never ran", agentID)
	return nil
}

func (c *steerers) send(callerID, action string, in steering.Input) {
	in.DeadlineMs = pick[int64](c.world, 3_000, 30_000)
	c.invoke(dispatcher.Invoke{CallerID: callerID, Action: action, Input: wire.JSON(in)}, nil)
}

func (c *steerers) prompt(p *process) {
	c.prompts++
	c.send("", events.ActionPrompt, steering.Input{Agent: p.AgentID, Text: fmt.Sprint("prompt ", c.prompts)})
}

// answer is sent by one caller or by two at once. Now and then it is the agent's own, or free text.
func (c *steerers) answer(asked *events.AgentActivityChanged) {
	for range pick(c.world, 1, 1, 2) {
		c.send(pick(c.world, "", "", "", asked.AgentID), events.ActionAnswer,
			steering.Input{QuestionID: asked.Question.ID, Answer: pick(c.world, api.Allow, api.Deny, api.Deny, "No, do not")})
	}
}

func (c *steerers) event(e entry) {
	switch d := e.Data.(type) {
	case *events.AgentActivityChanged:
		p := c.processOf(d.AgentID)
		if seen := p.shim.observations[d.Report-1]; seen.State != d.State || d.Question != nil && d.Question.Text != seen.Dialog.Text {
			c.failf("the log has %s, and the shim observed %s", show(d), show(seen))
		}
		if d.Question != nil && c.byID[d.Question.ID] == nil {
			c.asked, c.byID[d.Question.ID] = append(c.asked, d), d
			if !c.calm {
				c.after(c.between(0, 4*second), func() { c.answer(d) })
			}
		}
	case *events.AgentTurnEnded:
		c.turns[d.AgentID]++
		if seen := c.processOf(d.AgentID).shim.observations[d.Report-1]; seen.Turn == nil || *seen.Turn != d.Turn || seen.PromptID != d.PromptID {
			c.failf("the log has %s, and the shim observed %s", show(d), show(seen))
		}
	case *events.InvocationCompleted:
		c.checkCompleted(c.ledger.invocations[d.InvocationID], d)
	case *events.InvocationFailed:
		if d.Action == events.ActionAnswer && d.Failure.Code == fault.QuestionGone && c.processOf(d.AgentID).shim.answers[d.InvocationID] != 0 {
			c.failf("%s failed with question_gone, and was typed", d.InvocationID)
		}
	}
}

func (c *steerers) checkCompleted(v *invocation, d *events.InvocationCompleted) {
	switch {
	case v.Steer == nil || v.AgentID == "":
	case v.Action == events.ActionAnswer && c.processOf(v.AgentID).shim.answers[v.InvocationID] == 0:
		c.failf("%s completed, and was never typed", v.InvocationID)
	case v.Action == events.ActionPrompt && decode[api.PromptOutput](c.world, d.Output).Result != resultOf(decode[steering.Input](c.world, v.Input).Text):
		c.failf("%s completed with the result of another turn: %s", v.InvocationID, d.Output)
	}
}

// checkAnswer: what is typed into a dialog is an answer that was meant for it, from someone else.
func (c *steerers) checkAnswer(p *process, invocationID string) {
	v := c.ledger.invocations[invocationID]
	in := decode[steering.Input](c.world, v.Input)
	switch meant, shown := c.byID[in.QuestionID].Question.Text, p.dialogText(p.shim.dialogs); {
	case meant != shown:
		c.failf("%s was an answer to %q, and was typed into %q", invocationID, meant, shown)
	case v.CallerID == p.AgentID:
		c.failf("%s answered its own question", p.AgentID)
	case in.Answer != api.Allow && in.Answer != api.Deny:
		c.failf("%q was typed into a dialog that asks for permission", in.Answer)
	}
}

// unsettledActivity: in the end each agent is shown as it is, with all of its turns, and just the open questions are listed.
func (c *steerers) unsettledActivity() string {
	var open []string
	for _, p := range c.observable() {
		if a := c.ledger.agents[p.AgentID]; a == nil || a.exit != nil || p.shim.state == "" {
			continue
		}
		shown, err := c.owner.store.AgentView(p.AgentID)
		c.must(err)
		turns := slices.DeleteFunc(slices.Clone(p.shim.observations), func(seen wire.Observation) bool { return seen.Turn == nil })
		if shown.Activity.State != p.shim.state || c.turns[p.AgentID] != len(turns) {
			return fmt.Sprintf("%s is %s after %d turns, and is shown as %s after %d", p.AgentID, p.shim.state, len(turns), shown.Activity.State, c.turns[p.AgentID])
		}
		if p.shim.state == events.ActivityBlocked {
			open = append(open, p.dialogText(p.shim.dialogs))
		}
	}
	questions, err := c.owner.store.Questions("")
	c.must(err)
	var listed []string
	for _, q := range questions.Items {
		if q.AgentID != "" && !q.Unreachable {
			listed = append(listed, q.Text)
		}
	}
	slices.Sort(open)
	if slices.Sort(listed); !slices.Equal(open, listed) {
		return fmt.Sprintf("the open questions are %q, and those listed are %q", open, listed)
	}
	return ""
}
