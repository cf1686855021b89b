package supervisor

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

// retryAfter is the wait before trying again to reach a shim that lives.
const retryAfter = 250 * time.Millisecond

// Status is what is known of an agent's processes.
type Status struct {
	PID      int
	Stable   bool
	NotReady *shim.NotReady
	// Exit is set once the agent's own process has ended.
	Exit *wire.Exit
	// Survivors outlived the last attempt to kill them.
	Survivors []int
}

// Gone reports whether no process of the agent is left.
func (s Status) Gone() bool { return s.Exit != nil && len(s.Survivors) == 0 }

// Agent is one launch on this node.
type Agent struct {
	Launch
	// Initial is the status that the agent was found in, before any Change.
	Initial Status

	sup    *Supervisor
	shim   shim.Handle
	logDir string
	// state belongs to the goroutine in watch.
	state shim.State
	// shimGone is closed when nothing more can be written to the log.
	shimGone chan struct{}

	mu sync.Mutex
	// stop is the request that stands, if any. It is kept in case the shim dies with it.
	stop *shim.Stop
	// stopAsked has a token when stop has been set since the last attempt without a shim.
	stopAsked chan struct{}
}

func (s *Supervisor) newAgent(launch Launch) *Agent {
	return &Agent{
		Launch: launch, sup: s, shim: shim.Handle{Dir: s.agentDir(launch.AgentID)}, logDir: s.logDir(launch.AgentID),
		shimGone: make(chan struct{}), stopAsked: make(chan struct{}, 1),
	}
}

// LogPath is the file that has the agent's latest output.
func (a *Agent) LogPath() string { return agentlog.Path(a.logDir) }

// MarkAnswered records that the spawn's result need not be sent again.
func (a *Agent) MarkAnswered() error {
	launch := a.Launch
	launch.Answered = true
	return a.save(launch)
}

func (a *Agent) save(launch Launch) error {
	return shim.WriteFile(filepath.Join(a.shim.Dir, launchFile), launch)
}

// Stop begins to end the agent. A Change follows when it is gone, or when processes have survived.
func (a *Agent) Stop(stop shim.Stop) {
	a.mu.Lock()
	a.stop = &stop
	a.mu.Unlock()
	select {
	case a.stopAsked <- struct{}{}:
	default:
	}
	ctx := a.sup.ctx
	a.sup.watchers.Go(func() {
		for a.shim.Stop(ctx, stop) != nil {
			select {
			case <-time.After(retryAfter):
			case <-a.shimGone:
				return
			case <-ctx.Done():
				return
			}
		}
	})
}

// Deliver returns once text is in the agent's input, which for an agent that does not read may be never.
func (a *Agent) Deliver(ctx context.Context, seq uint64, id, text string) error {
	return a.shim.Deliver(ctx, seq, id, text)
}

func (a *Agent) watch(ctx context.Context) {
	if !a.followShim(ctx) {
		return
	}
	close(a.shimGone)
	if a.state.Exit != nil || len(a.state.Survivors) > 0 {
		a.publish(ctx)
	}
	if !a.status().Gone() {
		a.standIn(ctx)
	}
}

// followShim passes on the shim's news until it has ended, and reports false if ctx was done first.
func (a *Agent) followShim(ctx context.Context) bool {
	for ctx.Err() == nil {
		err := a.shim.Follow(ctx, func(state shim.State) {
			a.state = state
			// The last word waits for the shim's own end, so that gone means all of it.
			if state.Exit == nil && len(state.Survivors) == 0 {
				a.publish(ctx)
			}
		})
		a.catchUp()
		pause, cancel := context.WithTimeout(ctx, retryAfter)
		ended := shim.Absent(err) || a.state.Exit != nil
		if a.state.Shim.PID != 0 {
			ended = a.state.Shim.Wait(pause)
		} else if !ended {
			<-pause.Done()
		}
		cancel()
		if ended {
			a.catchUp()
			return true
		}
	}
	return false
}

// catchUp reads what the shim recorded and did not get to say. On a full disk it is the record that is behind.
func (a *Agent) catchUp() {
	recorded, err := a.shim.Recorded()
	if err == nil && a.state.Exit == nil && (recorded.Stable || !a.state.Stable) {
		a.state = recorded
	}
}

func (a *Agent) status() Status {
	status := Status{PID: a.state.Agent.PID, Stable: a.state.Stable, NotReady: a.state.NotReady}
	for _, id := range a.state.Survivors {
		status.Survivors = append(status.Survivors, id.PID)
	}
	if a.state.Exit != nil {
		status.Exit = new(*a.state.Exit)
		status.Exit.Survivors = status.Survivors
	}
	return status
}

func (a *Agent) publish(ctx context.Context) {
	select {
	case a.sup.changes <- Change{a, a.status()}:
	case <-ctx.Done():
	}
}
