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
	foundRunning := a.state.Agent.Alive()
	for !a.status().Gone() {
		watched := a.state.Survivors
		if len(watched) == 0 && a.state.Stable { // A spawn that nobody can confirm any more is ended at once.
			watched = []proc.ID{a.state.Agent}
		}
		a.awaitEndOrStop(ctx, watched)
		if ctx.Err() != nil {
			return
		}
		a.mu.Lock()
		stop := *cmp.Or(a.stop, &shim.Stop{GraceMs: shim.SweepGraceMs})
		a.mu.Unlock()

		grace, cancel := context.WithTimeout(ctx, stop.Grace())
		a.state.Survivors = proc.Family{Roots: append(a.state.Survivors, a.state.Agent), Mark: proc.Mark(a.Mark)}.Stop(grace)
		cancel()
		if a.state.Exit == nil && !a.state.Agent.Alive() {
			a.state.Exit = a.lostExit(stop, foundRunning)
		}
		_ = a.shim.Record(a.state) // Without it, the next daemon finds the same again.
		a.publish(ctx)
	}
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
func (a *Agent) lostExit(stop shim.Stop, foundRunning bool) *wire.Exit {
	exit := &wire.Exit{
		PID: a.state.Agent.PID, Stable: a.state.Stable, Stopped: stop.Released,
		LogPath: a.LogPath(), LogTail: agentlog.Tail(a.logDir, wire.MaxTextBytes),
	}
	switch {
	case a.state.Agent.PID == 0:
		exit.Detail = "the process did not start: its shim or the node ended first"
	case !a.state.Agent.ThisBoot():
		exit.Detail = "the machine restarted, so the exit status is lost"
	default:
		exit.Detail = cmp.Or(stop.Detail, "its shim ended before it did, so the exit status is lost")
	}
	a.shim.ReadResult(exit)
	if foundRunning {
		exit.RanMs = max(time.Since(a.state.StartedAt).Milliseconds(), 0)
	}
	return exit
}
