// Package supervisor keeps a node's agents in its data directory:
//
//	lock                     held by the one daemon that uses the directory
//	agents/<id>/launch.json  written before the process starts, removed once its exit is acknowledged
//	agents/<id>/…            the shim's files
//	logs/<id>/               the output, kept for a time after the exit
//
// Invariant: an agent is reported gone only on evidence, never because its shim is.
package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/wire"
)

const launchFile = "launch.json"

// Launch is the daemon's record of an agent.
type Launch struct {
	Format       int    `json:"format"`
	AgentID      string `json:"agent_id"`
	Name         string `json:"name"`
	InvocationID string `json:"invocation_id"`
	// Mark is the environment entry that the agent's processes inherit.
	Mark string `json:"mark"`
	// Answered says that the server has acknowledged the spawn's result.
	Answered bool `json:"answered,omitempty"`
}

// Change is news of an agent.
type Change struct {
	Agent  *Agent
	Status Status
}

// Supervisor starts agents and watches them. Open, Start, Forget and Close are for one goroutine.
type Supervisor struct {
	dir         string
	shimCommand []string
	logCapBytes int64
	lock        *flock.Flock
	changes     chan Change
	archive     archive

	ctx      context.Context
	cancel   context.CancelFunc
	watchers sync.WaitGroup
}

// Open locks a data directory and takes back the agents in it.
func Open(dir string, shimCommand []string, logCapBytes int64) (*Supervisor, []*Agent, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, nil, err
	}
	s := &Supervisor{dir: dir, shimCommand: shimCommand, logCapBytes: logCapBytes, changes: make(chan Change)}
	for _, sub := range []string{s.agentDir(""), s.logDir("")} {
		if err := os.MkdirAll(sub, 0o700); err != nil {
			return nil, nil, fmt.Errorf("data directory: %w", err)
		}
	}
	s.lock = flock.New(filepath.Join(dir, "lock"))
	if locked, err := s.lock.TryLock(); err != nil {
		return nil, nil, fmt.Errorf("locking %s: %w", dir, err)
	} else if !locked {
		return nil, nil, fmt.Errorf("another node is running with the data directory %s: give each node its own", dir)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	agents, err := s.load()
	if err == nil {
		err = s.archive.load(s.logDir(""), agents)
	}
	if err != nil {
		s.Close()
		return nil, nil, err
	}
	for _, a := range agents {
		s.watchers.Go(func() { a.watch(s.ctx) })
	}
	return s, agents, nil
}

func (s *Supervisor) load() ([]*Agent, error) {
	entries, err := os.ReadDir(s.agentDir(""))
	if err != nil {
		return nil, err
	}
	var agents []*Agent
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := s.agentDir(entry.Name())
		launch, err := shim.ReadFile[Launch](filepath.Join(dir, launchFile))
		if errors.Is(err, fs.ErrNotExist) { // A crash while it was being made or removed. It has no process.
			os.RemoveAll(dir)
			continue
		}
		if err != nil {
			return nil, err
		}
		a := s.newAgent(launch)
		if a.state, err = a.shim.Recorded(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		a.Initial = a.status()
		agents = append(agents, a)
	}
	return agents, nil
}

// Changes carries the news of every agent. The last for each has Status.Gone.
func (s *Supervisor) Changes() <-chan Change { return s.changes }

// validID admits the agent ids that are safe as a file's name.
var validID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)

// Start records a launch and starts its process in the background. With an error, nothing was started.
func (s *Supervisor) Start(launch Launch, spec shim.Spec) (*Agent, error) {
	if !validID.MatchString(launch.AgentID) {
		return nil, fmt.Errorf("%.64q is not an agent id", launch.AgentID)
	}
	launch.Format, launch.Mark = shim.Format, "MUSTER_LAUNCH="+rand.Text()
	a := s.newAgent(launch)
	if err := os.Mkdir(a.shim.Dir, 0o700); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(a.logDir, 0o700), a.save(launch)); err != nil {
		os.RemoveAll(a.shim.Dir)
		return nil, err
	}
	spec.Mark, spec.LogDir, spec.LogCapBytes = launch.Mark, a.logDir, s.logCapBytes
	s.watchers.Go(func() {
		if err := a.shim.Start(s.shimCommand, spec); err != nil {
			a.state.Exit = &wire.Exit{Detail: "the process did not start: starting its shim: " + err.Error()}
		}
		a.watch(s.ctx)
	})
	return a, nil
}

// Forget drops an agent that is gone, and keeps its log for as long as there is room.
func (s *Supervisor) Forget(a *Agent) error {
	s.archive.add(a.logDir)
	// The record goes first: a crash in between must not leave a launch without its exit.
	return errors.Join(os.Remove(filepath.Join(a.shim.Dir, launchFile)), os.RemoveAll(a.shim.Dir))
}

// Close stops watching and frees the directory. The agents run on.
func (s *Supervisor) Close() {
	s.cancel()
	s.watchers.Wait()
	s.lock.Close()
}

func (s *Supervisor) agentDir(id string) string { return filepath.Join(s.dir, "agents", id) }
func (s *Supervisor) logDir(id string) string   { return filepath.Join(s.dir, "logs", id) }
