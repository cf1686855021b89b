package supervisor

import (
	"cmp"
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/proc"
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
	// These four are as in [shim.State].
	Shim         proc.ID
	StartedAt    time.Time
	Worktree     string
	WorktreeMark string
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

	// unrecorded is true if the node had no record of the launch, and learnt of it from the server.
	unrecorded bool

	// saving guards the launch's file, `saved`, which is what the file should hold, and `forgotten`, after which it
	// must not be written again.
	saving    sync.Mutex
	saved     Launch
	forgotten bool

	mu sync.Mutex
	// known is the part of state that other goroutines need.
	known processes
	// stop is the latest request to stop, if any. It is kept in case the shim dies before carrying it out.
	stop *shim.Stop
	// tookOver says that the daemon has stopped the agent without its shim, which then does not know why.
	tookOver bool
	// stopAsked is signalled when `stop` is set, to wake standIn.
	stopAsked chan struct{}
	// unreachable is signalled when a call to the shim fails, to wake guard.
	unreachable chan struct{}
}

type processes struct {
	Shim, Agent proc.ID
	// SeenAt is when the agent was last seen alive.
	SeenAt proc.Tick
}

func (s *Supervisor) newAgent(launch Launch) *Agent {
	return &Agent{
		Launch: launch, saved: launch, sup: s, shim: shim.Handle{Dir: s.agentDir(launch.AgentID)}, logDir: s.logDir(launch.AgentID),
		shimGone: make(chan struct{}), stopAsked: make(chan struct{}, 1), unreachable: make(chan struct{}, 1),
	}
}

// LogPath is the file that has the agent's latest output.
func (a *Agent) LogPath() string { return agentlog.Path(a.logDir) }

// MarkAnswered records, in the background, that the spawn's result need not be sent again. If that fails, the next
// daemon sends the result once more.
func (a *Agent) MarkAnswered() {
	a.sup.watchers.Go(func() {
		known, _ := a.noteIfAlive()
		_ = a.save(func(l *Launch) { l.Answered, l.Process = true, known.Agent })
	})
}

// save changes the launch on disk, and makes its directory if that is missing.
func (a *Agent) save(change func(*Launch)) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	if a.forgotten {
		return nil
	}
	change(&a.saved)
	if err := makeDir(a.shim.Dir); err != nil {
		return err
	}
	return restore(filepath.Join(a.shim.Dir, launchFile), wire.JSON(a.saved))
}

// Running reports whether the launch is known to have a process, and returns the pid to which TERM can be sent to
// end it.
func (a *Agent) Running() (pid int, running bool) {
	known, alive := a.noteIfAlive()
	if known.Shim.Alive() {
		return known.Shim.PID, true
	}
	return known.Agent.PID, alive
}

func (a *Agent) standingStop() *shim.Stop {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.stop
}

func signal(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

// Stop begins to end the agent. A Change follows when it is gone, or when processes have survived.
func (a *Agent) Stop(stop shim.Stop) {
	a.mu.Lock()
	a.stop = &stop
	known := a.known
	a.mu.Unlock()
	signal(a.stopAsked)
	ctx := a.sup.ctx
	a.sup.watchers.Go(func() {
		if known.Shim.Suspended() {
			shim.Nudge(known.Shim)
		}
		for a.shim.Stop(ctx, stop) != nil {
			signal(a.unreachable)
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
	guarding, stopGuarding := context.WithCancel(ctx)
	defer stopGuarding()
	a.sup.watchers.Go(func() { a.guard(guarding) })
	for following := true; following; following = a.state.Exit == nil && a.findShim() {
		if !a.followShim(ctx) {
			return
		}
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
			a.learn(state)
			// The final state is held back until the shim itself has ended, so that "gone" covers the shim too.
			if state.Exit == nil && len(state.Survivors) == 0 {
				a.publish(ctx)
			}
		})
		a.catchUp()
		wait, cancel := context.WithTimeout(ctx, retryAfter)
		ended := shim.Absent(err) || a.state.Exit != nil
		if a.state.Shim.PID != 0 {
			ended = a.state.Shim.Wait(wait)
		} else if !ended {
			<-wait.Done()
		}
		cancel()
		if ended {
			a.catchUp()
			return true
		}
	}
	return false
}

// findShim looks in the process table for a shim that the files did not lead to, and reports whether there is one.
func (a *Agent) findShim() bool {
	state := a.state
	if state.Shim = a.leader(shim.MarkOfShim(a.Mark)); state.Shim.PID == 0 {
		return false
	}
	a.learn(state)
	a.mend(state.Shim)
	return true
}

// learn takes a newer state.
func (a *Agent) learn(state shim.State) {
	a.state = state
	a.mu.Lock()
	a.known.Shim, a.known.Agent = state.Shim, state.Agent
	a.mu.Unlock()
	a.noteIfAlive()
}

// catchUp reads any state that the shim recorded but did not get to send. It ignores a record that is older than
// what was sent, as on a full disk.
func (a *Agent) catchUp() {
	recorded, err := a.shim.Recorded()
	ofAnotherShim := recorded.Shim != a.state.Shim && a.state.Shim.Alive()
	if err == nil && !ofAnotherShim && a.state.Exit == nil && (recorded.Stable || !a.state.Stable) {
		a.learn(recorded)
	}
}

func (a *Agent) status() Status {
	status := Status{PID: a.state.Agent.PID, Stable: a.state.Stable, NotReady: a.state.NotReady}
	status.Shim, status.StartedAt = a.state.Shim, a.state.StartedAt
	status.Worktree, status.WorktreeMark = a.state.Worktree, a.state.WorktreeMark
	for _, id := range a.state.Survivors {
		status.Survivors = append(status.Survivors, id.PID)
	}
	if a.state.Exit != nil {
		status.Exit = new(*a.state.Exit)
		status.Exit.Survivors = status.Survivors
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.tookOver && a.stop != nil {
			status.Exit.Stopped, status.Exit.Detail = a.stop.Released, cmp.Or(status.Exit.Detail, a.stop.Detail)
		}
	}
	return status
}

func (a *Agent) publish(ctx context.Context) {
	select {
	case a.sup.changes <- Change{a, a.status()}:
	case <-ctx.Done():
	}
}
