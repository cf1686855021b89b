package httpapi

import (
	"cmp"
	"strconv"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/screen"
	"github.com/muster/muster/internal/server/why"
)

func whyRoutes() []Route {
	return []Route{
		Data(Route{
			// The scope that an observer needs depends on what the name turns out to be.
			Pattern: "GET /v1/why/{subject}", Name: "get-story", Access: Only(events.TokenWorkspace, events.TokenAgent, events.TokenObserver),
			Summary: "Tell what became of an agent, an invocation, a node, a job or a workflow",
			Query:   []Param{{Name: "kind", Choices: []string{api.StoryAgent, api.StoryInvocation, api.StoryNode, api.StoryJob, api.StoryWorkflow}, Doc: "What the name is of, where several things share it."}, atParam},
		}, func(c *Call) (api.Story, error) {
			teller := why.Teller{Store: c.Store(), Log: c.Workspace.Log(), Reader: c.Principal, Unheard: c.unheard}
			return teller.Tell(c.Context(), c.Path("subject"), c.Query("kind"))
		}),
		Data(Route{
			Pattern: "GET /v1/agents/{agent}/logs", Name: "get-agent-logs", Access: Members.OrScope(api.ScopeLogs),
			Summary: "Read part of an agent's output from its node, also after its exit",
			Query: []Param{
				{Name: "offset", Doc: "The first byte to read, as a rule the \"next\" of the last answer. A negative one counts back from the end."},
				{Name: WaitParam.Name, Kind: Number, Doc: "Milliseconds to hold the answer while there is no new output, at most 60000."},
			},
		}, getAgentLogs),
	}
}

func getAgentLogs(c *Call) (api.LogChunk, error) {
	offset, err := strconv.ParseInt(cmp.Or(c.Query("offset"), "0"), 10, 63)
	if err != nil {
		return api.LogChunk{}, fault.New(fault.InvalidRequest, "?offset= is %.80q, and must be a whole number of bytes", c.Query("offset"))
	}
	agent, err := c.Store().Agent(c.Path("agent"))
	if err != nil {
		return api.LogChunk{}, err
	}
	const transit = 10 * time.Second
	wait := min(c.Wait(), time.Minute)
	ctx, cancel := c.Within(wait + transit)
	defer cancel()
	chunk, err := c.Workspace.ReadLog(ctx, agent, offset, wait)
	if err != nil {
		return api.LogChunk{}, err
	}
	// A screen's last row keeps its newline, so that a reader may join the text of one chunk to the next.
	var text screen.Transcript
	return api.LogChunk{
		AgentID: agent.ID, Offset: chunk.Offset, Next: chunk.Offset + int64(len(chunk.Data)),
		Data: chunk.Data, Text: text.Write(chunk.Data) + text.Flush(), Ended: chunk.Ended,
	}, nil
}
