package workspace

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// measurement is a node's latest report of the resources that its agents use. It is kept only as long as the link.
type measurement struct {
	at     events.Time
	agents map[string]api.Resources
}

// measured stores the figures of a heartbeat that reports resource use, and reports whether the frame was one. No
// decision depends on them, so such a frame bypasses the Machine.
func (l *Link) measured(f wire.Frame) bool {
	beat, ok := f.(*wire.Heartbeat)
	if !ok || beat.Resources == nil || beat.ID != "" {
		return false
	}
	l.measurement.Store(&measurement{events.At(time.Now()), beat.Resources})
	return true
}

// WithResources returns the agent with its node's latest report of its resource use, if it runs and there is one.
func (w *Workspace) WithResources(agent api.Agent) api.Agent {
	link, linked := w.links.Load(agent.NodeID)
	if !linked || agent.Status == api.AgentExited {
		return agent
	}
	if m := link.(*Link).measurement.Load(); m != nil {
		if used, known := m.agents[agent.ID]; known {
			used.MeasuredAt = m.at
			agent.Resources = &used
		}
	}
	return agent
}
