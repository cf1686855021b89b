package shim

import (
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/muster/muster/internal/node/proc"
)

// mendSignal asks a shim to make its files again. The shim of an earlier release ignores it.
const mendSignal = syscall.SIGUSR1

// Nudge wakes a shim if it is suspended, and has it make again whatever of its
// socket, state and log another program has removed or replaced.
func Nudge(shim proc.ID) {
	_ = shim.Signal(syscall.SIGCONT) // One that has ended is noticed elsewhere.
	_ = shim.Signal(mendSignal)
}

// MarkOfShim is what the shim of a launch carries in its own environment, and passes to nobody.
func MarkOfShim(launchMark string) proc.Mark {
	return proc.Mark("MUSTER_SHIM_OF_" + launchMark)
}

// Intact reports whether the socket and the state are there. It is cheap, and does not read them:
// a shim that can be reached tells its state, and writes it anew at the exit.
func (h Handle) Intact() bool {
	state, err := os.Stat(filepath.Join(h.Dir, stateFile))
	return err == nil && state.Mode().IsRegular() && state.Size() > 0 && h.HasSocket()
}

// HasSocket reports whether there is a socket, which may have no shim behind it.
func (h Handle) HasSocket() bool {
	socket, err := os.Lstat(filepath.Join(h.Dir, socketFile))
	return err == nil && socket.Mode().Type() == os.ModeSocket
}

// mendOnSignal serves the listener, and any that has to replace it.
func (s *shim) mendOnSignal(listener net.Listener) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, mendSignal)
	go s.serve(listener)
	for range signals {
		s.mendFiles()
		if s.handle.listens() {
			continue
		}
		_ = os.RemoveAll(filepath.Join(s.handle.Dir, socketFile)) // Listening fails if it is still there.
		if fresh, err := s.handle.listen(); err == nil {
			listener.Close()
			listener = fresh
			go s.serve(listener)
		}
	}
}

// mendFiles ignores errors: the daemon asks again for as long as something is amiss.
func (s *shim) mendFiles() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.log == nil { // It is starting.
		return
	}
	_ = s.log.Mend()
	_ = os.Mkdir(filepath.Join(s.handle.Dir, filesDir), 0o700)
	if _, err := s.handle.Recorded(); err != nil {
		_ = s.handle.Record(s.state)
	}
}

func (h Handle) listens() bool {
	return h.withSocketPath(func(path string) error {
		conn, err := net.Dial("unix", path)
		if err == nil {
			conn.Close()
		}
		return err
	}) == nil
}
