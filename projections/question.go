package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/core/steering"
)

// questions are kept by id, and ids sort in the order that they were made.
var questions = define(table[steering.Question]{
	name: "question",
	live: func(q *steering.Question) bool { return q.Open },
})

// Question returns the question with this id, open or not, or nil.
func (s *State) Question(id string) *steering.Question { return questions.get(s, id) }

func (s *State) openQuestion(q api.OpenQuestion) {
	questions.put(s, q.ID, &steering.Question{OpenQuestion: q, Open: true})
}

func (s *State) closeQuestion(id string) {
	questions.edit(s, id, func(q *steering.Question) { q.Open, q.Text, q.Options = false, "", nil })
}

// Questions lists the open questions that a caller may answer, oldest first. The caller "" is the workspace key.
func (s *Store) Questions(callerID string) (List[api.OpenQuestion], error) {
	return list(s, func(db pebble.Reader, out *List[api.OpenQuestion]) error {
		v := newAgentViewer(db)
		err := questions.scan(db, span{prefix: liveIndex}, func(_ string, q *steering.Question) bool {
			if steering.Authorise(callerID, q.AgentID, v.parentOf) != nil {
				return true
			}
			view := q.OpenQuestion
			if a := v.agent(q.AgentID); a != nil {
				n := v.node(a.NodeID)
				view.Unreachable = n == nil || !n.observes()
			}
			out.Items = append(out.Items, view)
			return v.err == nil
		})
		return errors.Join(err, v.err)
	})
}

func (v *agentViewer) agent(id string) (a *Agent) {
	if id != "" && v.err == nil {
		a, v.err = agents.read(v.db, id)
	}
	return a
}

func (v *agentViewer) parentOf(id string) string {
	if a := v.agent(id); a != nil {
		return a.ParentID
	}
	return ""
}
