// Package machine is the heart of a workspace's writer. It takes one input at a
// time, has the dispatcher or the reconciler decide on it, and returns what is to
// be stored and what may then be said.
//
// It does no I/O and reads no clock. In the server, package workspace feeds it
// and carries out its effects. In tests, a script or the simulator does.
package machine

import (
	"fmt"
	"io"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
	"github.com/muster/muster/reconciler"
)

// Input is something that happens to a Machine.
type Input interface {
	apply(*Machine)
}

// Request asks for a command to be decided. Its Reply has the same ticket.
type Request struct {
	Ticket  uint64
	Command decide.Command
	Cause   events.Cause
}

// LinkOpened says that a node connected with the token that has this hash.
type LinkOpened struct {
	Link      decide.LinkID
	NodeID    string
	TokenHash string
}

// LinkClosed says that a connection ended.
type LinkClosed struct{ Link decide.LinkID }

// Received is a frame from a node.
type Received struct {
	Link  decide.LinkID
	Frame wire.Frame
}

// Hint says that what the roster shows of a node may be out of date.
type Hint struct{ NodeID string }

// Probe asks a node what it holds, on a caller's behalf. It is sent behind all that the node has been sent.
type Probe struct{ NodeID, ID string }

// Tick lets time pass. A Machine needs an input at least every TickEvery.
type Tick struct{}

// Committed says that the group in flight is in the log and in the Store.
//
// There is no input for a commit that failed. The Machine has decided on top of
// it, so it is dropped, and a new one starts from what the log holds.
type Committed struct{}

// Time is a reading of both clocks.
type Time struct {
	Wall time.Time
	// Mono is the time since any fixed instant, and never steps.
	Mono time.Duration
}

const (
	// TickEvery is the resolution of every timer.
	TickEvery = 50 * time.Millisecond
	// Stall is how long a gap between two inputs, or a wait for a commit, must be to show that the server was not
	// listening.
	Stall = 2 * time.Second
)

// Settings are what a Machine needs beside its state.
type Settings struct {
	Policy decide.Policy
	Key    *seal.Key
	// Server and Version name this writer in its barrier.
	Server  string
	Version string
	// MaxEventBytes is the largest event that the log takes. 0 is no limit.
	MaxEventBytes int
}

// Machine is the heart of a workspace's writer: a state machine with no
// goroutine, clock, socket or randomness of its own.
type Machine struct {
	tx         *decide.Tx
	reconciler *reconciler.Reconciler
	groups     pipeline
	lastInput  time.Duration
	lastCommit time.Duration // when the latest commit was handed to the caller
	err        error

	maxEventBytes int
}

// New returns a writer for a state that is the fold of the whole log.
//
// Its first commit is a barrier: an event whose only purpose is to fence off earlier writers. Like any commit, it
// expects the log to end where the state does. Until it is stored nothing is answered, and once it is stored no
// earlier writer's commit can land.
func New(state *projections.State, s Settings, entropy io.Reader, now Time) *Machine {
	m := &Machine{maxEventBytes: s.MaxEventBytes, lastInput: now.Mono}
	m.groups = pipeline{state: state, open: new(Group), react: func(e events.Event) { m.reconciler.React(e) }}
	m.tx = decide.NewTx(state, &m.groups, s.Policy, s.Key, entropy)
	m.tx.Wall = now.Wall
	m.reconciler = reconciler.New(m.tx)
	m.tx.Emit(events.Cause{}, &events.WriterStarted{Server: s.Server, Version: s.Version, Format: events.Format})
	return m
}

// Step takes one input and returns what is to be done now. After an error the Machine must be dropped.
func (m *Machine) Step(in Input, now Time) (Effects, error) {
	m.tx.Wall = now.Wall
	gap := now.Mono - m.lastInput
	if gap < Stall {
		m.tx.Now += gap
	}
	// A slow commit counts as a stall too: it holds back our frames, so nodes cannot be blamed for not answering
	// them.
	if gap >= Stall || m.groups.inFlight && now.Mono-m.lastCommit >= Stall {
		m.reconciler.Resume()
		m.tx.Now++ // what follows is after the stall
	}
	m.lastInput = now.Mono

	m.groups.Boundary()
	in.apply(m)
	m.reconciler.Run()
	if m.err == nil {
		m.err = m.tx.Err()
	}
	if m.err != nil {
		return Effects{}, m.err
	}
	effects := m.groups.effects()
	if effects.Commit != nil {
		m.lastCommit = now.Mono
	}
	return effects, nil
}

// Backlog is the weight of the events, and the number of answers, that wait for a commit. The caller
// bounds it by holding back every input but Committed.
func (m *Machine) Backlog() int { return m.groups.backlog }

// WorkspaceID is the id of the workspace that the Machine writes.
func (m *Machine) WorkspaceID() string { return m.tx.Workspace().ID }

// Link returns the link on which a node has registered, or 0.
func (m *Machine) Link(nodeID string) decide.LinkID { return m.tx.Links[nodeID] }

func (in Probe) apply(m *Machine) {
	if link := m.Link(in.NodeID); link != 0 {
		m.tx.Send(link, &wire.Invoke{InvocationID: in.ID, Action: wire.ActionProbe, Input: []byte("{}")})
	}
}

func (in Request) apply(m *Machine) {
	before := m.tx.Head()
	m.tx.Request = in.Cause
	outcome, refusal := m.decide(in.Command)
	m.tx.Request = events.Cause{} // What the reconciler does next is not bound by the caller's rights.
	if refusal != nil && m.tx.Head() != before {
		m.err = fmt.Errorf("%T emitted events and then refused: %w", in.Command, refusal)
	}
	m.groups.reply(Reply{in.Ticket, outcome, refusal})
}

func (in LinkOpened) apply(m *Machine) { m.reconciler.LinkOpened(in.Link, in.NodeID, in.TokenHash) }
func (in LinkClosed) apply(m *Machine) { m.reconciler.LinkClosed(in.Link) }
func (in Received) apply(m *Machine)   { m.reconciler.Frame(in.Link, in.Frame) }
func (in Hint) apply(m *Machine)       { m.reconciler.Hint(in.NodeID) }
func (Tick) apply(*Machine)            {}
func (Committed) apply(m *Machine)     { m.groups.committed() }
