package httpapi

import (
	"net/http"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

func actionRoutes() []Route {
	readers := Members.OrScope(api.ScopeActivity)
	return []Route{
		Body(Route{
			Pattern: "POST /v1/actions", Name: "register-action", Access: Members, Status: http.StatusCreated,
			Summary: "Define an action that an agent or a node answers, or define it again",
		}, registerAction),
		Paged(Route{
			Pattern: "GET /v1/actions", Name: "list-actions", Access: readers,
			Summary: "List the custom actions, by name",
		}, func(a api.Action) string { return a.Name }, func(c *Call) (projections.List[api.Action], error) { return c.Store().Actions() }),
		Data(Route{
			Pattern: "GET /v1/actions/{action}", Name: "get-action", Access: readers,
			Summary: "Read a custom action",
		}, func(c *Call) (api.Action, error) { return c.action(c.Path("action")) }),
		Empty(Route{
			Pattern: "DELETE /v1/actions/{action}", Name: "remove-action", Access: Members,
			Summary: "End a custom action. Its open invocations run on",
		}, func(c *Call) error {
			_, err := c.Do(dispatcher.RemoveAction{Name: c.Path("action"), CallerID: c.agentID()})
			return err
		}),
		Body(Route{
			Pattern: "POST /v1/actions/{action}/invocations/{id}/complete", Name: "answer-invocation", Access: Members,
			Summary: "End an invocation that an agent handles, with an output or an error",
		}, answerInvocation),
	}
}

// agentID is the roster entry that calls, or "" for the workspace key.
func (c *Call) agentID() string {
	if c.Principal.Kind == events.TokenAgent {
		return c.Principal.ID
	}
	return ""
}

func (c *Call) action(name string) (api.Action, error) {
	a, err := c.Store().Action(name)
	if err != nil {
		return api.Action{}, err
	}
	return a.View(), nil
}

func registerAction(c *Call, in api.NewAction) (api.Action, error) {
	out, err := c.Do(dispatcher.RegisterAction{NewAction: in, CallerID: c.agentID()})
	if err != nil {
		return api.Action{}, err
	}
	action, err := c.action(out.ID)
	return action, unread(err)
}

func answerInvocation(c *Call, in api.Answer) (api.Invocation, error) {
	v, err := getInvocation(c) // which checks that it is of the action in the route
	if err == nil {
		_, err = c.Do(dispatcher.AnswerInvocation{Answer: in, InvocationID: v.ID, CallerID: c.agentID()})
	}
	if err != nil {
		return v, err
	}
	v, err = getInvocation(c)
	return v, unread(err)
}
