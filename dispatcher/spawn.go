package dispatcher

import (
	"cmp"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/input"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	// maxWaiting bounds the spawns that wait for a node.
	maxWaiting = 1000
	// repeatWindow is how long after its spawn completed a request with no
	// idempotency key still counts as a retry. Relaycast's SDK retries for about 10 s.
	repeatWindow = 30 * time.Second
)

type spawn struct {
	admission
	in spec.Spawn
	// origin is set for a spawn that the writer asks for itself.
	origin Origin
}

// newSpawn reads a caller's input. Nothing after it looks at the JSON again.
func newSpawn(r Invoke) (*spawn, *fault.Error) {
	in := input.Read(r.Input)
	s := spec.Read(in, r.Action)
	in.Fail(s.Check())
	if r.Node != "" && s.Node != "" && r.Node != s.Node {
		in.Refuse("the route names the node %.128q, and the input names %.128q", r.Node, s.Node)
	}
	s.Node = cmp.Or(r.Node, s.Node)
	if err := in.Failure(); err != nil {
		return nil, err
	}
	c := &spawn{admission: admit(r, events.ActionSpawn, in), in: s}
	if len(s.Env) > 0 {
		c.shown = in.CanonicalWith("env", wire.JSON(s.RedactedEnv()))
	}
	return c, nil
}

// Origin says on whose behalf the writer starts a spawn.
type Origin struct {
	// CallerID and CallerName are a roster entry's. They are empty for the workspace key.
	CallerID   string
	CallerName string
	Cause      events.Cause
	// JobID is the job that the spawn is an attempt of. Avoid lists nodes that get the spawn only if no other can
	// take it.
	JobID string
	Avoid []string
}

// Start decides a spawn that the writer asks for itself, such as a job's attempt. The
// spawn always makes an invocation: it is never reused or deferred. A refusal emits nothing.
func Start(tx *decide.Tx, s spec.Spawn, from Origin) (*projections.Invocation, *fault.Error) {
	s.Eager = nil
	if err := s.Check(); err != nil {
		return nil, err
	}
	if err := nameIsFree(tx, from.CallerID, s.Name); err != nil {
		return nil, err
	}
	shown := s.Shown()
	request := Invoke{CallerID: from.CallerID, CallerName: from.CallerName, Action: events.ActionSpawn}
	c := &spawn{admission{Invoke: request, action: events.ActionSpawn, canonical: shown, shown: shown}, s, from}

	defer func(request events.Cause) { tx.Request = request }(tx.Request)
	tx.Request = from.Cause
	out, err := c.start(tx)
	return tx.Invocation(out.ID), err
}

// Sheddable marks spawns as the first requests to be refused under load.
func (*spawn) Sheddable() {}

func (c *spawn) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if earlier, err := c.earlier(tx); err != nil {
		return decide.Outcome{}, err
	} else if earlier != nil {
		return replay(earlier), nil
	}
	if taken := tx.PathKeyed(c.hashedKey(tx)); taken != nil {
		return c.replayPath(tx, taken)
	}
	if v := c.reusable(tx); v != nil {
		return c.reuse(tx, v)
	}
	if earlier := c.retried(tx); earlier != nil {
		return replay(earlier), nil
	}
	var err *fault.Error
	switch deferred := c.deferred(tx); {
	case deferred == nil:
		err = nameIsFree(tx, c.CallerID, c.in.Name)
	case c.lazy():
		return decide.Outcome{ID: deferred.ID, Path: events.PathDeferred, Replayed: true}, nil
	default:
		c, err = c.inherit(tx, deferred.Deferred)
	}
	if err != nil {
		return decide.Outcome{}, err
	}
	return c.start(tx)
}

