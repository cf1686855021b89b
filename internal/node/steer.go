package node

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

// This file passes prompts, answers, interrupts and uses of the terminal to the agent's shim,
// which decides on them. Each lasts only as long as its link: the server repeats an invocation
// on the next one, and the shim gives a repeat the outcome of the first.

// maxTerminalCalls bounds the requests for terminals that wait at one time.
const maxTerminalCalls = 1024

func (n *node) steer(f *wire.Invoke) {
	link, act := n.link, shim.Act{InvocationID: f.InvocationID, Action: f.Action}
	if err := json.Unmarshal(f.Input, &act.Steer); err != nil {
		n.reportFailure(f.InvocationID, fault.New(fault.InvalidRequest, "the input is malformed: %v", err))
		return
	}
	l := n.launches[act.AgentID]
	if l == nil || l.status.Exit != nil {
		n.reportFailure(f.InvocationID, fault.New(fault.AgentGone, "the agent has exited"))
		return
	}
	// Each act waits until the one before it has reached the shim, so that prompts keep their order.
	before, begun := l.lastAct, make(chan struct{})
	l.lastAct = begun
	n.background.Go(func() {
		markBegun := sync.OnceFunc(func() { close(begun) })
		defer markBegun()
		if before != nil {
			<-before
		}
		outcome, ok := passAct(link.ctx, l.Shim(), act, markBegun)
		if !ok || outcome.Failure == nil && act.Action == events.ActionPrompt { // A prompt that was taken gets no result: the end of its turn completes it.
			return
		}
		result := wire.Result{InvocationID: act.InvocationID}
		if outcome.Failure != nil {
			result = failed(act.InvocationID, outcome.Failure)
		} else if act.Action == events.ActionInterrupt {
			result.Output = wire.JSON(api.InterruptOutput{Interrupted: outcome.Interrupted})
		}
		n.onLoop(func() { n.reportResult(result, nil) })
	})
}

// passAct tries until the shim gives an outcome. It reports false if the link or the act's time
// ends first, as when the agent has exited. The server then ends the invocation by itself.
func passAct(ctx context.Context, to shim.Handle, act shim.Act, begun func()) (shim.Outcome, bool) {
	deadline := time.Now().Add(time.Duration(act.WithinMs) * time.Millisecond)
	for failures := 0; ctx.Err() == nil && time.Now().Before(deadline); failures++ {
		act.WithinMs = time.Until(deadline).Milliseconds()
		if outcome, err := to.Act(ctx, act, begun); err == nil {
			return outcome, true
		}
		if state, err := to.Recorded(); failures > 0 && (err != nil || state.Exit != nil) {
			break
		}
		select {
		case <-time.After(resendAfter):
		case <-ctx.Done():
		}
	}
	return shim.Outcome{}, false
}

func (n *node) useTerminal(f *wire.TerminalRequest) {
	link, l := n.link, n.launches[f.AgentID]
	gone := &wire.TerminalReply{CallID: f.CallID, Failure: fault.New(fault.AgentGone, "the agent has exited")}
	if f.Op == wire.OpRead {
		gone.Ended, gone.Failure = true, nil
	}
	if keep := link.viewers[f.Viewer]; keep != nil && f.Op == wire.OpDetach {
		keep()
		delete(link.viewers, f.Viewer)
	}
	switch {
	case l == nil || l.status.Exit != nil:
		link.send(gone)
		return
	case n.terminalCalls >= maxTerminalCalls && f.Op != wire.OpDetach:
		link.send(&wire.TerminalReply{CallID: f.CallID, Failure: fault.New(fault.Unavailable, "the node is already serving %d requests for terminals", maxTerminalCalls)})
		return
	case f.Op == wire.OpAttach && link.viewers[f.Viewer] == nil:
		link.viewers[f.Viewer] = context.AfterFunc(link.ctx, func() {
			ctx, cancel := context.WithTimeout(context.Background(), leaveTimeout)
			defer cancel()
			_, _ = l.Shim().Terminal(ctx, wire.TerminalRequest{Op: wire.OpDetach, Viewer: f.Viewer}) // Failing that, the shim forgets it in time.
		})
	}
	n.terminalCalls++
	n.background.Go(func() {
		outcome, err := l.Shim().Terminal(link.ctx, *f)
		reply := &wire.TerminalReply{CallID: f.CallID, Screen: outcome.Screen, Data: outcome.Data, Ended: outcome.Ended, Failure: outcome.Failure}
		if err != nil {
			reply = gone
			if state, unread := l.Shim().Recorded(); unread != nil || state.Agent.Alive() {
				reply = &wire.TerminalReply{CallID: f.CallID, Failure: fault.New(fault.Unavailable, "the agent's shim did not answer: %v", err)}
			}
		}
		if reply.Screen != nil {
			reply.Screen.AgentID = f.AgentID
		}
		link.send(reply)
		n.onLoop(func() { n.terminalCalls-- })
	})
}
