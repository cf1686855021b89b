package decide

import (
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/projections"
)

// Provisioning is what the writer remembers of provisioners. None of it is in the log. Its times are readings of
// [Tx.Now], so a missing one counts from the writer's start.
type Provisioning struct {
	// Beats has the last heartbeat for each pool, by its name.
	Beats map[string]time.Duration
	// Jobs has the times of each open job, by its id.
	Jobs map[string]JobTimes
}

// JobTimes are when a job was enqueued, and when a provisioner last said that it was running it.
type JobTimes struct{ Requested, Held time.Duration }

// Provision adds a node to a pool, and enqueues the job that creates it.
func (tx *Tx) Provision(cause events.Cause, p *projections.Pool) *projections.Node {
	id := tx.NewID("node")
	// The name is safe wherever an operator's command may put it, whatever the pool is called.
	ref := events.NodeRef{NodeID: id, NodeName: "pool-" + strings.ToLower(strings.TrimPrefix(id, "node_"))}
	enrolmentID := tx.NewID("tok")
	tx.Emit(cause, &events.TokenIssued{TokenID: enrolmentID, Kind: events.TokenEnrolment, Name: ref.NodeName, TokenHash: token.Hash(tx.EnrolmentToken(enrolmentID))})
	tx.Enqueue(cause, p, events.JobRequested{JobRef: events.JobRef{NodeRef: ref, Kind: events.JobCreate}, EnrolmentID: enrolmentID})
	return tx.Node(id)
}

// EnrolmentToken returns the token with which a pool's node enrols. It is derived and not random, so that the same
// token can be sent if the create job is handed out again.
func (tx *Tx) EnrolmentToken(enrolmentID string) string {
	return tx.DeriveToken(events.TokenEnrolment, enrolmentID)
}

// Enqueue fills in a provisioner's job with an id and its pool's settings, and emits it.
func (tx *Tx) Enqueue(cause events.Cause, p *projections.Pool, job events.JobRequested) {
	job.JobID, job.Pool, job.DeadlineMs = tx.NewID("job"), p.Name, p.ProvisionMs
	tx.Provisioning.Jobs[job.JobID] = JobTimes{Requested: tx.Now}
	tx.Emit(cause, &job)
}

// EndJob ends a node's open job. A node whose create job fails before it has linked is retired.
func (tx *Tx) EndJob(n *projections.Node, failure string) {
	job := n.Pool.Job
	delete(tx.Provisioning.Jobs, job.JobID)
	if failure == "" {
		tx.Emit(job.Cause, &events.JobCompleted{JobRef: job.JobRef})
		return
	}
	tx.Emit(job.Cause, &events.JobFailed{JobRef: job.JobRef, Detail: failure})
	if n.Provisioning() {
		tx.Retire(n, "create_failed", "it could not be created: "+failure)
	}
}

// Retire takes a node out of its pool's service. If it has not enrolled yet, it never will.
func (tx *Tx) Retire(n *projections.Node, reason, detail string) {
	tx.Emit(n.Pool.Job.Cause, &events.PoolNodeRetired{NodeRef: n.Ref(), Pool: n.Pool.Name, Reason: reason, Detail: detail})
	tx.Emit(n.Pool.Job.Cause, &events.TokenRevoked{TokenID: n.Pool.EnrolmentID})
}

// RemoveNode forgets a node. Its agents then exit as lost.
func (tx *Tx) RemoveNode(cause events.Cause, n *projections.Node) {
	if n.Pool.Name != "" && n.Pool.Retired == "" {
		tx.Emit(cause, &events.TokenRevoked{TokenID: n.Pool.EnrolmentID})
	}
	if n.Pool.Job.JobID != "" {
		delete(tx.Provisioning.Jobs, n.Pool.Job.JobID)
		tx.Emit(cause, &events.JobFailed{JobRef: n.Pool.Job.JobRef, Detail: "its node was removed"})
	}
	if n.Online {
		tx.Emit(cause, &events.NodeOffline{NodeRef: n.Ref(), Reason: events.OfflineDeregistered})
	}
	tx.Emit(cause, &events.NodeRemoved{NodeRef: n.Ref()})
}
