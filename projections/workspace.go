package projections

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Workspace is the one row about the workspace itself.
type Workspace struct {
	ID        string      `json:"id"`
	Name      string      `json:"name"`
	CreatedAt events.Time `json:"created_at"`
	// Outage is set while most of the fleet is offline.
	Outage *events.OutageStarted `json:"outage,omitempty"`
}

const theWorkspace = "self"

var workspaces = define(table[Workspace]{name: "workspace", live: func(*Workspace) bool { return true }})

// Workspace returns the workspace's own row.
func (s *State) Workspace() *Workspace { return workspaces.getLive(s, theWorkspace) }

func (s *State) foldWorkspace(e events.Event) {
	switch d := e.Data.(type) {
	case *events.WorkspaceCreated:
		s.checkFormat(d.Format)
		workspaces.put(s, theWorkspace, &Workspace{ID: d.WorkspaceID, Name: d.Name, CreatedAt: e.Time})
	case *events.WriterStarted:
		s.checkFormat(d.Format)
	case *events.OutageStarted:
		workspaces.edit(s, theWorkspace, func(w *Workspace) { w.Outage = d })
	case *events.OutageEnded:
		workspaces.edit(s, theWorkspace, func(w *Workspace) { w.Outage = nil })
	case *events.TokenIssued:
		s.issueToken(e, d)
	case *events.TokenRevoked:
		tokens.edit(s, d.TokenID, func(t *Token) {
			t.RevokedAt, t.UpdatedAt = e.Time, e.Time
			s.removeBearers(t)
		})
	}
}

func (s *State) checkFormat(format int) {
	if format > events.Format {
		s.fail(fault.New(fault.NotSupported, "from event %d the log has format %d, and this muster reads up to %d: upgrade it", s.head.Sequence, format, events.Format))
	}
}
