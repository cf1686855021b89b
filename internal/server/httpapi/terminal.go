package httpapi

import (
	"net/http"
	"reflect"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/wire"
)

// terminalPatience is how long a node has to answer a request about a terminal.
const terminalPatience = 10 * time.Second

func terminalRoutes() []Route {
	return []Route{
		Data(Route{
			Pattern: "GET /v1/agents/{agent}/screen", Name: "get-agent-screen", Access: Members,
			Summary: "Read what an agent's terminal shows now",
			Query:   []Param{{Name: "styled", Kind: Flag, Doc: "Add lines, which has each row's runs of cells with their colours."}},
		}, getScreen),
		Empty(Route{
			Pattern: "POST /v1/agents/{agent}/press", Name: "press-keys", Access: Members, Takes: reflect.TypeFor[api.Press](),
			Summary: "Press keys at an agent's terminal, whatever it shows",
		}, pressKeys),
		Raw(Route{
			Pattern: "GET /v1/agents/{agent}/attach", Name: "attach", Access: Members, Status: http.StatusSwitchingProtocols,
			Summary: "Open a WebSocket to an agent's terminal",
			Query: []Param{
				{Name: "read_only", Kind: Flag, Doc: "Only watch: keys are ignored, and the agent keeps its size."},
				{Name: "cols", Kind: Number, Doc: "The width of the viewer's terminal."},
				{Name: "rows", Kind: Number, Doc: "The height of the viewer's terminal."},
			},
		}, attach),
		Empty(Route{
			Pattern: "POST /v1/agent/report", Name: "report-activity", Access: Only(events.TokenAgent), Takes: reflect.TypeFor[api.Report](),
			Summary: "Say what the calling agent is doing",
		}, reportActivity),
	}
}

// terminal returns the way to the agent in the route and its id, if the caller may steer it.
func (c *Call) terminal() (t workspace.Terminal, agentID string, _ error) {
	store := c.Store()
	agent, err := store.Agent(c.Path("agent"))
	if err != nil {
		return t, "", err
	}
	caller, _ := c.member()
	refusal := steering.Authorise(caller, agent.ID, func(id string) string {
		if agent, err := store.Agent(id); err == nil {
			return agent.ParentID
		}
		return ""
	})
	if refusal != nil {
		return t, "", refusal
	}
	t, err = c.Workspace.Terminal(agent)
	return t, agent.ID, err
}

func (c *Call) ask(t workspace.Terminal, request wire.TerminalRequest) (*wire.TerminalReply, error) {
	ctx, cancel := c.Within(terminalPatience)
	defer cancel()
	return t.Call(ctx, request)
}

// recordAttach puts the caller's use of a terminal in the log. No key is passed on before that.
func (c *Call) recordAttach(agentID string, mode events.AttachMode) error {
	command := dispatcher.Attach{AgentID: agentID, Mode: mode}
	command.CallerID, command.CallerName = c.member()
	_, err := c.Do(command)
	return err
}

func getScreen(c *Call) (api.Screen, error) {
	t, agentID, err := c.terminal()
	if err != nil {
		return api.Screen{}, err
	}
	reply, err := c.ask(t, wire.TerminalRequest{Op: wire.OpScreen, Styled: c.Flag("styled")})
	if err != nil {
		return api.Screen{}, err
	} else if reply.Screen == nil {
		return api.Screen{}, fault.New(fault.CannotSteer, "the agent's node answered with no screen")
	}
	reply.Screen.AgentID = agentID
	return *reply.Screen, nil
}

func pressKeys(c *Call) error {
	in, err := Decode[api.Press](c)
	if err != nil {
		return err
	} else if len(in.Keys) == 0 || len(in.Keys) > api.MaxKeys {
		return fault.New(fault.InvalidRequest, "keys has %d items, and takes from 1 to %d", len(in.Keys), api.MaxKeys)
	}
	t, agentID, err := c.terminal()
	if err != nil {
		return err
	}
	if err := c.recordAttach(agentID, events.AttachPress); err != nil {
		return err
	}
	_, err = c.ask(t, wire.TerminalRequest{Op: wire.OpPress, Keys: in.Keys})
	if err != nil && fault.From(err).Code == fault.NodeTimeout {
		// That code would invite a retry, which could press the keys twice.
		return fault.New(fault.OutcomeUnknown, "%s, so the keys may have been pressed: look at the screen", fault.From(err).Message)
	}
	return err
}

// reportActivity gives a report to the agent's shim, which weighs it with its other sources and holds input by it.
func reportActivity(c *Call) error {
	in, err := Decode[api.Report](c)
	if err != nil {
		return err
	}
	agent, err := c.Store().Agent(c.Principal.ID)
	if err != nil {
		return err
	}
	t, err := c.Workspace.Terminal(agent)
	if err == nil {
		_, err = c.ask(t, wire.TerminalRequest{Op: wire.OpReport, Report: &in})
	}
	return err
}
