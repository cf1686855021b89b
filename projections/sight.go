package projections

import (
	"cmp"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/steering"
)

// For returns the Store as the holder of a token may read it. The rows that the token does not reach are
// missing from it, so every query, count and sum leaves them out with no rule of its own. A nil reader sees all.
func (s *Store) For(reader *Principal) *Store {
	if reader == nil || reader.Rights != events.RightsOwn && len(reader.Limits.Labels) == 0 {
		return s
	}
	return &Store{models: s.models, reader: reader, past: s.past}
}

// sight judges rows for a narrowed Store, during one query. A nil sight hides nothing.
type sight struct {
	// db is not narrowed, since a family is traced through rows that the reader may not see.
	db     rows
	reader *Principal
	// agents and first remember what has been read.
	agents map[string]*Agent
	first  uint64
	err    error
}

// narrowed is a snapshot whose rows are read through a sight.
type narrowed struct {
	pebble.Reader
	sight *sight
}

func (s *Store) sightOver(db rows) *sight {
	if s.reader == nil {
		return nil
	}
	return &sight{db: db, reader: s.reader, agents: map[string]*Agent{}}
}

func (s *Store) narrow(db pebble.Reader) pebble.Reader {
	if s.reader == nil {
		return db
	}
	return narrowed{db, s.sightOver(db)}
}

func sightOf(db rows) *sight {
	switch db := db.(type) {
	case narrowed:
		return db.sight
	case latest:
		return db.sight
	}
	return nil
}

// shown returns a row as the reader of db may see it, or nil if that is not at all.
func shown[R any](db rows, row *R) (*R, error) {
	v := sightOf(db)
	if v == nil || row == nil {
		return row, nil
	}
	if v.byLabels() {
		if !v.hasLabels(row) || v.err != nil {
			return nil, v.err
		} else if w, is := any(row).(*Worktree); is {
			row = any(v.withoutStrangers(*w)).(*R)
		}
		return row, nil
	}
	visible := true // Nodes are shared by all, and other tables are behind routes that refuse a narrow token.
	switch r := any(row).(type) {
	case *Agent:
		visible = v.inFamily(r.ID)
	case *Invocation:
		visible = v.inFamily(r.CallerID) || v.inFamily(r.AgentID)
	case *jobrow.Job:
		visible = v.inFamily(r.CallerID)
	case *jobrow.Workflow:
		visible = v.inFamily(r.CallerID)
	case *steering.Question:
		visible = v.inFamily(r.AgentID)
	case *Action:
		visible = v.inFamily(r.HandlerAgentID) || r.HandlerAgentID != "" && r.HandlerAgentID == v.agent(v.reader.ID).ParentID
	case *Worktree:
		visible = v.inFamily(r.MadeBy) || r.Houses(v.agent(v.reader.ID))
		row = any(v.withoutStrangers(*r)).(*R)
	}
	if !visible || v.err != nil {
		return nil, v.err
	}
	return row, nil
}

// agent returns an entry's row, or an empty one.
func (v *sight) agent(id string) *Agent {
	if v.agents[id] == nil {
		a, err := agents.read(v.db, id)
		v.agents[id], v.err = cmp.Or(a, new(Agent)), errors.Join(v.err, err)
	}
	return v.agents[id]
}

// inFamily reports whether an entry is the reader or one of its descendants. For a reader that goes by
// labels, its family is every entry that has them.
func (v *sight) inFamily(agentID string) bool {
	if v.byLabels() {
		return v.hasLabels(v.agent(agentID))
	}
	return agentID == v.reader.ID || steering.Descends(agentID, v.reader.ID, func(id string) string { return v.agent(id).ParentID })
}

func (v *sight) withoutStrangers(w Worktree) *Worktree {
	w.Users = slices.DeleteFunc(slices.Clone(w.Users), func(user events.AgentRef) bool {
		spawn, err := invocations.read(v.db, user.InvocationID)
		v.err = errors.Join(v.err, err)
		if spawn != nil && v.byLabels() {
			return !v.hasLabels(spawn)
		}
		return spawn == nil || !v.inFamily(spawn.CallerID) && spawn.AgentID != v.reader.ID
	})
	return &w
}

// predatesReader reports whether all that happened to a row came before the reader was asked for. Nothing as old
// can be its family's, so a scan from the newest row back ends there, however long the history is.
func predatesReader[R any](db rows, row *R) bool {
	v := sightOf(db)
	if v == nil || v.byLabels() {
		return false
	}
	var trail []uint64
	switch r := any(row).(type) {
	case *Agent:
		trail = r.Trail
	case *Invocation:
		trail = r.Trail
	case *jobrow.Job:
		trail = r.Trail
	case *jobrow.Workflow:
		trail = r.Trail
	}
	return len(trail) > 0 && trail[len(trail)-1] < v.firstSequence()
}

// firstSequence is that of the reader's spawn, or else of its joining the roster. It is 0 if that is not known.
func (v *sight) firstSequence() uint64 {
	if self := v.agent(v.reader.ID); v.first == 0 && len(self.Trail) > 0 {
		v.first = self.Trail[0]
		if spawn, _ := invocations.read(v.db, self.SpawnID); spawn != nil { // The scan meets any error itself.
			v.first = min(v.first, spawn.Trail[0])
		}
	}
	return v.first
}

// ownName returns the name under which a key or a group that the reader of db gives is stored.
func ownName(db rows, name string) string {
	if v := sightOf(db); v != nil && !v.byLabels() {
		return jobrow.OwnName(v.reader.ID, name)
	}
	return name
}

// Shows reports whether the reader of a Store that came from [Store.For] may see an event, which must be
// committed. A narrow reader sees no type that is not listed here, so a new one starts hidden.
func (s *Store) Shows(e events.Event) (bool, error) {
	if s.reader == nil {
		return true, nil
	}
	return lookup(s, func(db rows) (bool, error) {
		is := func(patterns ...string) bool { return slices.ContainsFunc(patterns, e.Type().Matches) }
		switch d := e.Data.(type) {
		case *events.NodeOnline, *events.NodeOffline:
			return true, nil
		case *events.DMSent:
			v := sightOf(db)
			visible := v.inFamily(d.SenderID) || v.inFamily(d.AgentID)
			return visible, v.err
		case *events.WorkflowSubmitted:
			return workflows.has(db, d.WorkflowID)
		case *events.WorkflowEnded:
			return workflows.has(db, d.WorkflowID)
		case *events.WorkflowRetried:
			return workflows.has(db, d.WorkflowID)
		case interface{ Job() events.AgentJobRef }:
			return jobs.has(db, d.Job().JobID)
		}
		switch refs := e.Refs(); {
		case !is("agent.*", "identity.*", "mailbox.*", "invocation.*", string(events.TypePoolPathTaken)):
			return false, nil
		case is("invocation.*") || refs.AgentID == "":
			return invocations.has(db, refs.InvocationID)
		default:
			return agents.has(db, refs.AgentID)
		}
	})
}

func (t *table[R]) has(db rows, id string) (bool, error) {
	row, err := t.read(db, id)
	return row != nil, err
}
