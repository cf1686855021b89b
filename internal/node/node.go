// Package node is the daemon that runs agents for a server.
//
// One goroutine owns all state and takes the server's frames in order. Whatever
// can be slow happens elsewhere and comes back to it as a message. It holds to this:
//
//  1. A process starts only after its registration is granted, and at most once for an invocation.
//  2. From the grant on, a launch is in every inventory and probe answer, until
//     its exit is acknowledged and no process is left.
//  3. A result or an exit is sent until it is acknowledged, across links and restarts.
package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/wire"
)

const (
	inventoryEvery = time.Minute
	// leaveTimeout is how long a node that is leaving waits for the server's answers.
	leaveTimeout = 3 * time.Second
	// drainTimeout covers the grace of a stop and the wait after KILL.
	drainTimeout = shim.DefaultGraceMs*time.Millisecond + 10*time.Second
)

var errUnanswered = errors.New("a heartbeat went unanswered")

type node struct {
	cfg    Config
	log    zerolog.Logger
	sup    *supervisor.Supervisor
	dialer *dialer

	// ctx ends when Run returns, which waits for background.
	ctx        context.Context
	background sync.WaitGroup
	// calls brings work back to the loop.
	calls chan func()

	profile events.NodeProfile
	// link is nil between links.
	link *link
	// launches are by agent id.
	launches map[string]*launch
	// reports are unacknowledged, oldest first.
	reports []*report
	// logReads counts the reads in progress.
	logReads int

	heartbeats, inventories *time.Ticker
	// cutOff fires when the server has not answered for StopAfter.
	cutOff *time.Timer
	// leaving says that the node takes no more spawns.
	leaving bool
	// failure is why the node cannot go on.
	failure error
}

// Run runs a node until ctx is done, when it returns nil, or until its server will not have it.
func Run(ctx context.Context, cfg Config) error {
	cfg, err := cfg.complete()
	if err != nil {
		return err
	}
	sup, agents, err := supervisor.Open(cfg.DataDir, cfg.ShimCommand, cfg.LogCapBytes)
	if err != nil {
		return err
	}
	defer sup.Close()
	dialer, err := newDialer(cfg)
	if err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	n := &node{
		cfg: cfg, log: cfg.Log, sup: sup, dialer: dialer, ctx: life, calls: make(chan func()), launches: map[string]*launch{},
		heartbeats: time.NewTicker(cfg.Heartbeat), inventories: time.NewTicker(inventoryEvery), cutOff: time.NewTimer(cfg.StopAfter),
	}
	defer n.background.Wait()
	defer end()

	for _, agent := range agents {
		n.log.Info().Str("agent", agent.Name).Str("agent_id", agent.AgentID).Msg("agent taken back")
		n.observe(n.hold(agent), agent.Initial)
	}
	n.profile = describe(ctx, cfg, events.NodeProfile{})
	n.logProblems()
	first := n.profile
	n.background.Go(func() { n.keepChecking(first) })
	n.relink(false)
	n.runUntil(ctx, func() bool { return n.failure != nil })
	n.leave()
	return n.failure
}

// runUntil is the node's loop.
func (n *node) runUntil(ctx context.Context, done func() bool) {
	for !done() {
		var frames <-chan wire.Frame
		if n.link != nil {
			frames = n.link.frames
		}
		select {
		case frame, open := <-frames:
			if open {
				n.handle(frame)
			} else {
				n.unlinked()
			}
		case change := <-n.sup.Changes():
			if l := n.launches[change.Agent.AgentID]; l != nil && l.Agent == change.Agent {
				n.observe(l, change.Status)
			}
		case call := <-n.calls:
			call()
		case <-n.heartbeats.C:
			n.heartbeat()
		case <-n.inventories.C:
			n.sendInventory()
		case <-n.cutOff.C:
			if n.cfg.StopAfter > 0 {
				n.stopAll(fmt.Sprintf("the node stopped it after %s without its server (stop_after)", n.cfg.StopAfter))
			}
		case <-ctx.Done():
			return
		}
	}
}

