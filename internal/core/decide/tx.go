// Package decide is what the dispatcher and the reconciler decide with: the
// state, the time, and the means to emit events and send frames. It also holds
// the transitions that both need, such as ending an agent, so that each
// promise is kept in one place.
//
// Nothing here reads a clock, draws randomness or does I/O of its own. The same
// inputs give the same events, which is what lets a simulator replay a failure.
package decide

import (
	"io"
	"time"

	"github.com/oklog/ulid/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/blame"
	"github.com/muster/muster/internal/core/spec"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Command is a request that may change a workspace.
type Command interface {
	// Decide either emits events and returns an outcome, or refuses and emits nothing.
	Decide(*Tx) (Outcome, *fault.Error)
}

// Outcome is what a command made or found. Its row can be read once the outcome is delivered.
type Outcome struct {
	ID string
	// Token is a secret that the caller is shown once.
	Token string
	// Replayed is true if an earlier request had already done this.
	Replayed bool
	// Path is set for a pool's spawn that made no invocation of its own. ID is then the
	// reused agent's spawn, or the deferred agent.
	Path events.Path
}

// LinkID names one connection of a node. A later connection always has a higher id.
type LinkID uint64

// Output takes what is decided. Frames and closes take effect only after every
// event emitted before them is in the log.
type Output interface {
	Emitted(events.Event)
	Send(LinkID, wire.Frame)
	Close(link LinkID, why string)
	// Boundary marks a point at which a commit may end. A decision that can emit any number of events calls it
	// after each part that is valid on its own.
	Boundary()
	// Reserve is a Boundary that also makes room for a decision of up to this many events, all of which must go in
	// one commit.
	Reserve(events int)
}

// Tx is what a decider reads the state through and emits events with. Its State reflects each event as soon as it
// is emitted.
type Tx struct {
	*projections.State
	Output
	Policy Policy
	Key    *seal.Key

	// Wall stamps events, and is compared with the times of stored ones. Timers use
	// Now, which is monotonic and stands still while the server is not listening.
	Wall time.Time
	Now  time.Duration
	// Request is the cause of the command being decided.
	Request events.Cause
	// Links maps the id of each node that has registered to its present link.
	Links        map[string]LinkID
	Provisioning Provisioning
	// Blame has the evidence against harnesses that fail on some node.
	Blame blame.Book
	// Kinds remembers, for each open spawn that has had to wait, which other spawns are like it. Working that out
	// again whenever a slot comes free would be most of the cost of an exit.
	Kinds map[string]string
	// Vet, if set, sees each event before it is applied.
	Vet func(events.Event)

	// specs has the specifications of the open spawns that this writer accepted, by invocation.
	specs map[string]*spec.Spawn

	entropy io.Reader
	ids     *ulid.MonotonicEntropy
	idTime  uint64
	// openInputBytes is the sum of heldBytes over the open invocations.
	openInputBytes int
}

// NewTx returns a Tx that draws ids and secrets from entropy.
func NewTx(state *projections.State, out Output, policy Policy, key *seal.Key, entropy io.Reader) *Tx {
	tx := &Tx{State: state, Output: out, Policy: policy, Key: key, Links: map[string]LinkID{}, entropy: entropy, ids: ulid.Monotonic(entropy, 0)}
	tx.specs, tx.Kinds = map[string]*spec.Spawn{}, map[string]string{}
	tx.Provisioning = Provisioning{Beats: map[string]time.Duration{}, Jobs: map[string]JobTimes{}}
	for _, v := range state.OpenInvocations() {
		tx.openInputBytes += heldBytes(&v.InvocationRequested)
	}
	if last, err := ulid.Parse(state.Head().EventID); err == nil {
		tx.idTime = last.Time() + 1
	}
	return tx
}

// Emit adds an event to the commit being decided.
func (tx *Tx) Emit(cause events.Cause, data events.Payload) {
	e := events.Event{ID: tx.ulid(), Workspace: tx.Workspace().ID, Time: events.At(tx.Wall), Sequence: tx.Head().Sequence + 1, Cause: cause, Data: data}
	if tx.Vet != nil {
		tx.Vet(e)
	}
	if requested, opens := data.(*events.InvocationRequested); opens {
		tx.openInputBytes += heldBytes(requested)
	}
	tx.Apply(e)
	tx.Emitted(e)
}

// NewID returns an id such as "agt_01J…". Ids sort in the order they were made.
func (tx *Tx) NewID(kind string) string { return kind + "_" + tx.ulid() }

func (tx *Tx) ulid() string {
	tx.idTime = max(tx.idTime, uint64(max(0, tx.Wall.UnixMilli()))) // lists sort by id, and the wall clock can step back
	for {
		if id, err := ulid.New(tx.idTime, tx.ids); err == nil {
			return id.String()
		}
		tx.idTime++ // this millisecond's ids have run out
	}
}

// NewToken returns a random token of this workspace.
func (tx *Tx) NewToken(kind events.TokenKind) string {
	var secret [32]byte
	if _, err := io.ReadFull(tx.entropy, secret[:]); err != nil {
		panic("decide: no entropy: " + err.Error())
	}
	return token.New(kind, tx.Workspace().ID, secret)
}

// DeriveToken returns the same token whenever it is given the same parts. It is
// for an exchange that must be repeatable though only the token's hash is kept.
func (tx *Tx) DeriveToken(kind events.TokenKind, parts ...string) string {
	return token.New(kind, tx.Workspace().ID, tx.Key.Derive(append([]string{"token", string(kind)}, parts...)...))
}

// Ms converts the milliseconds of the API and the events.
func Ms(ms int64) time.Duration { return time.Duration(ms) * time.Millisecond }
