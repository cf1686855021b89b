package projections

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/steering"
)

const (
	// The writer reads every row that an event forgets, so an event is closed at this many rows or bytes of them.
	forgetRows, forgetBytes = 500, 2 << 20
	// maxForgetEvents bounds the memory of one search.
	maxForgetEvents = 400
)

// Forgettable returns events that would forget the rows which last changed before a sequence, ended before a time,
// and are needed by nothing that stays. They must be emitted in order, each only if [State.MayForget] allows it
// and none after one that it refuses. Forgetting them may free more, so ask again until there are none.
func (s *Store) Forgettable(before uint64, endedBefore time.Time) ([]*events.HistoryForgotten, error) {
	return query(s, func(db pebble.Reader) ([]*events.HistoryForgotten, error) {
		f := &sweep{db: db, before: before, endedBefore: endedBefore, needed: map[string]bool{}}
		for _, step := range []func() error{f.keepForTheLiving, f.keepAncestors, f.findJobs, f.findAgents, f.findInvocations, f.findQuestions, f.findKeys} {
			if err := step(); err != nil || f.err != nil {
				return nil, errors.Join(err, f.err)
			}
		}
		return f.found, nil
	})
}

// sweep is one search for rows to forget.
type sweep struct {
	db          pebble.Reader
	before      uint64
	endedBefore time.Time
	// needed has the ids of the rows that must stay, however old they are.
	needed map[string]bool

	found []*events.HistoryForgotten
	// rows and bytes measure the last event in `found`.
	rows, bytes int
	err         error
}

func (f *sweep) isOld(lastChange uint64, ended events.Time) bool {
	return lastChange < f.before && ended.Before(f.endedBefore)
}

func (f *sweep) hasRoom() bool { return len(f.found) < maxForgetEvents && f.err == nil }

// next returns the event that takes the next few rows, which must be forgotten together.
func (f *sweep) next(rows, bytes int) *events.HistoryForgotten {
	if len(f.found) == 0 || f.rows >= forgetRows || f.bytes >= forgetBytes {
		f.found, f.rows, f.bytes = append(f.found, &events.HistoryForgotten{Before: f.before}), 0, 0
	}
	f.rows, f.bytes = f.rows+rows, f.bytes+bytes
	return f.found[len(f.found)-1]
}

// fetch returns a row, or nil. An error ends the sweep.
func fetch[R any](f *sweep, t *table[R], id string) *R {
	if id == "" {
		return nil
	}
	row, err := t.read(f.db, id)
	f.err = cmp.Or(f.err, err)
	return row
}

// keepFamily keeps an agent and its ancestors, since rights and ownership are traced through them.
func (f *sweep) keepFamily(agentID string) {
	for agentID != "" && !f.needed[agentID] {
		f.needed[agentID] = true
		agentID = cmp.Or(fetch(f, agents, agentID), new(Agent)).ParentID
	}
}

func (f *sweep) keepLaunch(agentID, spawnID string) {
	f.keepFamily(agentID)
	if spawnID != "" {
		f.needed[spawnID] = true
	}
}

// keepForTheLiving keeps what the roster, the open invocations, the owed stops and the worktrees refer to.
func (f *sweep) keepForTheLiving() error {
	live := span{prefix: liveIndex}
	return errors.Join(
		agents.scan(f.db, live, func(_ string, a *Agent) bool {
			f.needed[a.ID] = true
			f.keepFamily(a.ParentID)
			return true
		}),
		invocations.scan(f.db, live, func(_ string, v *Invocation) bool {
			f.keepFamily(v.CallerID)
			f.keepLaunch(v.AgentID, cmp.Or(v.Release, new(events.ReleaseTerms)).SpawnID)
			if v.Steer != nil && v.Steer.QuestionID != "" {
				f.needed[v.Steer.QuestionID] = true
			}
			return true
		}),
		stops.scan(f.db, live, func(_ string, stop *Stop) bool {
			f.keepLaunch(stop.AgentID, stop.InvocationID)
			return true
		}),
		worktrees.scan(f.db, live, func(_ string, w *Worktree) bool {
			f.keepFamily(w.MadeBy)
			return true
		}),
	)
}

// keepAncestors keeps the line from each exited agent that stays up to those who may still ask about it.
func (f *sweep) keepAncestors() error {
	return agents.scan(f.db, span{prefix: key("left")}, func(_ string, a *Agent) bool {
		if f.agentStays(a) {
			f.keepFamily(a.ParentID)
		}
		return f.err == nil
	})
}

func (f *sweep) agentStays(a *Agent) bool {
	return a != nil && (f.needed[a.ID] || f.needed[a.SpawnID] || !f.isOld(a.Trail.last(), a.LeftAt) || f.mayStillRun(a))
}

// findJobs goes from the newest job back, because a job needs only older ones, or others of its workflow. A
// workflow and its jobs are forgotten together.
func (f *sweep) findJobs() error {
	judged := map[string]bool{}
	return jobs.scan(f.db, span{backward: true}, func(_ string, j *jobrow.Job) bool {
		if j.WorkflowID == "" {
			f.judgeJobs(nil, []*jobrow.Job{j})
		} else if !judged[j.WorkflowID] {
			judged[j.WorkflowID] = true
			f.judgeWorkflow(fetch(f, workflows, j.WorkflowID))
		}
		return f.err == nil // It goes on when there is no room, as it also finds what must stay.
	})
}

