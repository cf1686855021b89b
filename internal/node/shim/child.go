package shim

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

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

func (s *shim) startChild() (*child, error) {
	spec := s.spec
	if spec.Program == "" {
		return nil, errors.New(spec.Problem)
	}
	st, err := s.connect()
	if err != nil {
		return nil, err
	}
	// In its own session, the agent cannot hit the shim by signalling its group.
	sys := &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal}
	defer s.confine(sys)()
	descriptors := make([]uintptr, len(st.files))
	for i, file := range st.files {
		descriptors[i] = file.Fd()
	}
	// os.StartProcess would first start a process of its own, to test for pidfds that the shim has no use for.
	pid, err := syscall.ForkExec(spec.Program, spec.Argv, &syscall.ProcAttr{Dir: spec.Cwd, Env: append(s.spec.Env, spec.Mark), Files: descriptors, Sys: sys})
	if err != nil {
		return nil, &os.PathError{Op: "fork/exec", Path: spec.Program, Err: err}
	}
	for _, file := range st.files {
		file.Close()
	}

	c := &child{started: time.Now(), exited: make(chan struct{}), childless: make(chan struct{}), drained: make(chan struct{})}
	// Until it is reaped, the process can be identified even if it has ended.
	c.id, _ = proc.Identify(pid)
	c.id.PID = pid
	go c.reap()

	go func() {
		defer close(c.drained)
		st.pump()
	}()
	s.giveInput(st)
	return c, nil
}

// reap waits for the agent and for every orphan that the shim has adopted. Before it announces the agent's end, it
// checks whether any child is left. Usually none is, and the exit can then be reported without a search of the
// process table.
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
