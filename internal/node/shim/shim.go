package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"

	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/cgroup"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/node/terminal"
	"github.com/muster/muster/internal/wire"
)

type shim struct {
	handle Handle
	spec   Spec
	// adopts says that orphaned descendants become the shim's children.
	adopts bool
	stops  chan Stop
	ready  chan struct{}
	// becomeReady closes ready, once.
	becomeReady func()
	// underWay is closed once the agent is ready and has its task. `unfit` receives the reason if it cannot work.
	underWay chan struct{}
	unfit    chan error

	// connected is closed once `tracker`, `terminal` and `input` are set. `terminal` is nil for an agent on pipes.
	connected chan struct{}
	tracker   *activity.Tracker
	terminal  *terminal.Terminal
	input     *input
	acts      acts

	usage   usage
	numbers numbers
	// cgroup is the agent's own, if the kernel holds its memory limit.
	cgroup cgroup.Group
	// followers counts the connections that are owed the final state.
	followers sync.WaitGroup

	mu    sync.Mutex
	state State
	final bool
	log   *agentlog.Writer
	// changed and grown are closed and replaced when the state and the log move on.
	changed, grown chan struct{}
}

// Main is the whole life of the process `muster shim DIR`.
func Main(dir string) error {
	socket := os.NewFile(listenerFD, socketFile)
	listener, err := net.FileListener(socket)
	if err != nil {
		return errors.New("a shim is started by a node, not by hand")
	}
	socket.Close() // The listener's own copy is closed on exec, so the agent does not inherit it.
	self, err := proc.Identify(os.Getpid())
	if err != nil {
		return err
	}
	s := &shim{
		handle: Handle{dir}, adopts: proc.AdoptOrphans(), state: State{Format: Format, Shim: self},
		stops: make(chan Stop), ready: make(chan struct{}), changed: make(chan struct{}), grown: make(chan struct{}),
	}
	s.becomeReady = sync.OnceFunc(func() { close(s.ready) })
	s.underWay, s.unfit, s.connected = make(chan struct{}), make(chan error, 1), make(chan struct{})
	go s.stopOnSignal(notifySignals())
	go s.mendOnSignal(listener)

	if err := s.run(); err != nil {
		s.failToStart(err)
	}
	s.mu.Lock()
	s.final = true
	wake(&s.changed)
	s.mu.Unlock()
	s.followers.Wait()
	return nil
}

// run returns an error only if no process was started.
func (s *shim) run() (err error) {
	if err := json.NewDecoder(os.Stdin).Decode(&s.spec); err != nil {
		return fmt.Errorf("the node stopped while it was starting the agent: %w", err)
	}
	if s.spec.Format > Format {
		return &FormatError{"the launch", s.spec.Format}
	}
	log, err := agentlog.Create(s.spec.LogDir, s.spec.LogCapBytes)
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.log, s.state.Mark = log, s.spec.Mark
	s.mu.Unlock()
	proc.Mark(s.spec.Mark).Imprint()
	if s.spec.ReadyNotify {
		path, remove, err := listenForNotify(s.becomeReady)
		if err != nil {
			return err
		}
		defer remove()
		s.spec.Env = append(s.spec.Env, "NOTIFY_SOCKET="+path)
	}
	if err := s.offerFiles(); err != nil {
		return err
	}
	if err := s.enterWorktree(); err != nil {
		return err
	}
	s.usage.begin()
	c, err := s.startChild()
	if err != nil {
		return err
	}
	s.holdLimits()
	s.supervise(c)
	return nil
}

func (s *shim) failToStart(cause error) {
	exit := wire.Exit{Detail: "the process did not start: " + cause.Error(), NodeFault: s.log == nil || s.spec.Program == "" || isMachines(cause)}
	if s.log != nil {
		s.record([]byte("muster: " + exit.Detail + "\n"))
		exit.LogPath, exit.LogTail = agentlog.Path(s.spec.LogDir), s.tail()
	}
	s.leaveCgroup(&exit)
	s.update(func(st *State) { st.Exit = &exit })
}

// isMachines reports whether an error is the machine's fault, such as a full disk, and not the fault of what the
// caller asked for.
func isMachines(err error) bool {
	errno, _ := errors.AsType[syscall.Errno](err)
	return slices.Contains([]syscall.Errno{
		syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EIO, syscall.EMFILE, syscall.ENFILE,
		syscall.ENOMEM, syscall.EAGAIN, syscall.ENOEXEC, syscall.ETXTBSY,
	}, errno)
}

// notifySignals catches the signals that stay ignored if the daemon was started with them ignored, as by nohup. An
// agent would inherit an ignored signal, whereas a caught one returns to its default in a child.
func notifySignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	return signals
}

func (s *shim) stopOnSignal(signals <-chan os.Signal) {
	for range signals {
		s.stops <- Stop{GraceMs: DefaultGraceMs, Detail: "its shim was sent SIGTERM"}
	}
}

// update changes the state, on disk before any follower hears of it.
func (s *shim) update(change func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.state)
	_ = s.handle.Record(s.state) // A full disk must not end the agent, and followers are still told.
	wake(&s.changed)
}

// record appends to the log. Output that a full disk refuses is lost, so that the agent does not block.
func (s *shim) record(output []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, _ = s.log.Write(output)
	wake(&s.grown)
}

// tail returns the end of the log. The output of a program that redraws only what changes makes sense only from
// its start. So if such a log is long, tail returns the screen instead, unless that is blank.
func (s *shim) tail() string {
	if s.terminal != nil && agentlog.Size(s.spec.LogDir) > agentlog.TailWindow {
		if text := agentlog.End(s.terminal.Text(), wire.MaxTextBytes); text != "" {
			return text
		}
	}
	return agentlog.Tail(s.spec.LogDir, wire.MaxTextBytes)
}

func wake(waiters *chan struct{}) {
	close(*waiters)
	*waiters = make(chan struct{})
}
