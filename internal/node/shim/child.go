package shim

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/muster/muster/internal/node/proc"
)

// child is the agent's process.
type child struct {
	id      proc.ID
	started time.Time
	// exited is closed once status and ran are set.
	exited chan struct{}
	status syscall.WaitStatus
	ran    time.Duration
	// childless is closed once the shim has no child of any kind.
	childless chan struct{}
	// drained is closed once all output is in the log.
	drained chan struct{}
}

// terminalSize is wide, so that few lines are wrapped in the log.
var terminalSize = pty.Winsize{Rows: 50, Cols: 200}

// streams are the two ends of the agent's input and output. On a terminal each pair is one file.
type streams struct{ agentIn, agentOut, in, out *os.File }

func openStreams(terminal bool) (st streams, err error) {
	if terminal {
		master, slave, err := pty.Open()
		if err != nil {
			return st, fmt.Errorf("opening a terminal: %w", err)
		}
		return streams{slave, slave, master, master}, pty.Setsize(slave, &terminalSize)
	}
	if st.agentIn, st.in, err = os.Pipe(); err != nil {
		return st, err
	}
	st.out, st.agentOut, err = os.Pipe()
	return st, err
}

func (s *shim) startChild() (*child, error) {
	spec := s.spec
	if spec.Program == "" {
		return nil, errors.New(spec.Problem)
	}
	var pattern *patternWatch
	if spec.ReadyPattern != "" {
		compiled, err := regexp.Compile("(?m)" + spec.ReadyPattern)
		if err != nil {
			return nil, err
		}
		pattern = &patternWatch{pattern: compiled}
	}
	st, err := openStreams(spec.Terminal)
	if err != nil {
		return nil, err
	}
	// In its own session, the agent cannot hit the shim by signalling its group.
	sys := &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal}
	defer s.confine(sys)()
	process, err := os.StartProcess(spec.Program, spec.Argv, &os.ProcAttr{
		Dir: spec.Cwd, Env: append(spec.Env, spec.Mark),
		Files: []*os.File{st.agentIn, st.agentOut, st.agentOut},
		Sys:   sys,
	})
	if err != nil {
		return nil, err
	}
	st.agentIn.Close()
	st.agentOut.Close()

	c := &child{started: time.Now(), exited: make(chan struct{}), childless: make(chan struct{}), drained: make(chan struct{})}
	// Until it is reaped, the process can be identified even if it has ended.
	c.id, _ = proc.Identify(process.Pid)
	c.id.PID = process.Pid
	go c.reap()

	var term *terminal
	if spec.Terminal {
		term = newTerminal(st.in)
	}
	go s.pump(c, st.out, term, pattern)
	go s.input.open(spec, st.in, term, s.ready)
	return c, nil
}

// reap collects the agent and every orphan that the shim has adopted. Before it
// tells of the agent's end it asks whether any child is left. As a rule none is,
// and the exit is then reported with no search of the process table.
func (c *child) reap() {
	announce := sync.OnceFunc(func() { close(c.exited) })
	defer announce()
	defer close(c.childless)
	for agent, options := c.id.PID, 0; ; {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, options, nil); {
		case errors.Is(err, syscall.ECHILD):
			return
		case err != nil:
		case pid == 0:
			announce()
			options = 0
		case pid == agent:
			c.status, c.ran, agent, options = status, time.Since(c.started), -1, syscall.WNOHANG
		}
	}
}

// pump copies the agent's output to the log, and shows it to those who watch it.
func (s *shim) pump(c *child, out *os.File, term *terminal, pattern *patternWatch) {
	defer close(c.drained)
	buf := make([]byte, 32<<10)
	for {
		n, err := out.Read(buf)
		if err != nil { // A pipe ends in EOF, and a terminal on Linux in EIO.
			return
		}
		s.record(buf[:n])
		if term != nil {
			term.observe(buf[:n])
		}
		if pattern != nil && pattern.matches(buf[:n]) {
			pattern = nil
			s.becomeReady()
		}
	}
}
