package sim

import (
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

// jobLedger is what the log says of jobs, held against the processes of their attempts.
type jobLedger struct {
	w *world
	// ids are in the order of submission.
	ids  []string
	jobs map[string]*job
	// questions has the job that asks each open question.
	questions map[string]*job
	// processes are all that attempts have had.
	processes []*process
	// waived has the spawns whose processes a job did not wait for, and barred those that the log says have none.
	waived, barred map[string]bool
}

type job struct {
	*events.JobSubmitted
	open, cancelled bool
	// hasEnded and wasAllowed stay set through a retry, since a process may start after that for an attempt from before it.
	hasEnded, wasAllowed bool
	waits                events.WaitReason
	// attempt is the one that may have a process. unproved says that the log has no proof yet that its agent is gone.
	attempt  *events.AttemptRef
	unproved bool
}

func newJobLedger(w *world) *jobLedger {
	l := &jobLedger{w: w, jobs: map[string]*job{}, questions: map[string]*job{}, waived: map[string]bool{}, barred: map[string]bool{}}
	w.onEvent, w.onStart = append(w.onEvent, l.event), append(w.onStart, l.started)
	return l
}

// jobOf returns the job whose attempt a spawn is, or nil.
func (l *jobLedger) jobOf(spawnID string) *job {
	if !l.w.ledger.isAttempt(spawnID) {
		return nil
	}
	return l.jobs[l.w.ledger.invocations[spawnID].Spawn.JobID]
}

func (l *ledger) isAttempt(spawnID string) bool {
	v := l.invocations[spawnID]
	return v != nil && v.Spawn != nil && v.Spawn.JobID != ""
}

func (l *jobLedger) event(e entry) {
	switch d := e.Data.(type) {
	case *events.JobSubmitted:
		l.jobs[d.JobID], l.ids = &job{JobSubmitted: d, open: true}, append(l.ids, d.JobID)
	case *events.JobWaiting:
		l.jobs[d.JobID].waits = d.Reason
		l.w.reach("job waits for " + string(d.Reason))
	case *events.JobApprovalRequested:
		l.questions[d.QuestionID] = l.jobs[d.JobID]
	case *events.JobApprovalAnswered:
		j := l.jobs[d.JobID]
		j.wasAllowed = j.wasAllowed || d.Allowed
		if j.waits == events.WaitApproval { // A job that it needs may have been retried since it asked.
			j.waits = ""
		}
		delete(l.questions, d.QuestionID)
	case *events.JobCancelRequested:
		if l.jobs[d.JobID].cancelled = true; d.OwnerExited {
			l.w.reach("job: its owner exited")
		}
	case *events.JobAttemptStarted:
		j := l.jobs[d.JobID]
		if j.attempt, j.waits = &d.AttemptRef, ""; d.Attempt > 1 {
			l.w.reach("job: another attempt")
		}
	case *events.JobAttemptEnded:
		j := l.jobs[d.JobID]
		if j.attempt = &d.AttemptRef; d.Confirmed {
			l.clear(j, true)
		}
	case *events.JobAttemptCleared:
		l.clear(l.jobs[d.JobID], d.Confirmed)
		l.w.reach(fmt.Sprint("job: an attempt is cleared late, with proof: ", d.Confirmed))
	case *events.JobEnded:
		l.ended(l.jobs[d.JobID], d)
	case *events.JobRetried:
		j := l.jobs[d.JobID]
		j.open, j.cancelled, j.waits = true, false, ""
		l.w.reach("job: retried")
	case *events.AgentStopRequested:
		if j := l.jobOf(d.InvocationID); j != nil && d.Reason == events.StopOwnerExited && (!j.Owned || l.w.ledger.agents[j.CallerID].exit == nil) {
			l.w.failf("%s is stopped for an owner that its job does not have, or that lives", d.AgentName)
		}
	case *events.AgentExited:
		if j := l.jobOf(d.InvocationID); j != nil {
			j.unproved = !d.Confirmed
		}
	case *events.AgentStopCompleted:
		if a := l.w.ledger.agents[d.AgentID]; a != nil && d.Confirmed && a.NodeID == d.NodeID {
			if j := l.jobOf(a.InvocationID); j != nil && j.attempt != nil && j.attempt.AgentID == a.AgentID {
				j.unproved = false
			}
		}
	}
}

// present returns the processes that exist and that a proof could have known of.
func (l *jobLedger) present() []*process {
	return slices.DeleteFunc(slices.Clone(l.processes), func(p *process) bool { return p.gone() || p.late })
}

func (l *jobLedger) clear(j *job, proved bool) {
	spawnID := j.attempt.InvocationID
	j.attempt, j.unproved, l.waived[spawnID], l.barred[spawnID] = nil, false, !proved, proved
	for _, p := range l.present() {
		if proved && p.InvocationID == spawnID {
			l.w.failf("%s is running on %s, and job %s has it proved gone", p, p.host.name, j.JobID)
		}
	}
}

// ended: a job ends once, and one that claims proof, as a cancel without force must, has no process.
func (l *jobLedger) ended(j *job, d *events.JobEnded) {
	if !j.open {
		l.w.failf("job %s ended twice", j.JobID)
	}
	j.open, j.hasEnded = false, true
	for id, asker := range l.questions {
		if asker == j {
			delete(l.questions, id)
		}
	}
	l.w.reach("job " + string(d.Status))
	for _, p := range l.present() {
		if l.jobOf(p.InvocationID) == j && (d.Confirmed || d.Status == events.StatusCancelled && !l.waived[p.InvocationID]) {
			l.w.failf("%s is running on %s, and its job ended as %s", p, p.host.name, show(d))
		}
	}
}

// started: a process of a job starts only in its turn, and beside no other that should have kept it out.
func (l *jobLedger) started(p *process) {
	j := l.jobOf(p.InvocationID)
	if j == nil {
		return
	}
	others := l.present()
	if l.processes = append(l.processes, p); p.late || l.waived[p.InvocationID] {
		return
	}
	switch {
	case l.barred[p.InvocationID]:
		l.w.failf("%s started after job %s had it proved gone", p, j.JobID)
	case j.Approval && !j.wasAllowed:
		l.w.failf("%s started, and nobody has allowed job %s", p, j.JobID)
	case slices.ContainsFunc(j.Needs, func(need events.JobNeed) bool { return !l.jobs[need.JobID].hasEnded }):
		l.w.failf("%s started before the needs of job %s had ended", p, j.JobID)
	}
	inGroup := map[*job]bool{j: true}
	for _, other := range others {
		switch its := l.jobOf(other.InvocationID); {
		case l.waived[other.InvocationID]:
		case its == j && other.InvocationID != p.InvocationID:
			l.w.failf("%s and %s, two attempts of job %s, run at once", other, p, j.JobID)
		case its.Group == j.Group:
			inGroup[its] = true
		}
	}
	if j.Group != "" && len(inGroup) > j.GroupLimit {
		l.w.failf("with %s, %d jobs of group %s have a process", p, len(inGroup), j.Group)
	}
}

// unsettled names a job that is open in a healed world, though nothing that it could wait for is in its way.
func (l *jobLedger) unsettled() string {
	for _, id := range l.ids {
		if j := l.jobs[id]; j.open && !l.rightlyWaits(j) {
			return fmt.Sprintf("job %s is open, and waits for %q", id, j.waits)
		}
	}
	return ""
}

func (l *jobLedger) rightlyWaits(j *job) bool {
	if j.attempt != nil { // No proof comes from a machine that is gone, or that was written off with its stops.
		return j.waits == events.WaitProof && (j.unproved || l.stopOwed(j) || len(l.w.ledger.everRemoved) > 0) || l.stranded(j)
	}
	if owner := l.w.ledger.agents[j.CallerID]; j.cancelled || j.Owned && owner.exit != nil && !j.hasEnded {
		return false
	}
	switch j.waits {
	case events.WaitNeeds:
		return slices.ContainsFunc(j.Needs, func(need events.JobNeed) bool { return l.jobs[need.JobID].open })
	case events.WaitGroup:
		held := 0
		for _, other := range l.jobs {
			if other.Group == j.Group && (other.attempt != nil || other.open && other.waits == events.WaitNode) {
				held++
			}
		}
		return held >= j.GroupLimit
	case events.WaitNode:
		return !slices.ContainsFunc(l.w.hosts, func(h *host) bool { return l.couldRun(h, j) })
	}
	return false
}

// stopOwed reports whether a node owes a stop for a job's attempt, perhaps one that the spawn was taken back from.
// Whether that node could have paid it is for unsettledWork to say.
func (l *jobLedger) stopOwed(j *job) bool {
	for _, stop := range l.w.ledger.owed {
		if stop.InvocationID == j.attempt.InvocationID {
			return true
		}
	}
	return false
}

// stranded reports whether a job's agent stays on the roster of a machine that is gone, as it does if no node is ever lost.
func (l *jobLedger) stranded(j *job) bool {
	a := l.w.ledger.agents[l.w.ledger.invocations[j.attempt.InvocationID].AgentID]
	return a != nil && a.exit == nil && l.w.hostOf(a.NodeID).scrapped
}

func (l *jobLedger) couldRun(h *host, j *job) bool {
	n := l.w.ledger.nodes[h.nodeID]
	if n == nil || !n.online || n.drained || h.kind == blind || strings.HasPrefix(h.name, "pool-") {
		return false
	}
	passesResults := slices.ContainsFunc(n.profile.Capabilities, func(c events.Capability) bool { return c.Name == wire.CapResults })
	used := len(slices.DeleteFunc(l.w.ledger.roster(), func(a *agent) bool { return a.NodeID != h.nodeID }))
	return (passesResults || len(j.Needs) == 0) && (n.profile.MaxAgents == 0 || used < n.profile.MaxAgents)
}