func (f *sweep) judgeWorkflow(w *jobrow.Workflow) {
	if w == nil {
		return
	}
	var members []*jobrow.Job
	for _, id := range w.JobIDs {
		if j := fetch(f, jobs, id); j != nil {
			members = append(members, j)
		}
	}
	f.judgeJobs(w, members)
}

// judgeJobs forgets one job, or a workflow with its jobs, or else keeps all that a retry of them would read.
func (f *sweep) judgeJobs(w *jobrow.Workflow, members []*jobrow.Job) {
	stays := !f.hasRoom() || slices.ContainsFunc(members, f.jobStays) ||
		w != nil && (workflows.isLive(w) || !f.isOld(Trail(w.Trail).last(), w.EndedAt))
	if stays {
		for _, j := range members {
			f.keepFamily(j.CallerID)
			for _, need := range j.Needs {
				f.needed[need.JobID] = true
			}
			for _, a := range j.Attempts {
				f.keepLaunch(a.AgentID, a.InvocationID)
			}
		}
		return
	}
	d := f.next(len(members), 0)
	for _, j := range members {
		d.JobIDs, f.bytes = append(d.JobIDs, j.JobID), f.bytes+jobs.bulk(j)
	}
	if w != nil {
		d.WorkflowIDs = append(d.WorkflowIDs, w.WorkflowID)
	}
}

func (f *sweep) jobStays(j *jobrow.Job) bool {
	return j.Live() || f.needed[j.JobID] || !f.isOld(lastUseOf(j), j.EndedAt) ||
		slices.ContainsFunc(j.Attempts, func(a jobrow.Attempt) bool {
			return f.needed[a.InvocationID] || f.agentStays(fetch(f, agents, a.AgentID))
		})
}

// findAgents forgets each agent together with its spawn, so that neither is ever found without the other.
func (f *sweep) findAgents() error {
	return agents.scan(f.db, span{prefix: key("left"), before: padded(f.before)}, func(id string, a *Agent) bool {
		if f.agentStays(a) {
			return a.LeftAt.Before(f.endedBefore)
		}
		d := f.next(2, a.bulk())
		d.AgentIDs = append(d.AgentIDs, id)
		if spawn := fetch(f, invocations, a.SpawnID); spawn != nil {
			d.InvocationIDs, f.bytes = append(d.InvocationIDs, a.SpawnID), f.bytes+invocations.bulk(spawn)
		}
		return f.hasRoom()
	})
}

// mayStillRun reports whether an agent exited without proof, and its node can yet be asked to look for it.
func (f *sweep) mayStillRun(a *Agent) bool {
	if a.Absent || a.Witness == nil || a.Witness.Folder == "" {
		return false
	}
	n := fetch(f, nodes, a.NodeID)
	return n != nil && !n.Removed
}

func (f *sweep) findInvocations() error {
	return invocations.scan(f.db, span{}, func(id string, v *Invocation) bool {
		if v.Trail[0] >= f.before || !v.CreatedAt.Before(f.endedBefore) || !f.hasRoom() {
			return false // Ids sort by age.
		}
		if v.Open() || f.needed[id] || !f.isOld(v.Trail.last(), v.EndedAt) {
			return true
		}
		if v.Spawn != nil && cmp.Or(fetch(f, agents, v.AgentID), new(Agent)).SpawnID == id {
			return true // It goes with its agent.
		}
		d := f.next(1, invocations.bulk(v))
		d.InvocationIDs = append(d.InvocationIDs, id)
		return true
	})
}

// findQuestions finds the closed questions of agents and jobs that have been forgotten.
func (f *sweep) findQuestions() error {
	return questions.scan(f.db, span{}, func(id string, q *steering.Question) bool {
		if !q.Open && !f.needed[id] && fetch(f, agents, q.AgentID) == nil && fetch(f, jobs, q.JobID) == nil {
			d := f.next(1, 0)
			d.QuestionIDs = append(d.QuestionIDs, id)
		}
		return f.hasRoom()
	})
}

// findKeys finds the idempotency keys that no row carries: those of old messages, and those of reuses and retries
// whose subject has been forgotten.
func (f *sweep) findKeys() error {
	forget := func(k string, stale bool) bool {
		if stale {
			d := f.next(1, 0)
			d.Keys = append(d.Keys, k)
		}
		return f.hasRoom()
	}
	return errors.Join(
		messageKeys.scan(f.db, span{}, func(k string, m *KeyedMessage) bool {
			return forget(k, m.SentMs != 0 && m.SentMs < f.endedBefore.UnixMilli())
		}),
		keyedPaths.scan(f.db, span{}, func(k string, p *events.PoolPathTaken) bool {
			return forget(k, fetch(f, invocations, p.InvocationID) == nil && fetch(f, agents, p.AgentID) == nil)
		}),
		jobRequests.scan(f.db, span{}, func(k string, id *string) bool {
			return forget(k, fetch(f, jobs, *id) == nil && fetch(f, workflows, *id) == nil)
		}),
	)
}
