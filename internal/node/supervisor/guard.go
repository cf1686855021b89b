package supervisor

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

const (
	// guardEvery is how often an agent's shim and files are checked. It must be well under the time for which
	// package proc trusts a session that was last seen alive.
	guardEvery = 3 * time.Second
	// shimPatience is how long a shim with work to do may give no answer.
	shimPatience = 5 * time.Second
)

// guard watches over a shim that is alive but may not be working. It repairs what other programs do to the shim
// and its files, and takes over its work if it cannot be made to answer.
func (a *Agent) guard(ctx context.Context) {
	for {
		select {
		case <-time.After(guardEvery):
		case <-a.unreachable:
		case <-ctx.Done():
			return
		}
		known, alive := a.noteIfAlive()
		if a.logFinished() {
			continue
		}
		if known.Shim.PID == 0 { // It has said nothing so far, and has left no state.
			known.Shim = a.leader(shim.MarkOfShim(a.Mark))
		}
		if known.Shim.Suspended() || !a.filesIntact() && known.Shim.Alive() {
			a.mend(known.Shim)
		}
		due := a.standingStop() != nil || known.Agent.Start != 0 && !alive
		if due && known.Shim.Alive() && !a.shimAnswers(ctx, known.Shim) {
			a.takeOver(ctx, known.Shim)
		}
	}
}

// noteIfAlive returns what is known of the processes, and whether the agent's own process is alive. If it is, the
// time is recorded, since its session id cannot have been reused by then.
func (a *Agent) noteIfAlive() (known processes, alive bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	now := proc.Now()
	if alive = a.known.Agent.Alive(); alive {
		a.known.SeenAt = now
	}
	return a.known, alive
}

func (a *Agent) filesIntact() bool {
	a.saving.Lock()
	defer a.saving.Unlock()
	launch, err := os.Stat(filepath.Join(a.shim.Dir, launchFile))
	if err != nil || launch.Size() != int64(len(wire.JSON(a.saved))) {
		return false
	}
	_, err = os.Stat(a.LogPath())
	return err == nil && a.shim.Intact()
}

// mend restores the agent's directory and launch file if need be, and nudges the shim to restore its own files.
func (a *Agent) mend(itsShim proc.ID) {
	_ = a.save(func(*Launch) {}) // The node reports a directory that cannot be written.
	shim.Nudge(itsShim)
}

// shimAnswers reports false if the shim lives and cannot be brought to say anything.
func (a *Agent) shimAnswers(ctx context.Context, id proc.ID) bool {
	// We count tries instead of time, because time also passes while the daemon itself is held up.
	for range shimPatience / retryAfter / 2 {
		attempt, cancel := context.WithTimeout(ctx, 2*retryAfter)
		err := a.shim.Ping(attempt)
		if err != nil && id.Alive() {
			a.mend(id)
			id.Wait(attempt)
		}
		cancel()
		if err == nil || !id.Alive() || ctx.Err() != nil {
			return true
		}
	}
	return false
}

// takeOver stops the agent without its shim. A shim that is only out of reach then
// records the exit and ends. One that is stuck is killed, and standIn goes on from there.
func (a *Agent) takeOver(ctx context.Context, id proc.ID) {
	a.mu.Lock()
	a.tookOver = true
	a.mu.Unlock()
	family := a.family()
	family.Parent = id
	a.stopFamily(ctx, family)
	wait, cancel := context.WithTimeout(ctx, shimPatience)
	defer cancel()
	if !id.Wait(wait) && ctx.Err() == nil {
		_ = id.Signal(syscall.SIGKILL) // If it lives on, the next round tries again.
	}
}

// pause reports false if ctx was done first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
