package jobs

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/core/spec"
)

// start begins a job's next attempt if a node can take it now. Until then there is no
// spawn, so a job that waits has no deadline and is not one of the spawns that are queued.
func (s *Scheduler) start(j *jobrow.Job) line {
	number := 1
	if last := j.Last(); last != nil {
		number = last.AttemptRef.Attempt + 1
	}
	from := dispatcher.Origin{CallerID: j.CallerID, CallerName: j.CallerName, Cause: j.Cause, JobID: j.JobID, Avoid: failedOn(j)}
	spawn, err := s.spawnOf(j, number)
	var kind string
	if err == nil {
		kind, err = dispatcher.Kind(s.tx, spawn, from)
	}
	if err != nil {
		end(s.tx, j, events.StatusFailed, err)
		return line{}
	}

	nodes := line{events.WaitNode, kind}
	if head := s.lines.ahead(nodes, j.JobID); head != "" {
		if j.WaitReason != events.WaitNode { // Only the head of a line keeps its reason up to date.
			s.say(j, events.WaitNode, s.rows.Job(head).WaitingFor)
		}
		return nodes
	}
	switch v, refusal := dispatcher.Start(s.tx, spawn, from); {
	case refusal == nil:
		s.tx.Emit(j.Cause, &events.JobAttemptStarted{
			AgentJobRef: j.AgentJobRef, AttemptRef: events.AttemptRef{Attempt: number, AgentName: v.AgentName, NodeID: v.NodeID, InvocationID: v.InvocationID},
			WaitedMs: max(0, s.tx.Wall.Sub(j.WaitingSince.Time).Milliseconds()),
		})
		if !v.Open() {
			s.wake(j.JobID)
		}
	case refusal.Code == fault.AgentExists:
		s.say(j, events.WaitNode, "the name "+spawn.Name+" to be free")
		return nameLine(spawn.Name)
	case refusal.Retryable:
		s.say(j, events.WaitNode, "a node, as "+refusal.Message)
		return nodes
	default:
		end(s.tx, j, events.StatusFailed, refusal)
	}
	return line{}
}

// spawnOf returns the spawn of one of a job's attempts.
func (s *Scheduler) spawnOf(j *jobrow.Job, number int) (spec.Spawn, *fault.Error) {
	spawn, err := spec.Open(s.tx.Key, j.JobID, j.Spawn, j.SealedEnv)
	if err == nil && j.UsesResults {
		spawn, err = fillResults(spawn, func(name string) string { return s.resultNamed(j, name) })
	}
	spawn.Name = cmp.Or(spawn.Name, agentName(j, number))
	return asAttempt(spawn), err
}

// asAttempt sets the fields that all attempts share. An attempt is never owned, even if its job is, because it is
// the job that stops it.
func asAttempt(spawn spec.Spawn) spec.Spawn {
	spawn.StableMs, spawn.Queue, spawn.Owned = new(int64(0)), true, false
	return spawn
}

// agentName returns a name such as "review-7tq0w3xk-2": the job's name, the end of its id, and the attempt's
// number.
func agentName(j *jobrow.Job, number int) string {
	const fromID = 8
	return fmt.Sprintf("%.24s-%s-%d", cmp.Or(j.Name, "job"), strings.ToLower(j.JobID[len(j.JobID)-fromID:]), number)
}

// resultNamed returns the result of a job that j needs, directly or through others of its workflow.
func (s *Scheduler) resultNamed(j *jobrow.Job, name string) string {
	idOrKey := strings.TrimSuffix(j.Key, j.Name) + name
	if i := slices.IndexFunc(j.Needs, func(need events.JobNeed) bool { return need.Name == name }); i >= 0 {
		idOrKey = j.Needs[i].JobID
	}
	if needed := s.rows.Job(idOrKey); needed != nil && needed.End != nil {
		return needed.End.Result
	}
	return ""
}

// failedOn returns the nodes of the latest attempts that failed. They get the next only if no other can.
func failedOn(j *jobrow.Job) (nodeIDs []string) {
	const remembered = 2 // With more, a small fleet would soon be all last resorts.
	for _, a := range j.Attempts[max(0, len(j.Attempts)-remembered):] {
		if a.Failure != nil && a.NodeID != "" {
			nodeIDs = append(nodeIDs, a.NodeID)
		}
	}
	return slices.Compact(nodeIDs)
}
