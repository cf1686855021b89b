// Package node is the daemon that runs agents for a server.
//
// One goroutine owns all state and takes the server's frames in order. Whatever
// can be slow happens elsewhere and comes back to it as a message. It holds to this:
//
//  1. A process starts only after its registration is granted, and at most once for an invocation.
//  2. From the grant on, a launch is in every inventory and probe answer, until
//     its exit is acknowledged and no process is left.
//  3. A result or an exit is sent until it is acknowledged, across links and restarts.
//  4. Having no record of a launch proves nothing. The node looks for its processes.
package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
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
	cfg     Config
	log     zerolog.Logger
	sup     *supervisor.Supervisor
	dialer  *dialer
	witness events.Witness
	// tempDir is the TMPDIR that the node makes again if it is removed, or "".
	tempDir string

	// ctx ends when Run returns, which waits for background.
	ctx        context.Context
	background sync.WaitGroup
	// calls brings work back to the loop.
	calls chan func()

	profile events.NodeProfile
	// trouble says why the node can start nothing, or is nil. Only the loop sets it.
	trouble atomic.Pointer[string]
	// link is nil between links.
	link *link
	// launches are by agent id.
	launches map[string]*launch
	// reports holds the frames that the server has yet to acknowledge, oldest first.
	reports []*report
	// logReads and terminalCalls count the requests in progress.
	logReads      int
	terminalCalls int
	// removals holds the removals of worktrees that are in progress, by folder.
	removals map[string]*removal
	gauge    gauge
	// cgroup is the one that was delegated to the node, if any.
	cgroup string

	heartbeats, inventories *time.Ticker
	// heardAt is when the server last answered, on a clock that counts sleep.
	heardAt time.Duration
	// leaving says that the node takes no more spawns.
	leaving bool
	// failure is why the node cannot go on.
	failure error
	// resigned is true if the agents in the data directory belong to another daemon, so this one must not stop
	// them.
	resigned bool
}

// Run runs a node until ctx ends, and then returns nil. It returns an error if the node cannot start or the server
// refuses it for good.
func Run(ctx context.Context, cfg Config) error {
	cfg, err := cfg.complete()
	if err != nil {
		return err
	}
	sealDescriptors()
	sup, err := supervisor.Open(cfg.DataDir, cfg.ShimCommand, cfg.LogCapBytes)
	if err != nil {
		return err
	}
	defer sup.Close()
	dialer, err := newDialer(cfg, sup.Folder)
	if err != nil {
		return err
	}
	defer dialer.receipt.save()
	witness, err := newWitness(dialer.id.MachineID, sup.Path())
	if err != nil {
		return err
	}
	agents, err := sup.TakeBack(witness)
	if err != nil {
		return err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	n := &node{
		cfg: cfg, log: cfg.Log, sup: sup, dialer: dialer, ctx: life, calls: make(chan func()), launches: map[string]*launch{},
		heartbeats: time.NewTicker(cfg.Heartbeat), inventories: time.NewTicker(inventoryEvery),
		witness: witness, tempDir: ownTempDir(), heardAt: cfg.uptime(),
	}
	n.removals, n.cgroup = map[string]*removal{}, n.findCgroup()
	defer n.background.Wait()
	defer end()

	for _, agent := range agents {
		n.log.Info().Str("agent", agent.Name).Str("agent_id", agent.AgentID).Msg("agent taken back")
		n.observe(n.hold(agent), agent.Initial)
	}
	if err := n.checkOwner(supervisor.Owner{Workspace: dialer.workspace()}, dialer.formerOwner); err != nil {
		return err
	}
	if cfg.CAPEM != "" {
		_ = sup.Keep(caFile, []byte(cfg.CAPEM)) // The upkeep tries again, and reports.
	}
	n.setTrouble(n.upkeep(true))
	n.background.Go(n.keepMending)
	n.profile = describe(ctx, cfg, events.NodeProfile{})
	n.logProblems()
	n.warnOfBlindTyping()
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
			n.checkCutOff()
			n.heartbeat()
			n.measure()
		case <-n.inventories.C:
			n.sendInventory()
		case <-ctx.Done():
			return
		}
	}
}

// onLoop runs `call` on the node's loop, unless the node has ended.
func (n *node) onLoop(call func()) {
	select {
	case n.calls <- call:
	case <-n.ctx.Done():
	}
}

func (n *node) handle(frame wire.Frame) {
	n.link.unanswered = false // Any frame shows that the link lives. On a slow one, the heartbeat's answer may be far behind.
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
	case *wire.TerminalRequest:
		n.useTerminal(f)
	}
}

func (n *node) answered(id string, reply *wire.Reply, refusal *wire.Refusal) {
	n.heard()
	if reply != nil {
		n.dialer.receipt.note(reply.Receipt)
	}
	if answer, ok := n.link.awaited[id]; ok {
		delete(n.link.awaited, id)
		answer(reply, refusal)
	}
}

func (n *node) relink(again bool) {
	profile := n.advertised()
	n.background.Go(func() {
		l, err := n.dialer.dial(n.ctx, profile, again)
		n.onLoop(func() {
			if err == nil {
				if err = n.checkOwner(l.owner(), n.dialer.formerOwner); err == nil {
					n.linked(l)
					return
				}
				l.close(err)
			}
			n.failure = err
			if l != nil || errors.Is(err, fault.NodeCloned) {
				n.resign(err)
			}
		})
	})
}

func (n *node) linked(l *link) {
	n.log.Info().Str("url", l.url).Str("node", l.registration.Name).Str("node_id", l.registration.NodeID).Msg("linked")
	n.link = l
	n.warnOfIgnoredRights(l)
	n.heard()
	n.heartbeats.Reset(n.cfg.Heartbeat)
	n.inventories.Reset(inventoryEvery)
	n.advertise()
	for _, launch := range n.launches {
		n.relayActivity(launch)
	}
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
	if errors.Is(cause, errUnanswered) { // A paused server still accepts connections, and would stall the next attempt too.
		n.dialer.moveOn()
	}
	n.link = nil
	n.relink(true)
}

// heartbeat sends a heartbeat, or closes the link if nothing has arrived since the last one. The server allows
// three periods of silence, so that leaves one period in which to link again.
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

// checkCutOff stops the agents if the server has not answered for StopAfter. It is asked at
// each heartbeat, since a timer would stand still while the machine sleeps.
func (n *node) checkCutOff() {
	if now := n.cfg.uptime(); n.cfg.StopAfter > 0 && now-n.heardAt >= n.cfg.StopAfter {
		n.heardAt = now
		n.stopAll(fmt.Sprintf("the node stopped it after %s without its server (stop_after)", n.cfg.StopAfter))
	}
}

// heard notes an answer from the server. It checks for a cut-off first, so that an answer just after a long sleep
// cannot hide one.
func (n *node) heard() {
	n.checkCutOff()
	n.heardAt = n.cfg.uptime()
}

// resign ends the daemon, and leaves the agents in its directory as they are.
func (n *node) resign(why error) { n.failure, n.resigned = why, true }

func (n *node) sendInventory() {
	if n.link != nil {
		inventory := &wire.Inventory{Agents: n.held()}
		n.link.request(inventory, &inventory.Request, nil)
	}
}

// leave stops the agents if StopAgentsOnExit is set, and tells the server that the node is going.
func (n *node) leave() {
	n.leaving = true
	if n.cfg.StopAgentsOnExit && !n.resigned {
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
