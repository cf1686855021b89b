package workspace

import (
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// measurement is what a node last said that its agents use. It lasts as long as the link.
type measurement struct {
	at     events.Time
	agents map[string]api.Resources
}

// measured keeps the figures that a frame brings, and reports whether it is such
// a frame. Nothing is decided on them, so they go past the Machine.
func (l *Link) measured(f wire.Frame) bool {
	beat, ok := f.(*wire.Heartbeat)
	if !ok || beat.Resources == nil || beat.ID != "" {
		return false
	}
	l.measurement.Store(&measurement{events.At(time.Now()), beat.Resources})
	return true
}

// WithResources adds to an agent what its node last said that it uses, if it runs and that is known.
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
