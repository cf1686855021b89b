package cli

import (
	"fmt"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

// This file words an agent's activity, questions and turns, for all the commands that show them.

// activityWords says what an agent is doing, such as "blocked".
func activityWords(g api.Agent) string {
	if g.Status == api.AgentUnreachable {
		return string(g.Status)
	}
	return string(orZero(g.Activity).State)
}

func activityStyle(state events.ActivityState) func(string) term.Styled {
	switch state {
	case events.ActivityBlocked:
		return term.Warn
	case events.ActivityWorking:
		return term.Good
	case events.ActivityUnknown:
		return term.Faint
	}
	return term.Plain
}

// activityCell is an agent's activity in a table.
func activityCell(g api.Agent) term.Styled {
	state := orZero(g.Activity).State
	return activityStyle(state)(string(state))
}

// activityField is an agent's activity with its evidence.
func activityField(g api.Agent) term.Styled {
	now := orZero(g.Activity)
	if now.Source == "" {
		return activityCell(g)
	}
	return activityStyle(now.State)(withDetail(string(now.State), phrases("since "+term.Ago(now.Since.Time), "source: "+string(now.Source))))
}

// printActivity says what an agent is doing, and how to answer it if it asks.
func (a *app) printActivity(to *term.Printer, g api.Agent) {
	now := orZero(g.Activity)
	switch {
	case now.State == events.ActivityUnknown && g.Status != api.AgentUnreachable:
		to.Linef("%s", term.Faint("what "+g.Name+" is doing is unknown"))
	case now.Question == nil:
		to.Linef("%s is %s", g.Name, activityStyle(now.State)(activityWords(g)))
	default:
		to.Linef("%s is %s by a question of kind %s:", g.Name, term.Warn("blocked"), now.Question.Kind)
		printQuestion(to, *now.Question)
	}
}

// printQuestion shows every character of a question, since someone decides by it. An escape
// sequence or a carriage return in a command is written out, and cannot hide a part of it.
func printQuestion(to *term.Printer, q events.Question) {
	for line := range strings.Lines(q.Text) {
		to.Linef("  %s %s", term.Faint("|"), strings.TrimSuffix(line, "\n"))
	}
	for _, option := range q.Options {
		if option != api.Allow && option != api.Deny {
			to.Linef("  %s %s", term.Faint("option:"), option)
		}
	}
	answers := "allow|deny"
	if q.Kind == events.KindQuestion {
		answers = "TEXT"
	}
	to.Linef("  %s", term.Faint("muster answer "+q.ID+" "+answers))
}

func describeTurn(agent string, t events.Turn) term.Styled {
	text := withDetail("the turn of "+agent+" "+when(t.Outcome == events.TurnInterrupted, "was ")+string(t.Outcome), t.Detail)
	switch t.Outcome {
	case events.TurnCompleted:
		return term.Good(text)
	case events.TurnInterrupted:
		return term.Warn(text)
	}
	return term.Bad(text)
}

func describeActivity(d *events.AgentActivityChanged) term.Styled {
	text := withDetail(d.AgentName+" is "+string(d.State), string(d.Source))
	if q := d.Question; q != nil {
		text += fmt.Sprintf(", %s %s: %.200s", q.Kind, q.ID, q.Text)
	}
	return activityStyle(d.State)(text)
}
