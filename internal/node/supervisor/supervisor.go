// Package supervisor keeps a node's agents in its data directory:
//
//	lock                     held by the one daemon that uses the directory
//	agents/<id>/launch.json  written before the process starts, removed once its exit is acknowledged
//	agents/<id>/…            the shim's files
//	logs/<id>/               the output, kept for a time after the exit
//
// Invariant: an agent is reported gone only on evidence, never because its shim or its
// files are. Other programs may remove or change any of these at any time.
package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

const (
	agentsDir  = "agents"
	logsDir    = "logs"
	launchFile = "launch.json"
)

// Launch is the daemon's record of an agent.
type Launch struct {
	Format       int    `json:"format"`
	AgentID      string `json:"agent_id"`
	Name         string `json:"name"`
	InvocationID string `json:"invocation_id"`
	// Mark is the environment entry that the agent's processes inherit.
	Mark string `json:"mark"`
	// Process is the agent's own process. It is saved once the spawn is answered, in case the shim's state is
	// lost.
	Process proc.ID `json:"process,omitzero"`
	// MarkGuessed says that the true mark was lost with the launch's files.
	MarkGuessed bool  `json:"mark_guessed,omitempty"`
	Owner       Owner `json:"owner,omitzero"`
	// WorktreeDir is the folder of the worktree that it runs in, if any.
	WorktreeDir string `json:"worktree_dir,omitempty"`
	// Answered says that the server has acknowledged the spawn's result.
	Answered bool `json:"answered,omitempty"`
}

// Owner is the node that a launch was granted to.
type Owner struct {
	// Workspace is the part that all of a workspace's tokens share.
	Workspace string `json:"workspace,omitempty"`
	NodeID    string `json:"node_id,omitempty"`
	NodeName  string `json:"node_name,omitempty"`
}

// Change is news of an agent.
type Change struct {
	Agent  *Agent
	Status Status
}

// Supervisor starts agents and watches them. TakeBack, Start, Recover, Forget and Close are for one goroutine.
type Supervisor struct {
	*Folder
	witness     events.Witness
	shimCommand []string
	// shimIsSelf says that shimCommand named the daemon's own program when it started.
	shimIsSelf  bool
	logCapBytes int64
	changes     chan Change
	archive     archive

	ctx      context.Context
	cancel   context.CancelFunc
	watchers sync.WaitGroup
}

// Open locks a data directory. TakeBack must follow.
func Open(dir string, shimCommand []string, logCapBytes int64) (*Supervisor, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Supervisor{
		Folder: &Folder{dir: dir, kept: map[string][]byte{}}, logCapBytes: logCapBytes, changes: make(chan Change),
		shimCommand: shimCommand, shimIsSelf: isRunningProgram(shimCommand[0]),
	}
	if err := s.Mend(); err != nil {
		s.unlock()
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

// Changes carries the news of every agent. In an agent's last Change, [Status.Gone] is true.
func (s *Supervisor) Changes() <-chan Change { return s.changes }

var idLetters = regexp.MustCompile(`^[\w-]+$`)

// validID reports whether an agent's id is safe as a file's name.
func validID(id string) bool { return len(id) <= 128 && idLetters.MatchString(id) }

func checkID(agentID string) error {
	if !validID(agentID) {
		return fmt.Errorf("%.64q is not an agent id", agentID)
	}
	return nil
}

// Start records a launch and starts its process, both in the background. With an error, nothing was started.
func (s *Supervisor) Start(launch Launch, spec shim.Spec) (*Agent, error) {
	program, err := s.ShimProgram()
	if err := errors.Join(err, checkID(launch.AgentID)); err != nil {
		return nil, err
	}
	launch.Format, launch.Mark = shim.Format, markOf(s.witness.MachineID, launch.AgentID)
	a := s.newAgent(launch)
	if err := os.Mkdir(a.shim.Dir, 0o700); err != nil {
		return nil, err
	}
	spec.Mark, spec.LogDir, spec.LogCapBytes = launch.Mark, a.logDir, s.logCapBytes
	s.watchers.Go(func() {
		if err := a.start(program, spec); err != nil {
			a.state.Exit = &wire.Exit{Detail: "the process did not start: " + err.Error(), NodeFault: true}
		}
		a.watch(s.ctx)
	})
	return a, nil
}

// start writes the launch to disk, and only then starts its shim.
func (a *Agent) start(program string, spec shim.Spec) error {
	if err := errors.Join(os.MkdirAll(a.logDir, 0o700), a.save(func(*Launch) {})); err != nil {
		return err
	}
	reap, err := a.shim.Start(program, a.sup.shimCommand, spec)
	if err != nil {
		return fmt.Errorf("starting its shim: %w", err)
	}
	go func() {
		// To wait for a child takes a thread, so that is put off until the shim has ended or is no longer watched.
		select {
		case <-a.shimGone:
		case <-a.sup.ctx.Done():
		}
		reap()
	}()
	return nil
}

// Forget drops an agent that is gone, and keeps its log for as long as there is room.
func (s *Supervisor) Forget(a *Agent) error {
	s.archive.add(a.logDir)
	a.saving.Lock()
	defer a.saving.Unlock()
	a.forgotten = true
	// If the daemon crashes before this, the next one finds no process and repeats an exit that the server already
	// has.
	return os.RemoveAll(a.shim.Dir)
}

// Close stops watching and frees the directory. The agents run on.
func (s *Supervisor) Close() {
	s.cancel()
	s.watchers.Wait()
	s.unlock()
}

func (s *Supervisor) agentDir(id string) string { return s.Path(agentsDir, id) }
func (s *Supervisor) logDir(id string) string   { return s.Path(logsDir, id) }
