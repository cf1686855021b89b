package httpapi

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

func invocationRoutes() []Route {
	readers, waits := membersAndNodes.OrScope(api.ScopeActivity), []Param{WaitParam}
	invoking := func(pattern, name, summary string, takes reflect.Type) Route {
		return Route{
			Pattern: pattern, Name: name, Summary: summary, Takes: takes, Gives: reflect.TypeFor[api.Invocation](),
			Access: Members, Status: http.StatusCreated, Idempotent: true, Urgent: name == events.ActionRelease, Query: waits,
		}
	}
	statuses := []string{everyStatus, string(api.InvocationsOpen), string(api.Pending), string(api.Dispatched), string(api.Completed), string(api.Failed)}
	return []Route{
		Raw(invoking("POST /v1/agents/spawn", "spawn", "Start an agent", reflect.TypeFor[api.SpawnInput]()), invokeWithBody(events.ActionSpawn)),
		Raw(invoking("POST /v1/agents/release", "release", "Stop an agent, with proof", reflect.TypeFor[api.ReleaseInput]()), invokeWithBody(events.ActionRelease)),
		Raw(invoking("POST /v1/actions/{action}/invoke", "invoke", "Ask for an action", reflect.TypeFor[api.Invoke]()), invoke),
		Raw(invoking("POST /v1/nodes/{node}/actions/{action}/invoke", "invoke-on-node", "Ask one node for an action", reflect.TypeFor[api.Invoke]()), invoke),
		List(Route{
			Pattern: "GET /v1/invocations", Name: "list-invocations", Access: readers,
			Summary: "List invocations, newest first",
			Query: []Param{
				{Name: "status", Choices: statuses, Doc: "Only invocations with this status. \"open\" is pending or dispatched."},
				{Name: "action", Doc: "Only those of this action, such as spawn."},
				{Name: "agent", Doc: "Only those about this agent, by name or id."},
				{Name: "node", Doc: "Only those sent to this node, by name or id."},
				LabelParam, searchParam, countsParam, atParam, LimitParam, BeforeParam,
			},
		}, listInvocations),
		Data(Route{
			Pattern: "GET /v1/invocations/{id}", Name: "get-invocation", Access: readers, Query: []Param{WaitParam, atParam},
			Summary: "Read an invocation, or wait for its end",
		}, getInvocation),
		Data(Route{
			Pattern: "GET /v1/actions/{action}/invocations/{id}", Name: "get-action-invocation", Access: readers, Query: []Param{WaitParam, atParam},
			Summary: "Read an invocation of one action, or wait for its end",
		}, getInvocation),
	}
}

// invokeWithBody handles a route whose body is an action's input.
func invokeWithBody(action string) func(*Call) error {
	return func(c *Call) error {
		input, err := Decode[json.RawMessage](c)
		if err != nil {
			return err
		}
		return c.answer(action, input)
	}
}

func invoke(c *Call) error {
	in, err := Peek[api.Invoke](c)
	if err == nil && in.Input == nil {
		in.Input, err = c.body() // the caller left the wrapper out
	}
	if err != nil {
		return err
	}
	return c.answer(c.Path("action"), in.Input)
}

// answer asks for an action, and replies.
func (c *Call) answer(action string, input json.RawMessage) error {
	out, err := c.submit(action, input)
	if err != nil {
		return err
	} else if out.Path != "" {
		return c.replyForPool(out)
	}
	v, err := c.outcome(out, c.Wait())
	if err != nil {
		return err
	}
	reply(c, http.StatusCreated, api.Envelope[*api.Invocation]{OK: true, Data: &v})
	return nil
}

// Invoke asks for an action, on the node in the route if it names one. It returns
// the invocation once that has ended, or as it stands after wait.
func (c *Call) Invoke(action string, input json.RawMessage, wait time.Duration) (api.Invocation, error) {
	out, err := c.submit(action, input)
	if err != nil {
		return api.Invocation{}, err
	}
	return c.outcome(out, wait)
}

func (c *Call) submit(action string, input json.RawMessage) (decide.Outcome, error) {
	if err := needScopes(c.Principal, actionScope(action)); err != nil {
		return decide.Outcome{}, err
	}
	key, err := c.IdempotencyKey()
	if err != nil {
		return decide.Outcome{}, err
	}
	request := dispatcher.Invoke{Action: action, Node: c.Path("node"), Input: input, IdempotencyKey: key}
	if request.Node == "" && c.Request.PathValue("node") != "" {
		return decide.Outcome{}, projections.NoSuchNode(request.Node)
	}
	request.CallerID, request.CallerName = c.member()
	command, refusal := request.Command()
	if refusal != nil {
		return decide.Outcome{}, refusal
	}
	return c.Do(command)
}

func (c *Call) outcome(out decide.Outcome, wait time.Duration) (api.Invocation, error) {
	v, err := c.await(out.ID, wait)
	if err != nil {
		return api.Invocation{}, unread(err)
	}
	return v.View(), nil
}

func (c *Call) await(id string, wait time.Duration) (*projections.Invocation, error) {
	if wait == 0 {
		return c.Store().Invocation(id)
	}
	ctx, cancel := c.Within(wait)
	defer cancel()
	return c.Workspace.AwaitInvocation(ctx, id)
}

func getInvocation(c *Call) (api.Invocation, error) {
	action := c.Path("action")
	if strings.HasPrefix(action, wire.CapSpawn) {
		action = events.ActionSpawn
	}
	v, err := c.await(c.Path("id"), 0)
	switch {
	case err != nil:
	case c.Principal.Kind == events.TokenNode && v.NodeID != c.Principal.ID:
		err = fault.New(fault.InvocationNotFound, "no invocation has the id %q", v.InvocationID)
	case action != "" && action != v.Action:
		err = fault.New(fault.InvocationNotFound, "%s is an invocation of %q, not of %.128q", v.InvocationID, v.Action, action)
	case v.Open() && c.Wait() > 0:
		v, err = c.await(v.InvocationID, c.Wait())
	}
	if err != nil {
		return api.Invocation{}, err
	}
	return v.View(), nil
}

func listInvocations(c *Call) (projections.List[api.Invocation], error) {
	filter := projections.InvocationFilter{Action: c.Query("action"), Agent: c.Query("agent"), Node: c.Query("node"), Labels: new(c.Labels()), Search: c.Query(searchParam.Name)}
	if status := c.Query("status"); status != everyStatus {
		filter.Status = api.InvocationStatus(status)
	}
	if c.Principal.Kind == events.TokenNode {
		filter.SentTo = c.Principal.ID
	}
	return c.Store().Invocations(filter, c.counted(c.Page()))
}
