package dispatcher

import (
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/text/names"
)

// answer is the only request that can settle a question. It names the question by id, so that a late answer cannot
// land on a newer one.
type answer struct{ steer }

func newAnswer(r Invoke) (decide.Command, *fault.Error) {
	in, c := input.Read(r.Input), &answer{}
	input.Take(in, &c.in.QuestionID, "question_id")
	input.Take(in, &c.in.Answer, "answer")
	if c.in.QuestionID = names.Normal(c.in.QuestionID); c.in.QuestionID == "" {
		in.Refuse("question_id is required")
	}
	checkText(in, "answer", c.in.Answer)
	return c, c.finishReading(r, in, api.DefaultAnswerDeadlineMs)
}

func (c *answer) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	q := tx.Question(c.in.QuestionID)
	if q == nil || !c.reaches(tx, q) {
		return decide.Outcome{}, fault.New(fault.QuestionNotFound, "no question has the id %.128q: muster questions lists those that wait", c.in.QuestionID)
	}
	if q.JobID != "" {
		return c.toJob(tx, q)
	}
	return c.toAgent(tx, q)
}

// reaches reports whether the caller reaches the agent that asks a question, or the job that awaits approval.
func (c *answer) reaches(tx *decide.Tx, q *steering.Question) bool {
	if j := tx.JobRows().Job(q.JobID); j != nil {
		return tx.ReachesWork(c.CallerID, j.CallerID, j.Labels)
	}
	return tx.Reaches(c.CallerID, q.AgentID)
}

func (c *answer) toAgent(tx *decide.Tx, q *steering.Question) (decide.Outcome, *fault.Error) {
	if err := steering.Authorise(c.CallerID, q.AgentID, tx.ParentOf); err != nil {
		return decide.Outcome{}, err
	}
	if err := c.fit(q); err != nil {
		return decide.Outcome{}, err
	}
	a := tx.Agent(q.AgentID)
	for _, other := range c.alike(tx, a) {
		if other.Steer.QuestionID == q.ID {
			return decide.Outcome{}, fault.New(fault.QuestionGone, "another answer to %s came first: %s", q.ID, other.InvocationID)
		}
	}
	if err := a.Steerable(tx.Node(a.NodeID)); err != nil {
		return decide.Outcome{}, err
	}
	return c.dispatch(tx, a, events.SteerTerms{QuestionID: q.ID, Dialog: a.Activity.Dialog}), nil
}

// fit checks that the question is open and takes this answer, and gives the answer the question's
// own spelling. Only a question of kind "question" takes free text: typed into a dialog that
// asks for permission, "No, do not" could press the key that means yes.
func (c *answer) fit(q *steering.Question) *fault.Error {
	if !q.Open {
		return fault.New(fault.QuestionGone, "%s is no longer asked, so nothing was done", q.ID)
	}
	takes := []string{api.Allow, api.Deny}
	for _, option := range q.Options {
		if !slices.Contains(takes, option) {
			takes = append(takes, option)
		}
	}
	typed := names.Normal(c.in.Answer)
	i := slices.Index(takes, typed)
	if i < 0 {
		i = slices.IndexFunc(takes, func(option string) bool { return strings.EqualFold(names.Normal(option), typed) })
	}
	if i >= 0 {
		c.in.Answer = takes[i]
	} else if q.Kind != events.KindQuestion {
		return fault.New(fault.InvalidAnswer, "a question of kind %s takes only these answers: %s", q.Kind, strings.Join(takes, ", "))
	}
	return nil
}
