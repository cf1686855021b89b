package reconciler

import (
	"time"

	"github.com/goccy/go-json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// attempt is what the reconciler remembers of an open invocation. None of it is in the log.
type attempt struct {
	// The invocation's wait began at `since` and may last for `allowed`. [Reconciler.due] turns the two into its
	// deadline.
	since, allowed time.Duration
	// queuedOn is the link on which the invocation waits for its turn to be sent, or 0.
	queuedOn decide.LinkID
	dispatch
	window
	answering
}

func (r *Reconciler) forget(invocationID string) {
	delete(r.attempts, invocationID)
	r.agenda.remove(invocationTask(invocationID))
}

// invocationTask takes an open invocation's next step, and fails it once its deadline has passed.
type invocationTask string

func (t invocationTask) run(r *Reconciler) {
	v, a := r.tx.OpenInvocation(string(t)), r.attempts[string(t)]
	if v == nil {
		return
	}
	deadline := r.due(a.since, a.allowed)
	late := r.reached(t, deadline)
	switch {
	case v.Status == api.Pending && late:
		why := fault.New(fault.QueueTimeout, "waited %s for %s", decide.Ms(v.DeadlineMs), v.WaitingFor)
		why.PassedOver = v.PassedOver
		r.tx.Fail(v, why)
	case v.Status == api.Pending:
	case v.Spawn != nil:
		r.driveSpawn(v, a, deadline-r.tx.Now)
	case v.Steer != nil:
		r.driveSteering(v, a, deadline-r.tx.Now)
	case v.Removal != nil:
		r.driveRemoval(v, a, late)
	case v.Custom():
		r.driveCustom(v, a, late)
	case !r.tx.Node(v.NodeID).Online:
		r.tx.Fail(v, fault.New(fault.AgentHostUnavailable, "node %s is offline. %s will be stopped if it returns; force frees the name now", v.NodeName, v.AgentName))
	case late:
		r.tx.Fail(v, fault.New(fault.NodeTimeout, "node %s gave no proof within %s that %s is gone. The stop is still owed; force frees the name now",
			v.NodeName, decide.Ms(v.DeadlineMs), v.AgentName))
	}
}

// result routes a node's answer to what asked for it.
func (r *Reconciler) result(l *link, n *projections.Node, f *wire.Result) *fault.Error {
	if p, ok := l.takeProbe(f.InvocationID); ok {
		return r.probeResult(l, n, p, f)
	}
	if stop := r.tx.Stop(r.stopKeyOf(n.ID, f.InvocationID)); stop != nil {
		return r.stopResult(l, n, stop, f)
	}
	v := r.tx.OpenInvocation(f.InvocationID)
	switch {
	case v == nil:
		return nil // late or repeated: an invocation ends once
	case v.NodeID != n.ID:
		return fault.New(fault.NodeIDMismatch, "%s is not dispatched to node %s", v.InvocationID, n.Name)
	case v.Spawn != nil:
		l.busyAt = r.tx.Now
		return r.spawnResult(v, n, f)
	case v.Steer != nil:
		return r.steeringResult(v, f)
	case v.Removal != nil:
		return r.removalResult(v, f)
	case v.Custom():
		r.customResult(v, f)
	}
	return nil
}

// output decodes a result's output. A missing output gives the zero value.
func output[T any](f *wire.Result) (out T, err *fault.Error) {
	if len(f.Output) > 0 {
		if err := json.Unmarshal(f.Output, &out); err != nil {
			return out, fault.New(fault.InvalidMessage, "the output of %.64q: %v", f.InvocationID, err)
		}
	}
	return out, nil
}

// failure returns a result's error, or nil. The node may choose among the given
// codes, of which the first is the default.
func failure(f *wire.Result, codes ...fault.Code) *fault.Error {
	if f.Failure == nil && f.Error == "" {
		return nil
	}
	if f.Failure == nil {
		return fault.New(codes[0], "%s", clip.Head(f.Error, wire.MaxTextBytes))
	}
	code := codes[0]
	for _, allowed := range codes {
		if f.Failure.Code == allowed {
			code = allowed
		}
	}
	why := fault.New(code, "%s", clip.Head(f.Failure.Message, wire.MaxTextBytes))
	exit := bounded(&wire.Exit{Signal: f.Failure.Signal, LogPath: f.Failure.LogPath, LogTail: f.Failure.LogTail})
	why.ExitCode, why.Signal, why.LogPath, why.LogTail = f.Failure.ExitCode, exit.Signal, exit.LogPath, exit.LogTail
	return why
}
