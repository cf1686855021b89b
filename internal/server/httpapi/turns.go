package httpapi

import (
	"errors"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// getTurns reads an agent's turns from the log. Its row says where they are, so the cost does not grow with the log.
func getTurns(c *Call) (api.Turns, error) {
	agent, err := c.Store().Agent(c.Path("agent"))
	if err != nil {
		return api.Turns{}, err
	}
	out := api.Turns{AgentID: agent.ID, Latest: []api.EndedTurn{}}
	if agent.Activity == nil {
		return out, nil
	}
	out.Count = agent.Activity.Turns
	for _, sequence := range slices.Backward(agent.Activity.LatestTurns) {
		e, err := c.Workspace.Log().Get(c.Context(), sequence)
		if errors.Is(err, fault.CursorTrimmed) {
			break // Those before it have been trimmed too.
		} else if err != nil {
			return api.Turns{}, err
		}
		if ended, ok := e.Data.(*events.AgentTurnEnded); ok {
			out.Latest = append(out.Latest, api.EndedTurn{Number: out.Count - len(out.Latest), Turn: ended.Turn, PromptID: ended.PromptID, EndedAt: e.Time})
		}
	}
	return out, nil
}
