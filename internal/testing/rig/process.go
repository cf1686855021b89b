package rig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Process is a run of muster that can be stopped and started again.
type Process struct {
	// Args and Env may be changed before the next Start.
	Args []string
	Env  []string
	// Program, if set, runs in place of muster.
	Program string

	rig            *Rig
	stdout, stderr string // paths; files, unlike pipes, are not held open by a child that lives on
	cmd            *exec.Cmd
	done           chan struct{}
}

// Command prepares `muster args...` and does not start it.
func (r *Rig) Command(args ...string) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	base := r.Path(fmt.Sprint("process-", len(r.processes)))
	p := &Process{Args: args, Env: r.Environ(), rig: r, stdout: base + ".out", stderr: base + ".err"}
	r.processes = append(r.processes, p)
	return p
}

// Start starts the process. Its output is added to that of earlier runs.
func (p *Process) Start() *Process {
	p.rig.T.Helper()
	if p.Running() {
		p.rig.T.Fatalf("%s is running already", p)
	}
	cmd := exec.Command(cmp.Or(p.Program, Binary(p.rig.T)), p.Args...)
	cmd.Env, cmd.Dir = p.Env, p.rig.Dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell runs a job
	stdout, stderr := p.open(p.stdout), p.open(p.stderr)
	defer stdout.Close()
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	p.rig.must(cmd.Start())

	done := make(chan struct{})
	p.cmd, p.done = cmd, done
	go func() {
		_ = cmd.Wait() // Wait reads the outcome from ProcessState
		close(done)
	}()
	return p
}

func (p *Process) open(path string) *os.File {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	p.rig.must(err)
	return f
}

func (p *Process) String() string {
	return filepath.Base(cmp.Or(p.Program, "muster")) + " " + strings.Join(p.Args, " ")
}

// PID is the id of the latest run.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process was started and has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return p.cmd != nil
	}
}

// Signal sends a signal to the process alone. After SIGSTOP it returns once the
// process has stopped: until one thread takes the signal, the others run on.
func (p *Process) Signal(sig syscall.Signal) {
	p.rig.T.Helper()
	if err := p.cmd.Process.Signal(sig); !errors.Is(err, os.ErrProcessDone) {
		p.rig.must(err)
	}
	if sig == syscall.SIGSTOP {
		p.await("stop", func() bool {
			status, _ := (&process.Process{Pid: int32(p.PID())}).Status() // await notices one that has ended
			return slices.Contains(status, process.Stop)
		})
	}
}

// Kill is kill -9, and returns when the process has ended.
func (p *Process) Kill() {
	p.rig.T.Helper()
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// Stop sends SIGTERM, and fails the test unless the process then ends with status 0.
func (p *Process) Stop() {
	p.rig.T.Helper()
	p.Signal(syscall.SIGTERM)
	if status := p.Wait(); status != 0 {
		p.rig.T.Fatalf("%s ended with status %d after SIGTERM", p, status)
	}
}

// Wait returns the exit status, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	p.rig.T.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.rig.T.Fatalf("%s did not end", p)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stdout returns what the process has printed there so far.
func (p *Process) Stdout() string { return readOrEmpty(p.stdout) }

// Stderr returns what the process has printed there so far.
func (p *Process) Stderr() string { return readOrEmpty(p.stderr) }

func readOrEmpty(path string) string {
	b, _ := os.ReadFile(path)
	return string(b)
}

// AwaitOutput waits until either stream holds text.
func (p *Process) AwaitOutput(text string) {
	p.rig.T.Helper()
	p.await(fmt.Sprintf("print %q", text), func() bool { return strings.Contains(p.Stdout()+p.Stderr(), text) })
}

// await is Eventually that fails at once if the process ends.
func (p *Process) await(what string, holds func() bool) {
	p.rig.T.Helper()
	p.rig.Eventually(fmt.Sprint(p, " to ", what), func() bool {
		running := p.Running()
		held := holds()
		if !held && !running {
			p.rig.T.Fatalf("%s ended with status %d, and did not %s", p, p.Wait(), what)
		}
		return held
	})
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run starts the process and waits for its end.
func (p *Process) Run() Result {
	p.rig.T.Helper()
	return Result{p.Start().Wait(), p.Stdout(), p.Stderr()}
}

// endProcesses kills all that the test left, and reports on it.
func (r *Rig) endProcesses() {
	const shownLines = 60
	for _, p := range r.processes {
		if p.Running() {
			p.Kill()
		}
	}
	r.killStrays()
	for _, p := range r.processes {
		if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
			r.T.Errorf("%s had a data race:\n%s", p, p.Stderr())
		}
	}
	if !r.T.Failed() {
		return
	}
	for _, p := range r.processes {
		lines := slices.Collect(strings.Lines(p.Stdout() + p.Stderr()))
		r.T.Logf("--- %s\n%s", p, strings.Join(lines[max(0, len(lines)-shownLines):], ""))
	}
}
