package jobs

import (
	"cmp"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/wire"
)

// Caller says who asks, and under which Idempotency-Key.
type Caller struct {
	// ID and Name are a roster entry's. They are empty for the workspace key.
	ID, Name       string
	IdempotencyKey string
}

// digest is keyed, because an input may hold a guessable secret and the log is read by observers.
func digest(tx *decide.Tx, parts ...string) string {
	sum := tx.Key.Derive(parts...)
	return hex.EncodeToString(sum[:16])
}

// hashedKey returns the idempotency key as it is stored for one purpose, or "" if there is none.
func (c Caller) hashedKey(tx *decide.Tx, purpose string) string {
	if c.IdempotencyKey == "" {
		return ""
	}
	return digest(tx, "job idempotency", tx.Asker(c.ID), purpose, c.IdempotencyKey)
}

// storedName returns the name under which a key or a group that a caller gives is stored.
func storedName(tx *decide.Tx, callerID, name string) string {
	if tx.HasOwnRights(callerID) {
		return jobrow.OwnName(callerID, name)
	}
	return name
}

// findJob returns the job with a key or an id, if the caller reaches it.
func findJob(tx *decide.Tx, callerID, idOrKey string) *jobrow.Job {
	for _, name := range []string{storedName(tx, callerID, idOrKey), idOrKey} {
		if j := tx.JobRows().Job(name); j != nil && tx.ReachesWork(callerID, j.CallerID, j.Labels) {
			return j
		}
	}
	return nil
}

func (c Caller) submission(tx *decide.Tx, kind, content string) events.Submission {
	return events.Submission{CallerID: c.ID, CallerName: c.Name, IdempotencyKey: c.hashedKey(tx, kind), Fingerprint: digest(tx, "job input", content)}
}

// content returns a string that is equal for requests that ask for the same thing, however they were spelt.
func (r *request) content() string {
	return string(slices.Concat(wire.JSON(r.key), wire.JSON(r.terms), r.spawn.Shown(), wire.JSON(r.spawn.Env)))
}

// Submit asks for one job. The outcome's id is the job's.
type Submit struct {
	caller Caller
	job    request
	// Differs is set by Decide when the key was known, with other input.
	Differs bool
}

// NewSubmit checks all of an [api.JobInput] that can be checked without the workspace.
func NewSubmit(caller Caller, body json.RawMessage) (*Submit, *Problem) {
	r, p := readJob(body)
	r.labels = r.spawn.Selectable()
	return &Submit{caller: caller, job: r}, cmp.Or(p, checkSpawn(r.spawn))
}

// Sheddable marks new work as the first to be refused under load.
func (*Submit) Sheddable() {}

// Decide implements [decide.Command].
func (c *Submit) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	rows, asked := tx.JobRows(), c.caller.submission(tx, jobKind, c.job.content())
	key := storedName(tx, c.caller.ID, c.job.key)
	if j := rows.Job(key); j != nil && !tx.WithinLabels(j.Labels) {
		return decide.Outcome{}, keyTaken(key)
	} else if j != nil {
		c.Differs = j.Fingerprint != asked.Fingerprint
		return decide.Outcome{ID: j.JobID, Replayed: true}, nil
	}
	if j := rows.Job(rows.Requested(asked.IdempotencyKey)); j != nil {
		return repeated(j.JobID, j.Submission, asked)
	}
	if err := cmp.Or(checkRoom(tx, 1), checkRoomToOwn(tx, c.caller.ID, c.job)); err != nil {
		return decide.Outcome{}, err
	}
	submitted, err := c.job.admit(tx, events.AgentJobRef{JobID: tx.NewID(jobKind), Key: key}, asked, nil)
	if err != nil {
		return decide.Outcome{}, err
	}
	tx.Emit(tx.Request, submitted)
	return decide.Outcome{ID: submitted.JobID}, nil
}

// repeated answers a request whose Idempotency-Key has already made a job or a workflow.
func repeated(id string, earlier, asked events.Submission) (decide.Outcome, *fault.Error) {
	if earlier.Fingerprint != asked.Fingerprint {
		return decide.Outcome{}, fault.New(fault.IdempotencyKeyReused, "this idempotency key made %s, with other input", id)
	}
	return decide.Outcome{ID: id, Replayed: true}, nil
}

func checkRoom(tx *decide.Tx, more int) *fault.Error {
	if waiting := tx.JobRows().Counts().Waiting; waiting+more > api.MaxWaitingJobs {
		return fault.New(fault.QueueFull, "%d jobs are already waiting, and the limit is %d", waiting, api.MaxWaitingJobs)
	}
	return nil
}

// checkRoomToOwn refuses new jobs if their caller may not own as many more as are to be owned.
func checkRoomToOwn(tx *decide.Tx, callerID string, asked ...request) *fault.Error {
	owned := 0
	for _, r := range asked {
		if r.spawn.Owned {
			owned++
		}
	}
	return tx.CheckRoomToOwn(callerID, owned)
}

// admit checks a job against the workspace, and returns its event without emitting it.
// siblings has the ids of its workflow's jobs, by their keys within it.
func (r *request) admit(tx *decide.Tx, ref events.AgentJobRef, asked events.Submission, siblings map[string]string) (*events.JobSubmitted, *fault.Error) {
	submitted := &events.JobSubmitted{
		AgentJobRef: ref, Submission: asked, JobTerms: r.terms,
		Labels: r.labels, Owned: r.spawn.Owned, UsesResults: r.usesResults, Warnings: r.warnings,
	}
	submitted.Needs, submitted.Group = slices.Clone(r.terms.Needs), storedName(tx, asked.CallerID, r.terms.Group)
	for i, need := range submitted.Needs {
		if id := siblings[need.Name]; id != "" {
			submitted.Needs[i].JobID = id
		} else if j := findJob(tx, asked.CallerID, need.Name); j != nil {
			submitted.Needs[i].JobID = j.JobID
		} else {
			return nil, fault.New(fault.JobNotFound, "needs: %s", jobrow.NoSuchJob(need.Name).Message)
		}
	}
	if r.spawn.Owned && (asked.CallerID == "" || tx.OwnerGone(asked.CallerID)) {
		return nil, fault.New(fault.InvalidRequest, "owned needs an owner that is on the roster: ask with the token of an agent or an identity, and not with a key")
	}

	spawn := r.spawn
	if caller := tx.Agent(asked.CallerID); spawn.Node == "self" && caller != nil && caller.NodeID != "" {
		spawn.Node = caller.NodeID // The job may outlive its caller.
	}
	// Kind refuses what waiting would not mend, such as a node or a pool that does not exist.
	probe := asAttempt(spawn)
	if r.usesResults {
		probe.Worktree = nil
	}
	probe.Name = cmp.Or(probe.Name, "attempt")
	if _, err := dispatcher.Kind(tx, probe, dispatcher.Origin{CallerID: asked.CallerID, CallerName: asked.CallerName}); err != nil {
		return nil, err
	}
	if err := confine(tx, submitted, spawn.Harness); err != nil {
		return nil, err
	}
	submitted.Spawn, submitted.SealedEnv = spawn.Seal(tx.Key, ref.JobID)
	return submitted, nil
}
