package projections

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/steering"
)

// Forgetting has three steps. [Store.Forgettable] searches the history, away from the writer.
// [State.MayForget] lets the writer check that nothing has since come to need what was found.
// The event that it then emits names every row, so that its fold has nothing to decide.

// MayForget reports whether all that [Store.Forgettable] found for one event is still unneeded.
//
// Only three things make an old row matter again, and each leaves a mark: a stop of an agent
// or of a spawn, a retry, and a new job that needs an old one.
func (s *State) MayForget(d *events.HistoryForgotten) bool {
	return all(s, agents, d.AgentIDs, func(a *Agent) bool { return a.Trail.last() < d.Before }) &&
		all(s, invocations, d.InvocationIDs, func(v *Invocation) bool { return v.Spawn == nil || s.Stop(StopKey(v.Launch())) == nil }) &&
		all(s, jobs, d.JobIDs, func(j *jobrow.Job) bool { return lastUseOf(j) < d.Before }) &&
		all(s, questions, d.QuestionIDs, func(*steering.Question) bool { return true }) &&
		all(s, workflows, d.WorkflowIDs, func(w *jobrow.Workflow) bool { return Trail(w.Trail).last() < d.Before })
}

// all reports whether each of these rows exists, has ended and passes a test.
func all[R any](s *State, t *table[R], ids []string, test func(*R) bool) bool {
	return !slices.ContainsFunc(ids, func(id string) bool {
		row := t.get(s, id)
		return row == nil || t.isLive(row) || !test(row)
	})
}

func (t Trail) last() uint64 { return t[len(t)-1] }

func lastUseOf(j *jobrow.Job) uint64 { return max(Trail(j.Trail).last(), j.NeededAt) }

func (s *State) foldForgetting(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		for _, need := range d.Needs {
			if j := jobs.get(s, need.JobID); j != nil && !j.Live() {
				jobs.edit(s, j.JobID, func(j *jobrow.Job) { j.NeededAt = e.Sequence })
			}
		}
	case *events.HistoryForgotten:
		s.forgetAgents(d.AgentIDs)
		s.forgetInvocations(d.InvocationIDs)
		s.forgetJobs(d.JobIDs, d.WorkflowIDs)
		s.forgetPast(d.Before)
		for _, id := range d.QuestionIDs {
			questions.take(s, id)
		}
		for _, k := range d.Keys {
			messageKeys.take(s, k)
			keyedPaths.take(s, k)
			jobRequests.take(s, k)
		}
	}
}

func (s *State) forgetAgents(ids []string) {
	for _, id := range ids {
		a := agents.take(s, id)
		if a == nil {
			continue
		}
		if use := s.LastUse(a.Name); use != nil && use.AgentID == id {
			lastUses.remove(s, a.Name)
		}
		if a.Activity != nil {
			lastTurns.take(s, id)
		}
	}
}

func (s *State) forgetInvocations(ids []string) {
	for _, id := range ids {
		v := invocations.take(s, id)
		if v == nil {
			continue
		}
		s.freeKey(idempotencyKeys, v.IdempotencyKey, id)
		if v.Spawn != nil && v.AgentID == "" { // a cancelled spawn may be its name's last use
			if use := s.LastUse(v.AgentName); use != nil && use.InvocationID == id {
				lastUses.remove(s, v.AgentName)
			}
		}
	}
}

func (s *State) forgetJobs(jobIDs, workflowIDs []string) {
	for _, id := range jobIDs {
		if j := jobs.take(s, id); j != nil {
			s.freeKey(jobKeys, j.Key, id)
			s.freeKey(jobRequests, j.IdempotencyKey, id)
			counts := s.JobRows().Counts()
			*jobrow.Count(&counts, j.Status)--
			jobCounts.put(s, theWorkspace, &counts)
		}
	}
	for _, id := range workflowIDs {
		if w := workflows.take(s, id); w != nil {
			s.freeKey(workflowKeys, w.Key, id)
			s.freeKey(jobRequests, w.IdempotencyKey, id)
		}
	}
}

// freeKey removes a key if it stands for this id.
func (s *State) freeKey(keys *table[string], k, id string) {
	if *cmp.Or(keys.get(s, k), new(string)) == id {
		keys.remove(s, k)
	}
}

// take removes a row that may be on disk only, together with its stored keys. It returns the row, or nil.
func (t *table[R]) take(s *State, id string) *R {
	row := t.get(s, id)
	if row != nil {
		t.replace(s, id, row, nil)
	}
	return row
}

// Reclaim rewrites the files that held the larger rows which these events forgot. Pebble would
// do that in time, but in a quiet workspace not for years.
func (s *Store) Reclaim(ctx context.Context, forgotten []*events.HistoryForgotten) error {
	var agent, invocation, job string // Ids sort by age, so only the start of each table is rewritten.
	for _, d := range forgotten {
		agent = slices.Max(slices.Concat(d.AgentIDs, []string{agent}))
		invocation = slices.Max(slices.Concat(d.InvocationIDs, []string{invocation}))
		job = slices.Max(slices.Concat(d.JobIDs, []string{job}))
	}
	_, err := query(s, func(db pebble.Reader) (none struct{}, _ error) {
		kept, err := keyframeRanges.read(db, theWorkspace)
		if kept == nil {
			return none, err
		}
		return none, errors.Join(
			keyframeParts.compactTo(ctx, s.db, padded(kept.Oldest)), supersededRows.compactTo(ctx, s.db, padded(kept.OldestSuperseded)),
			agents.compactTo(ctx, s.db, agent), lastTurns.compactTo(ctx, s.db, agent),
			invocations.compactTo(ctx, s.db, invocation), jobs.compactTo(ctx, s.db, job),
		)
	})
	return err
}

func (t *table[R]) compactTo(ctx context.Context, db *pebble.DB, lastID string) error {
	if lastID == "" {
		return nil
	}
	return db.Compact(ctx, t.rowKey(""), t.rowKey(key(lastID)), false)
}
