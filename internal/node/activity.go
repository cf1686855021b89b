package node

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/wire"
)

// This file carries each shim's observations to the server. The daemon keeps none: a shim
// holds them until they are acknowledged, and every link starts over from what it holds.

// relay tracks the forwarding of one agent's observations over one link.
type relay struct {
	link *link
	stop context.CancelFunc
	// finished says that the agent's last observations have been sent.
	finished bool
}

// relayActivity starts forwarding an agent's observations on the present link. Call it when the agent's status or
// the link changes. For an agent that has ended it sends the last observations at once, so that they arrive before
// the exit.
func (n *node) relayActivity(l *launch) {
	link := n.link
	if link == nil || !slices.Contains(link.features, wire.CapSteer) || l.status.PID == 0 {
		return
	}
	if l.relay.link != link {
		ctx, stop := context.WithCancel(link.ctx)
		l.relay = relay{link: link, stop: stop}
		if l.status.Exit == nil {
			n.background.Go(func() { n.followActivity(ctx, link, l) })
		}
	}
	if l.status.Exit != nil && !l.relay.finished {
		l.relay.finished = true
		l.relay.stop()
		for entries := range slices.Chunk(l.Shim().LastEntries(), wire.MaxObservations) {
			frame := observed(l.AgentID, entries)
			link.request(frame, &frame.Request, nil)
		}
	}
}

func (n *node) followActivity(ctx context.Context, link *link, l *launch) {
	for acknowledged := uint64(0); ctx.Err() == nil; {
		outcome, err := l.Shim().Observe(ctx, acknowledged)
		if outcome.Failure != nil { // A shim of the first release cannot observe, so the agent's activity stays unknown.
			return
		}
		entries := outcome.Entries
		if err == nil && n.sendObserved(ctx, link, observed(l.AgentID, entries)) {
			acknowledged = entries[len(entries)-1].Seq
			continue
		}
		select {
		case <-time.After(resendAfter):
		case <-ctx.Done():
		}
	}
}

// sendObserved reports whether the server has taken the frame, or refused it for good.
func (n *node) sendObserved(ctx context.Context, link *link, frame *wire.Observed) bool {
	settled := make(chan bool, 1)
	n.onLoop(func() {
		link.request(frame, &frame.Request, func(_ *wire.Reply, refusal *wire.Refusal) {
			again := refusal != nil && refusal.Code.Info().Retryable
			if refusal != nil && !again {
				n.log.Warn().Str("agent_id", frame.AgentID).Str("code", string(refusal.Code)).Str("reason", refusal.Message).Msg("activity refused")
			}
			settled <- !again
		})
	})
	select {
	case ok := <-settled:
		return ok
	case <-ctx.Done():
		return false
	}
}

func observed(agentID string, entries []activity.Entry) *wire.Observed {
	frame := &wire.Observed{AgentID: agentID}
	for _, e := range entries {
		e.AgeMs = max(time.Since(e.At).Milliseconds(), 0)
		frame.Observations = append(frame.Observations, e.Observation)
	}
	return frame
}

// warnOfBlindTyping names the terminal harnesses that may be typed to while they show a dialog.
func (n *node) warnOfBlindTyping() {
	for _, name := range slices.Sorted(maps.Keys(n.cfg.Harnesses)) {
		if h := n.cfg.Harnesses[name]; h.Terminal && !h.HasSource() && h.Ready != harness.ReadyActivity && h.Mail != harness.MailOff {
			n.log.Warn().Str("harness", name).Msg(`the harness names no source of activity: unless its program reports by itself, mail is typed with Enter ` +
				`whatever the screen shows, and can answer a dialog. Use a preset, give it idle and blocked patterns, or set mail = "off"`)
		}
	}
}
