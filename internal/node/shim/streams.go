package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/terminal"
)

// streams connect an agent to its driver.
type streams struct {
	// files are the agent's standard input, output and error.
	files  []*os.File
	driver driver.Driver
	// terminal or pipe is the shim's end of the agent's input.
	terminal *terminal.Terminal
	pipe     *os.File
	// pump carries the agent's output until that has ended.
	pump func()
}

// logWriter is a function that takes output, as an io.Writer.
type logWriter func(output []byte)

func (w logWriter) Write(output []byte) (int, error) {
	w(output)
	return len(output), nil
}

// connect prepares all that reads the agent and writes to it, and tells the agent how to report.
func (s *shim) connect() (*streams, error) {
	spec := s.spec
	self, _ := os.Executable() // Without it, a hook must find muster on its PATH.
	s.spec.Env = append(s.spec.Env, DirVariable+"="+s.handle.Dir, "MUSTER_BIN="+cmp.Or(self, "muster"))
	s.tracker = activity.New(activity.Options{
		TellsIdle:     spec.Rules.Reports || spec.Rules.Idle != "" || spec.ReadyActivity || spec.Protocol != "",
		ReportsResult: spec.Rules.ReportsResult,
		DrawsDialogs:  len(spec.Rules.AllDialogs()) > 0,
		HasTask:       spec.TaskInArgs || spec.taskAtOnce(),
	})
	pattern, patternErr := driver.Pattern(spec.ReadyPattern)
	escapes, escapesErr := compileEscapes(spec.Rules.Escapes)
	if err := cmp.Or(patternErr, escapesErr); err != nil {
		return nil, err
	}
	watch := &patternWatch{pattern: pattern}
	st, err := s.openStreams(func(output []byte) {
		s.tracker.Output()
		s.record(output)
		if pattern != nil && !closed(s.ready) && watch.matches(output, s.terminal) {
			s.becomeReady()
		}
	})
	if err != nil {
		return nil, err
	}
	s.terminal = st.terminal
	s.input = &input{driver: st.driver, tracker: s.tracker, terminal: spec.Terminal, escapes: escapes, more: make(chan struct{}, 1)}
	return st, nil
}

// taskAtOnce reports whether the task is written without waiting for the agent to be ready. That needs a pipe,
// which keeps early input until it is read.
func (spec Spec) taskAtOnce() bool {
	return spec.Task != "" && !spec.Terminal && (spec.Protocol == "" && !spec.TaskWhenReady || spec.Protocol != "" && spec.CloseStdin)
}

// giveInput gives a running agent its task, and then whatever else comes for it.
func (s *shim) giveInput(st *streams) {
	spec := s.spec
	var task <-chan error
	if spec.Task != "" && !spec.taskAtOnce() {
		task = s.input.add(&text{body: spec.Task, wanted: context.Background()})
	}
	close(s.connected)
	go s.watchStart()
	go func() {
		if spec.taskAtOnce() {
			_ = lines{st.pipe}.Submit(context.Background(), s.input.escape(spec.Task, activity.View{})) // It fails only if the agent has closed its input or ended.
		}
		if spec.CloseStdin && task == nil {
			st.pipe.Close()
		}
		s.input.run(s.ready)
	}()
	go func() {
		<-s.ready
		// A pipe keeps the task until it is read, so only the others need proof that it has arrived.
		if task != nil && spec.waitsForTask() {
			if err := <-task; err != nil {
				if !errors.Is(err, driver.ErrNoInput) { // One that has ended fails by its exit.
					s.findUnfit(fmt.Errorf("the agent did not take its task: %w", err))
				}
				return
			}
		}
		close(s.underWay)
		if task != nil && spec.CloseStdin {
			<-task //nolint:errcheck // The input is closed whether or not the task was taken.
			st.pipe.Close()
		}
	}()
}

// openStreams makes the terminal or the pipes that the spec asks for. Output for people goes to log.
func (s *shim) openStreams(log logWriter) (*streams, error) {
	if s.spec.Terminal {
		term, slave, err := terminal.Open(s.spec.Rules, s.tracker)
		if err != nil {
			return nil, fmt.Errorf("opening a terminal: %w", err)
		}
		return &streams{files: []*os.File{slave, slave, slave}, driver: term, terminal: term, pump: func() { term.Pump(log) }}, nil
	}
	agentIn, in, inErr := os.Pipe()
	out, agentOut, outErr := os.Pipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	toLog := func() { _, _ = io.Copy(log, out) }
	if s.spec.Protocol == "" {
		return &streams{files: []*os.File{agentIn, agentOut, agentOut}, driver: lines{in}, pipe: in, pump: toLog}, nil
	}
	spoken, agentSpeaks, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	protocol, err := newProtocol(s.spec, driver.Pipes{In: in, Out: spoken, Log: log, Cwd: s.spec.Cwd, Env: s.spec.Env}, s.tracker.Listener(s.findUnfit))
	if err != nil {
		return nil, err
	}
	return &streams{files: []*os.File{agentIn, agentSpeaks, agentOut}, driver: protocol, pipe: in, pump: func() {
		var both sync.WaitGroup
		both.Go(toLog)
		protocol.Run()
		both.Wait()
	}}, nil
}

// lines is the driver for an agent that reads lines of text from a pipe.
type lines struct{ in *os.File }

func (l lines) Submit(_ context.Context, text string) error {
	_, err := l.in.WriteString(strings.TrimSuffix(text, "\n") + "\n")
	if errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) {
		return driver.ErrNoInput
	}
	return err
}

func (l lines) Answer(ctx context.Context, _ driver.Question, answer string) error {
	return l.Submit(ctx, answer)
}

func (lines) Interrupt(context.Context) error {
	return fault.New(fault.CannotSteer, "an agent on plain pipes cannot be interrupted: release it")
}