// onLoop has the loop run call, unless the node has ended.
func (n *node) onLoop(call func()) {
	select {
	case n.calls <- call:
	case <-n.ctx.Done():
	}
}

func (n *node) handle(frame wire.Frame) {
	n.link.unanswered = false // On a slow link, the answer may be behind much else.
	switch f := frame.(type) {
	case *wire.Reply:
		n.answered(f.ID, f, nil)
	case *wire.Refusal:
		n.answered(f.ID, nil, f)
	case *wire.Invoke:
		n.invoke(f)
	case *wire.Deliver:
		n.deliver(f)
	case *wire.LogsRequest:
		n.readLog(f)
	}
}

func (n *node) answered(id string, reply *wire.Reply, refusal *wire.Refusal) {
	n.cutOff.Reset(n.cfg.StopAfter)
	if answer, ok := n.link.awaited[id]; ok {
		delete(n.link.awaited, id)
		answer(reply, refusal)
	}
}

func (n *node) relink(again bool) {
	profile := n.profile
	n.background.Go(func() {
		l, err := n.dialer.dial(n.ctx, profile, again)
		n.onLoop(func() {
			if n.failure = err; err == nil {
				n.linked(l)
			}
		})
	})
}

func (n *node) linked(l *link) {
	n.log.Info().Str("url", l.url).Str("node", l.registration.Name).Str("node_id", l.registration.NodeID).Msg("linked")
	n.link = l
	n.cutOff.Reset(n.cfg.StopAfter)
	n.heartbeats.Reset(n.cfg.Heartbeat)
	n.inventories.Reset(inventoryEvery)
	n.advertise()
	for _, r := range n.reports {
		n.sendReport(r)
	}
	n.sendInventory()
	for _, launch := range n.launches {
		launch.inbox.startOver()
	}
	for _, frame := range l.early {
		n.handle(frame)
	}
}

func (n *node) unlinked() {
	cause := context.Cause(n.link.ctx)
	if !n.leaving {
		n.log.Warn().Err(cause).Msg("link lost")
	}
	if errors.Is(cause, errUnanswered) { // A paused server takes connections too, and would hold the next attempt.
		n.dialer.moveOn()
	}
	n.link = nil
	n.relink(true)
}

// heartbeat beats, or leaves a link that has brought nothing since the last beat. The
// server allows three periods of silence, so that leaves one in which to link again.
func (n *node) heartbeat() {
	l := n.link
	if l == nil {
		return
	}
	if l.unanswered {
		l.close(errUnanswered)
		return
	}
	l.unanswered = true
	n.heartbeats.Reset(n.cfg.Heartbeat) // A beat that is late still gets a whole period.
	beat := &wire.Heartbeat{NodeID: l.registration.NodeID}
	l.request(beat, &beat.Request, nil)
}

func (n *node) sendInventory() {
	if n.link != nil {
		inventory := &wire.Inventory{Agents: n.held()}
		n.link.request(inventory, &inventory.Request, nil)
	}
}

// leave stops the agents if it is to, and tells the server that the node is going.
func (n *node) leave() {
	n.leaving = true
	if n.cfg.StopAgentsOnExit {
		n.stopAll("the node stopped it on shutting down")
		ctx, cancel := context.WithTimeout(n.ctx, drainTimeout)
		defer cancel()
		n.runUntil(ctx, func() bool { return n.running() == 0 })
	}
	ctx, cancel := context.WithTimeout(n.ctx, leaveTimeout)
	defer cancel()
	if l := n.link; l != nil {
		n.runUntil(ctx, func() bool { return n.link != l || len(n.reports) == 0 })
		answered := false
		goodbye := &wire.Deregister{}
		l.request(goodbye, &goodbye.Request, func(*wire.Reply, *wire.Refusal) { answered = true })
		n.runUntil(ctx, func() bool { return n.link != l || answered })
	}
}
