package why

import (
	"cmp"
	"fmt"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// doing says what a running agent is doing, and what to do about it. It says nothing without evidence.
func doing(a *projections.Agent) (state, next string) {
	if a.Activity == nil || a.Activity.State == events.ActivityUnknown {
		return "", ""
	}
	now := a.Activity
	state = fmt.Sprintf(" It has been %s since %s (source: %s).", now.State, instant(now.Since.Time), now.Source)
	switch {
	case now.Question != nil:
		return state + " It asks " + asked(now.Question), "To see all of the question: muster questions. To answer it: muster answer " + now.Question.ID + " allow|deny|TEXT"
	case now.State == events.ActivityIdle:
		return state, "Give it more to do with muster prompt " + a.ID + " TEXT, or release it."
	}
	return state, ""
}

func asked(q *events.Question) string {
	return q.ID + aside(string(q.Kind)) + labelled(": ", fmt.Sprintf("%.200s", q.Text))
}

func tellActivity(e events.Event, who actor) string {
	switch d := e.Data.(type) {
	case *events.AgentActivityChanged:
		switch {
		case d.Question != nil:
			return d.AgentName + " asked " + asked(d.Question)
		case d.State == events.ActivityUnknown:
			return "What " + d.AgentName + " was doing became unknown"
		}
		return d.AgentName + " was " + string(d.State) + aside("source: "+string(d.Source))
	case *events.AgentTurnEnded:
		return d.AgentName + " ended a turn" + aside(string(d.Outcome), d.Detail) + labelled(": ", fmt.Sprintf("%.200s", d.Result))
	case *events.AgentAttached:
		return cmp.Or(d.CallerName, who.subject(), "The workspace key") + " was let at the terminal of " + d.AgentName + aside(string(d.Mode))
	}
	return ""
}
