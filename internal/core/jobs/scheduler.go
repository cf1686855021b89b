package jobs

import (
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
)

// Scheduler runs one task for each job, on the reconciler's agenda.
//
// A job that waits stands in one line: for a job that it needs, for its group, or
// for a kind of node. An event wakes only the jobs that it can help, which for a
// group or a node is the head of the line. So waiting costs nothing, however many do.
//
// None of this is in the log. A new Scheduler runs every task once, oldest job
// first, and each finds its line again.
type Scheduler struct {
	tx   *decide.Tx
	rows jobrow.State
	// wakeAt schedules a job's task to run no later than `at`, a reading of tx.Now.
	wakeAt func(jobID string, at time.Duration)

	live  map[string]*standing
	lines lines
	// places counts the jobs that hold a place in each group.
	places map[string]int
}

// standing is what the scheduler remembers of a live job. None of it is in the log.
type standing struct {
	// ended is set for a job that stays live only until its last attempt is cleared.
	ended bool
	line  line
	// hasPlace is true while the job counts against its group's limit: it has an uncleared attempt, or waits only
	// for a node.
	hasPlace bool
	// notBefore is the end of its backoff.
	notBefore time.Duration
}

// NewScheduler takes up the jobs that the state has.
func NewScheduler(tx *decide.Tx, wakeAt func(jobID string, at time.Duration)) *Scheduler {
	s := &Scheduler{tx: tx, rows: tx.JobRows(), wakeAt: wakeAt, live: map[string]*standing{}, lines: newLines(), places: map[string]int{}}
	for j := range s.rows.Live() {
		// The wall clock is all that spans a restart. If it has stepped, the error is at most one pause.
		pause := decide.Ms(j.PauseMs)
		st := &standing{ended: !j.Open(), notBefore: tx.Now + min(max(j.WaitingSince.Add(pause).Sub(tx.Wall), 0), pause)}
		s.live[j.JobID] = st
		if j.Uncleared() != nil {
			s.takePlace(j, st)
		}
		s.wake(j.JobID)
	}
	return s
}

func (s *Scheduler) wake(jobID string) {
	if jobID != "" {
		s.wakeAt(jobID, s.tx.Now)
	}
}

// React wakes the jobs that an event concerns. It emits nothing.
func (s *Scheduler) React(e events.Event) {
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		s.open(d.JobID)
	case *events.JobRetried:
		s.open(d.JobID)
	case *events.JobApprovalAnswered:
		s.wake(d.JobID)
	case *events.JobCancelRequested:
		s.wake(d.JobID)
	case *events.JobAttemptEnded:
		s.live[d.JobID].notBefore = s.tx.Now + decide.Ms(d.BackoffMs)
	case *events.JobAttemptCleared:
		s.wake(d.JobID)
	case *events.JobEnded:
		s.live[d.JobID].ended = true
		for dependant := range s.lines.all(line{events.WaitNeeds, d.JobID}) {
			s.wake(dependant)
		}
		s.wake(d.JobID)
	default:
		if len(s.live) > 0 {
			s.reactToFleet(e)
		}
	}
}

func (s *Scheduler) open(jobID string) {
	if s.live[jobID] == nil {
		s.live[jobID] = new(standing)
	}
	st := s.live[jobID]
	st.ended, st.notBefore = false, 0
	s.wake(jobID)
}

func (s *Scheduler) reactToFleet(e events.Event) {
	refs := e.Refs()
	switch e.Data.(type) {
	case *events.AgentExited, *events.IdentityRemoved:
		for owned := range s.rows.OwnedBy(refs.AgentID) {
			s.wake(owned)
		}
		s.wake(s.lines.head(nameLine(refs.AgentName)))
	case *events.InvocationFailed:
		s.wake(s.lines.head(nameLine(refs.AgentName)))
	case *events.AgentStopCompleted:
		// The stop of a stray names only its agent.
		if a := s.tx.Agent(refs.AgentID); a != nil {
			refs.InvocationID = a.SpawnID
		}
	case *events.InvocationCompleted, *events.AgentTurnEnded:
	default:
		return
	}
	s.wake(s.rows.Attempting(refs.InvocationID))
}

// OfferNodes wakes the oldest job of each kind that waits for a node, so that it tries again.
func (s *Scheduler) OfferNodes() {
	for _, head := range s.lines.heads(events.WaitNode) {
		s.wake(head)
	}
}

// Run is a job's task. It does all that is due, and leaves the job in the line that it waits in, if any.
func (s *Scheduler) Run(jobID string) {
	st := s.live[jobID]
	if st == nil {
		return
	}
	waitsIn := s.advance(jobID, st)
	j := s.rows.Job(jobID)
	if j.Uncleared() == nil && waitsIn.reason != events.WaitNode {
		s.leavePlace(j, st)
	}
	if left := st.line; left != waitsIn {
		s.lines.move(jobID, left, waitsIn)
		st.line = waitsIn
		if left.reason != events.WaitNeeds {
			s.wake(s.lines.head(left))
		}
	}
	if !j.Live() {
		delete(s.live, jobID)
	}
}

func (s *Scheduler) takePlace(j *jobrow.Job, st *standing) {
	if j.Group != "" {
		st.hasPlace = true
		s.places[j.Group]++
	}
}

func (s *Scheduler) leavePlace(j *jobrow.Job, st *standing) {
	if !st.hasPlace {
		return
	}
	st.hasPlace = false
	if s.places[j.Group]--; s.places[j.Group] == 0 {
		delete(s.places, j.Group)
	}
	s.wake(s.lines.head(line{events.WaitGroup, j.Group}))
}
