package projections

import (
	"encoding/json"
	"errors"
	"maps"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// agentViewer joins agents with their nodes, reading each node once.
type agentViewer struct {
	db        rows
	workspace string
	nodes     map[string]*Node
	err       error
}

func newAgentViewer(db rows) *agentViewer {
	w, err := workspaces.read(db, theWorkspace)
	v := &agentViewer{db: db, nodes: map[string]*Node{}, err: err}
	if w != nil {
		v.workspace = w.ID
	}
	return v
}

func (v *agentViewer) view(a *Agent) api.Agent {
	out := api.Agent{
		ID: a.ID, WorkspaceID: v.workspace, Name: a.Name, Handle: "@" + a.Name, Type: a.Kind, Persona: orNull(a.Persona),
		Metadata: map[string]json.RawMessage{}, NodeID: a.NodeID, InvocationID: a.SpawnID, Harness: a.Harness,
		SessionRef: a.SessionRef, PID: a.PID, LogPath: a.LogPath, Worktree: a.Worktree, ParentID: a.ParentID, Owned: a.Owned, Labels: a.Labels,
		CreatedAt: a.CreatedAt, LastSeen: a.UpdatedAt, ExitedAt: a.LeftAt, Exit: a.Exit,
		Rights: a.Rights, Channels: append([]api.Membership{}, a.Channels...),
	}
	maps.Copy(out.Metadata, a.Metadata)
	node := v.node(a.NodeID)
	if node != nil {
		out.NodeName = node.Name
		out.Metadata["fleet"] = wire.JSON(struct {
			events.Fleet
			RegisteredAt events.Time `json:"registered_at"`
		}{events.Fleet{NodeID: a.NodeID, InvocationID: a.SpawnID}, a.CreatedAt})
	}
	if out.Activity = activityView(a, node); out.Activity != nil && a.Activity != nil {
		out.OpenPrompts = a.Activity.Prompts
	}
	out.Status, out.ProvedGone, out.StopOwed = a.status(node), a.Absent, v.owesStop(a)
	return out
}

// status takes the agent's node, if it has one.
func (a *Agent) status(node *Node) api.AgentStatus {
	switch {
	case !a.OnRoster():
		return api.AgentExited
	case a.Deferred != nil:
		return api.AgentDeferred
	case node != nil && !node.Online:
		return api.AgentUnreachable
	case a.Stopping:
		return api.AgentStopping
	case node != nil && a.Started == 0:
		return api.AgentStarting
	}
	return api.AgentActive
}

func (v *agentViewer) owesStop(a *Agent) bool {
	if a.Exit == nil || a.Absent || v.err != nil {
		return false
	}
	var stop *Stop
	stop, v.err = stops.read(v.db, StopKey(a.Ref()))
	return stop != nil
}

func (v *agentViewer) node(id string) *Node {
	if id != "" && v.nodes[id] == nil && v.err == nil {
		v.nodes[id], v.err = nodes.read(v.db, id)
	}
	return v.nodes[id]
}

func orNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// maxExamined bounds the work of one page of a filtered list. The page may then be short.
const maxExamined = 10_000

// goesOn reports whether the page has room, and if not, notes where the next one starts.
func (l *List[T]) goesOn(page Page, examined int, at string) bool {
	if len(l.Items) >= page.Limit || examined >= maxExamined || l.overweight() {
		l.Next = at
	}
	return l.Next == ""
}

// Agent returns the entry with this id, or the latest that had this name. It may
// have left the roster. It fails with fault.AgentNotFound.
func (s *Store) Agent(nameOrID string) (*Agent, error) {
	return lookup(s, func(db rows) (*Agent, error) { return findAgent(db, nameOrID) })
}

// AgentView is Agent as the API shows it.
func (s *Store) AgentView(nameOrID string) (api.Agent, error) {
	return lookup(s, func(db rows) (api.Agent, error) {
		a, err := findAgent(db, nameOrID)
		if err != nil {
			return api.Agent{}, err
		}
		v := newAgentViewer(db)
		view := v.view(a)
		if a.Activity != nil && a.Activity.Turns > 0 {
			view.LastTurn, err = lastTurns.read(db, a.ID)
		}
		return view, errors.Join(err, v.err)
	})
}

func findAgent(db rows, nameOrID string) (*Agent, error) {
	id := nameOrID
	if use, err := lastUses.read(db, nameOrID); err != nil {
		return nil, err
	} else if use != nil {
		id = use.AgentID
	}
	a, err := agents.read(db, id)
	if err == nil && a == nil {
		return nil, NoSuchAgent(nameOrID)
	}
	return a, err
}

// NoSuchAgent is the refusal of a name or id that no agent has.
func NoSuchAgent(nameOrID string) *fault.Error {
	return fault.New(fault.AgentNotFound, "no agent is called %.128q", nameOrID)
}
