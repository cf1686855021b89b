package verify

import (
	"slices"

	"github.com/muster/muster/events"
)

func (c *Checker) checkAttempt() {
	switch d := c.event.Data.(type) {
	case *events.JobAttemptStarted:
		c.startAttempt(d)
	case *events.JobAttemptEnded:
		c.endAttempt(d)
	case *events.JobAttemptCleared:
		j := c.jobs.attempting[d.InvocationID]
		if j == nil || j.JobID != d.JobID || j.attempt.running {
			c.violation(JobProof, "attempt %d of job %s is cleared, and it is under way or was cleared before", d.Attempt, d.JobID)
			return
		}
		if !d.Confirmed && !d.Forced && !j.RetryUnconfirmed {
			c.violation(Unconfirmed, "job %s did without proof, with no retry_unconfirmed or force", j.JobID)
		}
		c.clearAttempt(j, d.Confirmed)
	case *events.InvocationRequested:
		if d.Spawn != nil && d.Spawn.JobID != "" {
			c.byCommitEnd(func() bool { return c.claimed("attempt's spawn", d.InvocationID) }, JobOrder, "spawn %s is for job %s, and is none of its attempts", d.InvocationID, d.Spawn.JobID)
		}
	default:
		if j := c.jobs.attempting[c.event.Refs().InvocationID]; j != nil {
			c.followAttempt(j)
		}
	}
}

// followAttempt notes what becomes of an attempt's spawn and agent.
func (c *Checker) followAttempt(j *job) {
	a := j.attempt
	switch d := c.event.Data.(type) {
	case *events.InvocationDispatched:
		a.sentTo = append(a.sentTo, d.NodeID)
	case *events.AgentRegistered:
		a.agentID = d.AgentID
	case *events.AgentTurnEnded:
		if a.turn == nil {
			a.turn = &events.Turn{Outcome: d.Outcome}
		}
	case *events.AgentExited:
		a.exit = d
	}
	// A job releases its agent when it is cancelled, or when the agent's turn has decided it.
	if agent := c.roster[a.agentID]; agent != nil && (j.cancel != nil || a.turn != nil && j.Until != events.UntilExit) {
		agent.released, agent.forced = true, agent.forced || j.cancel != nil && j.cancel.Force
		agent.orphaned = agent.orphaned || j.cancel != nil && j.cancel.OwnerExited
	}
}

func (c *Checker) startAttempt(d *events.JobAttemptStarted) {
	j := c.openJob(d.JobID)
	if j == nil {
		return
	}
	refuse := func(when bool, check Check, why string) {
		if when {
			c.violation(check, "job %s starts attempt %d, but %s", j.JobID, d.Attempt, why)
		}
	}
	_, needsAllow := c.needsAllow(j)
	refuse(!needsAllow, JobOrder, "its needs have not ended as it asked")
	refuse(j.Approval && !j.approved, JobOrder, "nobody has allowed it")
	refuse(j.cancel != nil, JobOrder, "it is cancelled")
	refuse(!j.KeepAlive && (j.succeeded || j.spent >= j.MaxAttempts), JobEndsOnce, "it has succeeded, or has no attempt left")
	refuse(j.Group != "" && c.jobs.places[j.Group] >= j.GroupLimit, JobGroup, "its group "+j.Group+" is at its limit")
	refuse(j.attempt != nil, JobProof, "its last attempt may have a process")
	refuse(!c.claimed("invocation id", d.InvocationID), JobOrder, "its spawn was never requested")

	c.claim("attempt's spawn", d.InvocationID)
	if j.attempt != nil {
		c.clearAttempt(j, false)
	}
	j.attempt, j.succeeded = &attempt{spawnID: d.InvocationID, running: true}, false
	if d.NodeID != "" {
		j.attempt.sentTo = []string{d.NodeID}
	}
	c.jobs.attempting[d.InvocationID] = j
	c.jobs.places[j.Group]++
}

func (c *Checker) endAttempt(d *events.JobAttemptEnded) {
	j := c.jobs.attempting[d.InvocationID]
	if j == nil || j.JobID != d.JobID || !j.attempt.running {
		c.violation(JobEndsOnce, "attempt %d of job %s has ended already, or never started", d.Attempt, d.JobID)
		return
	}
	a := j.attempt
	if c.invocations[a.spawnID] != nil || c.roster[a.agentID] != nil {
		c.violation(JobProof, "attempt %d of job %s ended, and its spawn is open or its agent is on the roster", d.Attempt, d.JobID)
	}
	byTurn := a.turn != nil && a.turn.Outcome == events.TurnCompleted && j.Until != events.UntilExit
	byExit := a.exit != nil && a.exit.Reason == events.ExitCompleted && j.Until != events.UntilTurn
	if j.succeeded = d.Failure == nil; j.succeeded && !byTurn && !byExit {
		c.violation(JobEndsOnce, "attempt %d of job %s succeeded, and neither its exit nor its turn did", d.Attempt, d.JobID)
	}
	if a.running = false; !d.Uncounted {
		j.spent++
	}
	if d.Confirmed {
		c.clearAttempt(j, true)
	}
}

// clearAttempt ends a job's hold on its last attempt, and on its place in its group.
func (c *Checker) clearAttempt(j *job, claimsProof bool) {
	a := j.attempt
	doubted := func(node string) bool {
		return c.doubts[launch{node, a.spawnID}] != nil || a.agentID != "" && c.doubts[launch{node, a.agentID}] != nil
	}
	if claimsProof && slices.ContainsFunc(a.sentTo, doubted) {
		c.violation(JobProof, "job %s claims that the process of spawn %s is gone, and its node has not said so", j.JobID, a.spawnID)
	}
	j.attempt = nil
	delete(c.jobs.attempting, a.spawnID)
	if c.jobs.places[j.Group]--; c.jobs.places[j.Group] == 0 {
		delete(c.jobs.places, j.Group)
	}
	if !j.open {
		delete(c.jobs.live, j.JobID)
	}
}