// start decides a spawn that repeats no earlier request, and whose name has been found free.
func (c *spawn) start(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if err := tx.CheckRoomFor(len(c.canonical)); err != nil {
		return decide.Outcome{}, err
	}
	terms, err := c.terms(tx)
	if err != nil {
		return decide.Outcome{}, err
	}
	where := choose(tx, need{SpawnTerms: terms, callerID: c.CallerID, name: c.in.Name, avoid: c.origin.Avoid})
	switch {
	case c.lazy() && (where.claim == nil || where.claim.path != events.PathShared):
		return c.reserve(tx, terms.Labels), nil
	case where.refusal != nil && terms.JobID != "":
		return decide.Outcome{}, where.forJob()
	case where.refusal != nil && !where.waits:
		return decide.Outcome{}, where.refusal
	case where.node == nil && len(tx.InvocationsOn("")) >= maxWaiting:
		return decide.Outcome{}, fault.New(fault.QueueFull, "%d spawns are already waiting for a node", maxWaiting)
	}

	id, deadlineMs := tx.NewID("inv"), c.in.Deadline()
	if where.claim != nil && where.claim.path == events.PathCold && c.in.DeadlineMs == 0 {
		deadlineMs += where.claim.pool.ProvisionMs
	}
	if c.in.DeadlineMs == 0 {
		deadlineMs += setupMs(tx, terms.Worktree)
	}
	terms.SealedEnv = c.in.SealEnv(tx.Key, id)
	v := c.accept(tx, events.InvocationRequested{
		InvocationRef: events.InvocationRef{InvocationID: id, AgentName: c.in.Name}, DeadlineMs: deadlineMs, Spawn: terms,
	})
	tx.KeepSpec(v, new(c.in))
	where.apply(tx, v)
	return decide.Outcome{ID: id}, nil
}

// spawnHolding returns the spawn that is starting an agent of this name, or whose agent is running.
func spawnHolding(tx *decide.Tx, name string) *projections.Invocation {
	if a := tx.AgentNamed(name); a != nil && a.SpawnID != "" && !a.Stopping {
		return tx.Invocation(a.SpawnID)
	}
	return tx.SpawnNamed(name)
}

// retried returns the spawn that this request repeats, though it has no idempotency key.
func (c *spawn) retried(tx *decide.Tx) *projections.Invocation {
	v := spawnHolding(tx, c.in.Name)
	if v != nil && c.IdempotencyKey == "" && v.Fingerprint == c.fingerprint(tx) && (v.Open() || tx.Wall.Sub(v.EndedAt.Time).Abs() < repeatWindow) {
		return v
	}
	return nil
}

// nameIsFree says what holds a name only to a caller who reaches that.
func nameIsFree(tx *decide.Tx, callerID, name string) *fault.Error {
	switch a, v := tx.AgentNamed(name), tx.SpawnNamed(name); {
	case a == nil && v == nil:
		return nil
	case a != nil && tx.Reaches(callerID, a.ID):
		return fault.New(fault.AgentExists, "the name %q is held by %s: release it, or choose another", name, a.ID)
	case v != nil && tx.ReachesWork(callerID, v.CallerID, v.Spawn.Labels):
		return fault.New(fault.AgentExists, "the name %q is held by the spawn %s: release it, or choose another", name, v.InvocationID)
	}
	return fault.New(fault.AgentExists, "the name %q is taken: choose another", name)
}

func (c *spawn) terms(tx *decide.Tx) (*events.SpawnTerms, *fault.Error) {
	pool, err := c.poolTerms(tx)
	if err != nil {
		return nil, err
	}
	if err := c.checkOwner(tx); err != nil {
		return nil, err
	}
	terms := c.in.Terms()
	terms.Capability, terms.Pool, terms.Rights = capabilityFor(tx, c.in.Harness), pool, spawnRights(tx, c.CallerID)
	c.origin.addJob(tx, terms)
	if err := c.confine(tx, terms); err != nil {
		return nil, err
	}
	if c.in.Node != "" {
		n, err := c.findNode(tx, c.in.Node)
		if err != nil {
			return nil, err
		}
		terms.TargetNodeID = n.ID
	}
	terms.Likeness = c.likeness(tx)
	c.askForRepo(tx, terms)
	return terms, nil
}

// checkOwner refuses an owned spawn that nothing would ever end, or that its owner has no room for.
func (c *spawn) checkOwner(tx *decide.Tx) *fault.Error {
	switch {
	case !c.in.Owned:
	case c.CallerID == "":
		return fault.New(fault.InvalidRequest, "owned needs an owner: ask with the token of an agent or an identity, and not with a key")
	case tx.OwnerGone(c.CallerID): // It left while this request waited for the writer.
		return fault.New(fault.AgentNotFound, "%s has left the roster, and can own nothing", c.CallerName)
	default:
		return tx.CheckRoomToOwn(c.CallerID, 1)
	}
	return nil
}

// capabilityFor returns what a node must advertise. A name such as
// "workflow:run" is taken as it is if any node has it.
func capabilityFor(tx *decide.Tx, harness string) string {
	if strings.Contains(harness, ":") {
		for n := range tx.NodesByLoad() {
			if n.Capability(harness) != nil {
				return harness
			}
		}
	}
	return wire.CapSpawn + harness
}
