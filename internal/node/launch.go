package node

import (
	"maps"
	"slices"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/wire"
)

// launch is an agent that the node holds, with what the server has been told of it.
type launch struct {
	*supervisor.Agent
	status supervisor.Status
	// result is the spawn's, once it has one.
	result *wire.Result
	// releases are the invocations that wait for the stop in progress.
	releases []string
	// exitReported is true once the exit is queued in a report, and exitAcknowledged once the server has answered
	// that.
	exitReported, exitAcknowledged bool
	inbox                          inbox
	worktreeReported               bool
	usage                          usage
	relay                          relay
	// lastAct is closed once the latest prompt, answer or interrupt has reached the shim.
	lastAct chan struct{}
}

func (n *node) hold(agent *supervisor.Agent) *launch {
	l := &launch{Agent: agent}
	n.launches[agent.AgentID] = l
	return l
}

func (n *node) held() []wire.Held {
	held := make([]wire.Held, 0, len(n.launches))
	for _, id := range slices.Sorted(maps.Keys(n.launches)) {
		l := n.launches[id]
		held = append(held, wire.Held{AgentID: id, Name: l.Name, InvocationID: l.InvocationID, Exited: l.exitReported && !l.exitAcknowledged})
	}
	return held
}

// running counts the agents whose own process has not ended.
func (n *node) running() (count int) {
	for _, l := range n.launches {
		if l.status.Exit == nil {
			count++
		}
	}
	return count
}

func (n *node) stopAll(why string) {
	for _, l := range n.launches {
		if !l.status.Gone() {
			n.log.Info().Str("agent", l.Name).Str("why", why).Msg("stopping agent")
			l.Stop(shim.Stop{GraceMs: shim.DefaultGraceMs, Detail: why})
		}
	}
}

// observe tells the server whatever is new in an agent's status.
func (n *node) observe(l *launch, status supervisor.Status) {
	if exit := status.Exit; exit != nil && l.status.Exit == nil {
		event := n.log.Info().Str("agent", l.Name).Str("agent_id", l.AgentID)
		event.RawJSON("exit", wire.JSON(wire.Exit{Code: exit.Code, Signal: exit.Signal, Detail: exit.Detail, RanMs: exit.RanMs})).Msg("agent exited")
	}
	l.status = status
	l.addMeasured()
	n.reportWorktree(l)
	n.relayActivity(l)
	if l.result == nil && l.InvocationID != "" {
		n.answerSpawn(l)
	}
	if status.Gone() || len(status.Survivors) > 0 {
		n.answerReleases(l)
	}
	// While processes survive, a released agent's exit is held back, because the server would take it for the
	// release's success.
	if status.Exit != nil && !l.exitReported && (status.Gone() || !status.Exit.Stopped) {
		n.reportExit(l)
	}
	n.forgetIfDone(l)
}

func (n *node) answerSpawn(l *launch) {
	switch status := l.status; {
	case status.Stable:
		spawned := wire.Spawned{Spawned: true, Stable: true, PID: status.PID, LogPath: l.LogPath()}
		l.result = &wire.Result{InvocationID: l.InvocationID, Output: wire.JSON(spawned)}
	case status.NotReady != nil:
		failure := fault.New(fault.SpawnNotReady, "%s", status.NotReady.Detail)
		failure.LogPath, failure.LogTail = l.LogPath(), status.NotReady.Screen
		l.result = new(failed(l.InvocationID, failure))
	default:
		return
	}
	if l.Answered {
		return
	}
	n.reportResult(*l.result, func(bool) {
		if l.status.Exit == nil {
			l.MarkAnswered()
		}
	})
}

func (n *node) reportExit(l *launch) {
	l.exitReported = true
	frame := &wire.AgentDeregister{AgentID: l.AgentID, Name: l.Name, Exit: l.status.Exit}
	n.report(&report{frame, &frame.Request, func(bool) {
		l.exitAcknowledged = true
		n.forgetIfDone(l)
	}})
}

func (n *node) forgetIfDone(l *launch) {
	if !l.status.Gone() || !l.exitAcknowledged || n.launches[l.AgentID] != l {
		return
	}
	delete(n.launches, l.AgentID)
	if err := n.sup.Forget(l.Agent); err != nil {
		n.log.Warn().Err(err).Str("agent_id", l.AgentID).Msg("cannot remove an exited agent's files")
	}
}
