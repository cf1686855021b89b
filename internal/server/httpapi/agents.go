package httpapi

import (
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

func agentRoutes() []Route {
	readers := Members.OrScope(api.ScopeAgents)
	return []Route{
		Body(Route{
			Pattern: "POST /v1/agents", Name: "create-identity", Access: Operator, Status: http.StatusCreated,
			Summary: "Add a roster entry that has no process, and get its token",
		}, createIdentity),
		List(Route{
			Pattern: "GET /v1/agents", Name: "list-agents", Access: readers,
			Summary: "List the roster, or a page of the agents that have exited",
			Query:   agentFilters,
		}, listAgents),
		Data(Route{
			Pattern: "GET /v1/agents/{agent}", Name: "get-agent", Access: readers,
			Summary: "Read an agent, or wait for its exit or its activity",
			Query:   []Param{{Name: "include_exited", Kind: Flag, Doc: "Let a free name find the last agent that had it."}, untilParam, WaitParam, atParam},
		}, getAgent),
		Data(Route{
			Pattern: "GET /v1/agents/{agent}/turns", Name: "get-agent-turns", Access: readers, Query: []Param{atParam},
			Summary: "Read an agent's latest turns, with their results",
		}, getTurns),
		Data(Route{
			Pattern: "GET /v1/agent", Name: "get-own-agent", Access: Only(events.TokenAgent),
			Summary: "Read the caller's own roster entry",
		}, func(c *Call) (api.Agent, error) { return c.Store().AgentView(c.Principal.ID) }),
		Empty(Route{
			Pattern: "DELETE /v1/agents/{agent}", Name: "remove-agent", Access: Operator, Idempotent: true, Urgent: true, Query: []Param{WaitParam},
			Summary: "Release an agent or remove an identity, and wait for the proof",
		}, removeAgent),
	}
}

func createIdentity(c *Call, in api.NewIdentity) (api.Agent, error) {
	out, err := c.Do(dispatcher.RegisterIdentity(in))
	if err != nil {
		return api.Agent{}, err
	}
	agent, err := c.Store().AgentView(out.ID)
	agent.Token = out.Token
	return agent, unread(err)
}

func getAgent(c *Call) (api.Agent, error) {
	wanted := c.Path("agent")
	agent, err := c.Store().AgentView(wanted)
	switch {
	case err != nil:
		return agent, err
	case agent.Status == api.AgentExited && wanted != agent.ID && !c.Flag("include_exited"):
		return agent, fault.New(fault.AgentNotFound, "no agent is called %q now: the last, %s, has exited", agent.Name, agent.ID)
	case len(c.Words(untilParam.Name)) > 0:
		return awaitActivity(c, agent)
	case agent.Status == api.AgentExited || c.Wait() == 0:
		return c.withResources(agent), nil
	}
	ctx, cancel := c.Within(c.Wait())
	defer cancel()
	if err := c.Workspace.AwaitExit(ctx, agent.ID); err != nil {
		return agent, err
	}
	return c.Store().AgentView(agent.ID)
}

// removeAgent succeeds only with proof, since its reply has no body in which to qualify a success.
func removeAgent(c *Call) error {
	input := wire.JSON(api.ReleaseInput{Name: c.Path("agent"), DeleteAgent: true})
	v, err := c.Invoke(events.ActionRelease, input, cmp.Or(c.Wait(), api.MaxWaitMs*time.Millisecond))
	if err != nil {
		return err
	}
	var proof api.ReleaseOutput
	var unproved *fault.Error
	switch {
	case v.Status == api.Failed:
		return v.Failure
	case v.Status != api.Completed:
		unproved = fault.New(fault.OutcomeUnknown, "the release of %s was accepted, and still waits for %s", v.AgentName, v.WaitingFor)
	case json.Unmarshal(v.Output, &proof) != nil || !proof.Confirmed:
		unproved = fault.New(fault.NodeCannotConfirm, "%s has left the roster, and its node has not proved that the process is gone", v.AgentName)
	default:
		return nil
	}
	unproved.InvocationID = v.ID
	return unproved
}
