package dispatcher

import (
	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/wire"
)

// toJob answers a job's request for approval. No node takes part, so the invocation ends in the same commit.
func (c *answer) toJob(tx *decide.Tx, q *steering.Question) (decide.Outcome, *fault.Error) {
	j := tx.JobRows().Job(q.JobID)
	if c.CallerID != "" {
		return decide.Outcome{}, fault.New(fault.Forbidden, "only the workspace key may answer the approval of a job: an agent could otherwise approve its own work")
	}
	if err := c.fit(q); err != nil {
		return decide.Outcome{}, err
	}
	c.shown = wire.JSON(c.in)
	v := c.accept(tx, events.InvocationRequested{DeadlineMs: c.in.DeadlineMs, Steer: &events.SteerTerms{QuestionID: q.ID}})
	tx.Emit(v.Cause, &events.JobApprovalAnswered{AgentJobRef: j.AgentJobRef, QuestionID: q.ID, Allowed: c.in.Answer == api.Allow, InvocationID: v.InvocationID})
	tx.Complete(v, wire.JSON(api.AnswerOutput{QuestionID: q.ID, Answer: c.in.Answer}))
	return decide.Outcome{ID: v.InvocationID}, nil
}
