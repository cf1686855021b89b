package httpapi

import (
	"net/http"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/projections"
)

func poolRoutes() []Route {
	readers := Members.OrScope(api.ScopeNodes)
	return []Route{
		Body(Route{
			Pattern: "POST /v1/pools", Name: "save-pool", Access: Operator, Status: http.StatusCreated,
			Summary: "Make a pool, or replace its settings",
		}, func(c *Call, in events.PoolSpec) (api.Pool, error) {
			out, err := c.Do(dispatcher.SavePool(in))
			if err != nil {
				return api.Pool{}, err
			}
			pool, err := c.Store().Pool(out.ID)
			return pool, unread(err)
		}),
		Paged(Route{
			Pattern: "GET /v1/pools", Name: "list-pools", Access: readers, Summary: "List the pools", Query: []Param{atParam},
		}, func(p api.Pool) string { return p.Name }, func(c *Call) (projections.List[api.Pool], error) { return c.Store().Pools() }),
		Data(Route{
			Pattern: "GET /v1/pools/{pool}", Name: "get-pool", Access: readers, Summary: "Read a pool", Query: []Param{atParam},
		}, func(c *Call) (api.Pool, error) { return c.Store().Pool(c.Path("pool")) }),
		Empty(Route{
			Pattern: "DELETE /v1/pools/{pool}", Name: "remove-pool", Access: Operator,
			Summary: "Close a pool, and tear its nodes down as they fall idle",
		}, func(c *Call) error {
			_, err := c.Do(dispatcher.RemovePool(c.Path("pool")))
			return err
		}),
		Body(Route{
			Pattern: "POST /v1/provisioner/heartbeat", Name: "provisioner-heartbeat", Access: Operator, Urgent: true, Query: []Param{WaitParam},
			Summary: "Show that a provisioner is alive, and take jobs",
		}, beat),
		Empty(Route{
			Pattern: "POST /v1/provisioner/jobs/{id}/result", Name: "end-job", Access: Operator, Urgent: true,
			Summary: "Report the end of a provisioning job",
		}, func(c *Call) error {
			result, err := Decode[api.JobResult](c)
			if err == nil {
				_, err = c.Do(dispatcher.EndJob{JobID: c.Path("id"), JobResult: result})
			}
			return err
		}),
	}
}

// beat takes a heartbeat. With no job to give, it waits until there may be one, and the provisioner then asks again.
// It does not ask for it: a connection that is still open is no sign that the provisioner lives.
func beat(c *Call, in api.ProvisionerBeat) (api.Assignment, error) {
	before, _ := c.Workspace.Tail()
	command := &dispatcher.ProvisionerBeat{ProvisionerBeat: in}
	if _, err := c.Do(command); err != nil {
		return api.Assignment{}, err
	}
	if len(command.Assignment.Jobs) > 0 {
		return command.Assignment, nil
	}
	ctx, cancel := c.Within(min(c.Wait(), decide.Ms(command.Assignment.BeatMs)))
	defer cancel()
	news, err := feed.Open(c.Context(), c.Caller, before, feed.Filter{Types: []string{"pool.job.*", string(events.TypePoolSaved)}})
	for found := false; err == nil && !found && ctx.Err() == nil; {
		news.Wait(ctx)
		err = news.Read(c.Context(), func(events.Event) bool { found = true; return false })
	}
	return command.Assignment, err
}

// replyForPool answers a spawn that a pool served without a new invocation.
func (c *Call) replyForPool(out decide.Outcome) error {
	if out.Path == events.PathDeferred {
		agent, err := c.Store().AgentView(out.ID)
		if err != nil {
			return unread(err)
		}
		reply(c, http.StatusAccepted, api.Envelope[api.DeferredAgent]{OK: true, Data: api.DeferredAgent{Agent: agent, AgentID: agent.ID, AgentName: agent.Name, Path: out.Path}})
		return nil
	}
	v, err := c.outcome(out, c.Wait())
	if err != nil {
		return err
	}
	v.Path = out.Path
	reply(c, http.StatusOK, api.Envelope[api.Invocation]{OK: true, Data: v})
	return nil
}
