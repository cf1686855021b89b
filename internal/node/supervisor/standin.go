package supervisor

import (
	"cmp"
	"context"
	"time"

	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

// standIn does the work of a shim that has left processes behind, because it was
// killed or because they outlived KILL. It can watch and stop them, but their
// exit status goes to another parent.
func (a *Agent) standIn(ctx context.Context) {
	// A spawn that nobody can confirm any more is ended at once.
	confirmed := a.state.Stable || a.Answered
	if confirmed && a.state.Agent.Start == 0 {
		a.identify()
	}
	foundRunning := a.state.Agent.Alive()
	for !a.status().Gone() {
		watched := a.state.Survivors
		if len(watched) == 0 && confirmed && !a.state.Limited { // An agent with limits is ended too, as nothing enforces them now.
			watched = []proc.ID{a.state.Agent}
		}
		a.awaitEndOrStop(ctx, watched)
		if ctx.Err() != nil {
			return
		}
		family := a.family()
		family.Roots = append(family.Roots, a.state.Survivors...)
		a.state.Survivors = a.stopFamily(ctx, family)
		if a.state.Exit == nil && !a.state.Agent.Alive() {
			a.state.Exit = a.lostExit(foundRunning)
			a.state.Exit.Unproved = a.doubt(family)
		}
		_ = a.shim.Record(a.state) // If this fails, the next daemon reaches the same finding.
		a.publish(ctx)
	}
}

// identify finds the agent's own process when the record of it is lost.
func (a *Agent) identify() {
	state := a.state
	if found := a.leader(proc.Mark(a.Mark)); found.PID != 0 && (state.Agent.PID == 0 || state.Agent.PID == found.PID) {
		state.Agent = found
		a.learn(state)
	}
}

// family returns everything by which the agent's processes can be found without its shim.
func (a *Agent) family() proc.Family {
	known, _ := a.noteIfAlive()
	return proc.Family{Roots: []proc.ID{known.Agent}, Mark: proc.Mark(a.Mark), Session: proc.Session{Leader: known.Agent, SeenAt: known.SeenAt}}
}

// stopFamily stops processes as a shim would, and returns those that outlived KILL.
func (a *Agent) stopFamily(ctx context.Context, family proc.Family) []proc.ID {
	stop := cmp.Or(a.standingStop(), &shim.Stop{GraceMs: shim.SweepGraceMs})
	grace, cancel := context.WithTimeout(ctx, stop.Grace())
	defer cancel()
	members, err := family.Members()
	if err == nil && len(members) == 0 {
		return nil
	}
	family.Roots = append(family.Roots, members...) // They stay members when their parent ends.
	family.Told = family.Session.Leader
	family.Told.AskToEnd(grace, stop.Grace())
	return family.Stop(grace)
}

// doubt says why the node cannot be sure that a family which it has stopped is gone, or returns "".
func (a *Agent) doubt(family proc.Family) string {
	if rebooted := a.state.Shim.PID != 0 && !a.state.Shim.ThisBoot(); a.MarkGuessed && !rebooted {
		return "its launch and its shim are both lost, and with them the mark by which its processes are found"
	}
	return family.Doubt()
}

func (a *Agent) awaitEndOrStop(ctx context.Context, watched []proc.ID) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for _, id := range watched {
			id.Wait(ctx)
		}
	}()
	select {
	case <-ctx.Done():
	case <-a.stopAsked:
	}
}

// lostExit describes an end whose status nobody recorded.
func (a *Agent) lostExit(foundRunning bool) *wire.Exit {
	stop := cmp.Or(a.standingStop(), &shim.Stop{})
	exit := &wire.Exit{
		PID: a.state.Agent.PID, Stable: a.state.Stable, Stopped: stop.Released,
		LogPath: a.LogPath(), LogTail: agentlog.Tail(a.logDir, wire.MaxTextBytes),
	}
	switch {
	case a.unrecorded && !foundRunning && a.state.Shim.PID == 0:
		exit.Detail, exit.Missing = "the node has no record of it, and found no process of it", true
	case a.state.Agent.PID == 0 && a.Answered:
		exit.Detail = "its shim's record is lost, and with it the exit status"
	case a.state.Agent.PID == 0:
		exit.Detail = "the process did not start: its shim or the node ended first"
		exit.NodeFault = !agentlog.Exists(a.logDir) // A shim makes the log before it starts anything.
	case !a.state.Agent.ThisBoot():
		exit.Detail = "the machine restarted, so the exit status is lost"
	case a.state.Limited && foundRunning:
		exit.Detail = "its shim ended, so the node stopped it: nothing else could hold its limits"
	default:
		exit.Detail = cmp.Or(stop.Detail, "its shim ended before it did, so the exit status is lost")
	}
	a.shim.ReadResult(exit)
	if foundRunning && !a.state.StartedAt.IsZero() {
		exit.RanMs = max(time.Since(a.state.StartedAt).Milliseconds(), 0)
	}
	return exit
}
