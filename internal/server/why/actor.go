package why

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/projections"
)

// maxAnswers is how many of an agent's latest answers are told.
const maxAnswers = 5

// actor is whoever made the request behind an event. It is empty if the event names nobody, as those of
// the first release do not.
type actor struct {
	// name is an agent's name, or an id where that is all the reader may know.
	name string
	// key is the words for a key, after their article.
	key string
}

func (t Teller) actor(e events.Event) actor {
	id := e.Cause.Actor
	if id == "" {
		return actor{}
	}
	if key, _ := t.Store.Token(id); key != nil && key.Kind == events.TokenWorkspace { // Without its row, the id is still told.
		return actor{key: cmp.Or(labelled("key ", key.Name), "workspace key")}
	}
	if agent, err := t.Store.Agent(id); err == nil {
		return actor{name: agent.Name}
	}
	return actor{name: id}
}

// subject is the actor at the start of a sentence, or "".
func (a actor) subject() string { return cmp.Or(a.name, labelled("The ", a.key)) }

// object is the actor within a sentence, or "".
func (a actor) object() string { return cmp.Or(a.name, labelled("the ", a.key)) }

// answerTrails returns the step at which each of an agent's latest answers was given.
func (c *chronicle) answerTrails(agentID string) (trails []projections.Trail, err error) {
	answers, err := c.Store.Invocations(projections.InvocationFilter{Action: events.ActionAnswer, Agent: agentID}, projections.Page{Limit: maxAnswers})
	if err != nil {
		return nil, err
	}
	c.incomplete = c.incomplete || len(answers.Items) == maxAnswers
	for _, answer := range answers.Items {
		v, err := c.Store.Invocation(answer.ID)
		if err != nil {
			return nil, err
		}
		if trails = append(trails, v.Trail[:1]); v.Failure != nil {
			trails = append(trails, v.Trail[len(v.Trail)-1:])
		}
	}
	return trails, nil
}

func tellAnswer(d *events.InvocationRequested, who string) string {
	in, _ := input.As[api.AnswerInput](d.Input)
	return fmt.Sprintf("%s answered %s with %.200q%s", who, d.Steer.QuestionID, strings.TrimSpace(in.Answer), aside(d.InvocationID))
}
