package shim

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

// Handle is the daemon's side of the shim that lives, or lived, in a directory.
type Handle struct{ Dir string }

// listen makes the socket, which stays in the directory when it is closed.
func (h Handle) listen() (listener *net.UnixListener, err error) {
	err = h.withSocketPath(func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: path})
		return err
	})
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}

// frugal is the environment that sets up a shim's Go runtime. Each processor would have caches of its own, and the
// memory profile, which nobody can read from a shim, has a large table.
var frugal = []string{"GOMAXPROCS=1", "GODEBUG=memprofilerate=0"}

// Start runs `program` as the shim for `spec`. Its arguments are `command` and then the directory. The socket is
// listening before the shim starts, and closes when it ends. The caller must call `reap`, which waits for that end.
func (h Handle) Start(program string, command []string, spec Spec) (reap func(), err error) {
	listener, err := h.listen()
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()

	spec.Format = Format
	cmd := exec.Command(program)
	cmd.Args, cmd.Dir = slices.Concat(command, []string{h.Dir}), "/"
	cmd.Env = append(slices.Clone(frugal), string(MarkOfShim(spec.Mark))) // None of the daemon's environment is passed on, since that holds its token.
	cmd.Stdin = bytes.NewReader(wire.JSON(spec))
	cmd.ExtraFiles = []*os.File{socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	runtime.LockOSThread() // A process starts with the signal mask of the thread that made it.
	defer runtime.UnlockOSThread()
	proc.UnblockSignals()
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	return func() { _ = cmd.Wait() }, nil // How it ended is in its state.
}

const (
	// maxSocketPath fits sun_path on macOS, which has the shorter one.
	maxSocketPath = 103
	// shortTempDir is used in place of TMPDIR, which can itself be too deep for a socket.
	shortTempDir = "/tmp"
)

// withSocketPath calls `use` with a path to the socket that is short enough to bind or dial, through a temporary
// symlink if need be.
func (h Handle) withSocketPath(use func(path string) error) error {
	if path := filepath.Join(h.Dir, socketFile); len(path) <= maxSocketPath {
		return use(path)
	}
	temp, err := os.MkdirTemp(shortTempDir, "muster-")
	if err != nil {
		return errors.New(err.Error()) // Not wrapped, as it says nothing of the shim.
	}
	defer os.RemoveAll(temp)
	link := filepath.Join(temp, "dir")
	if err := os.Symlink(h.Dir, link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketFile))
}

// Absent reports whether an error from a Handle means that nothing listens on the socket. The shim may still be
// alive, if its socket was removed.
func Absent(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, syscall.ENOENT) ||
		errors.Is(err, syscall.ENOTSOCK) || errors.Is(err, syscall.ENOTDIR)
}

// call sends a request and passes each answer to `more`, until that returns false.
func (h Handle) call(ctx context.Context, req request, more func(State) bool) error {
	var conn net.Conn
	err := h.withSocketPath(func(path string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := conn.Write(wire.JSON(req)); err != nil {
		return err
	}
	for answers := json.NewDecoder(conn); ; {
		var state State
		if err := answers.Decode(&state); err != nil || !more(state) {
			return err
		}
	}
}

func oneAnswer(State) bool { return false }

// Follow reports the state now and at each change, until the connection ends.
func (h Handle) Follow(ctx context.Context, report func(State)) error {
	return h.call(ctx, request{Follow: true}, func(s State) bool { report(s); return true })
}

// Ping returns once the shim has said anything.
func (h Handle) Ping(ctx context.Context) error { return h.call(ctx, request{Follow: true}, oneAnswer) }

// Stop returns once the shim has taken the request.
func (h Handle) Stop(ctx context.Context, stop Stop) error {
	return h.call(ctx, request{Stop: &stop}, oneAnswer)
}

// Deliver returns once text is in the agent's input. A repeat, which has the same seq and id, is not written again.
func (h Handle) Deliver(ctx context.Context, seq uint64, id, text string) error {
	return h.call(ctx, request{Deliver: &delivery{Seq: seq, ID: id, Text: text}}, oneAnswer)
}

// AwaitOutput returns once the log has grown past offset.
func (h Handle) AwaitOutput(ctx context.Context, offset int64) error {
	return h.call(ctx, request{AwaitOutput: &offset}, oneAnswer)
}

// Recorded returns the state that the shim last wrote to disk.
func (h Handle) Recorded() (State, error) {
	state, err := ReadFile[State](filepath.Join(h.Dir, stateFile))
	if err == nil && !h.owns(state) {
		return State{}, fmt.Errorf("%s holds the state of another agent", h.Dir)
	}
	return state, err
}

// owns reports whether a state is this agent's. A state from an earlier release has no agent id, and is accepted
// if it has a shim or an exit.
func (h Handle) owns(state State) bool {
	return state.AgentID == filepath.Base(h.Dir) || state.AgentID == "" && (state.Shim.PID != 0 || state.Exit != nil)
}

// Record writes the state to disk. The daemon does so only when the shim is gone.
func (h Handle) Record(state State) error {
	state.Format, state.AgentID = Format, filepath.Base(h.Dir)
	return WriteFile(filepath.Join(h.Dir, stateFile), state)
}
