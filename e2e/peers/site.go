package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The states of a process that are waited for, by Nomad's names for them.
const (
	running = "running"
	dead    = "dead"
)

// A site is what both runners of processes need: daemons in a scratch folder, an HTTP port, and a record of the
// changes that their stream of events has told of.
type site struct {
	dir, port string
	// token goes with every request, if there is one.
	token   string
	daemons []*server

	mu sync.Mutex
	// changes has a channel for each name and state, which is closed once the stream has told of that.
	changes map[[2]string]chan struct{}
}

func newSite() (*site, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "peers-")
	if err != nil {
		return nil, err
	}
	// Nomad may run as another user.
	return &site{dir: dir, port: port, changes: map[[2]string]chan struct{}{}}, os.Chmod(dir, 0o777)
}

// close kills the daemons and all that they started, which would otherwise outlive them.
func (s *site) close() {
	for _, pid := range s.processes() {
		_ = syscall.Kill(pid, syscall.SIGKILL) // It fails only if the process has ended.
	}
	for _, d := range s.daemons {
		d.stop()
	}
	os.RemoveAll(s.dir)
}

// processes lists the daemons that still run, and their descendants.
func (s *site) processes() (pids []int) {
	for _, d := range s.daemons {
		select {
		case <-d.exited: // Its pid may be another's by now.
		default:
			pids = append(pids, d.cmd.Process.Pid)
		}
	}
	return withDescendants(pids)
}

// command prepares a daemon, which gets nothing of our environment but PATH.
func (s *site) command(env []string, program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not end it before close has found its children.
	return cmd
}

func (s *site) launch(ctx context.Context, cmd *exec.Cmd, ready func(context.Context) error) error {
	logDir, err := os.MkdirTemp(s.dir, "log-")
	if err != nil {
		return err
	}
	daemon, err := serve(ctx, cmd, logDir, ready)
	if err == nil {
		s.daemons = append(s.daemons, daemon)
	}
	return err
}

func (s *site) url() string { return "http://" + net.JoinHostPort(loopback, s.port) }

// newConnections gives each request a connection of its own, as a command line would.
var newConnections = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

func (s *site) open(ctx context.Context, method, path, body, accept string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", accept)
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := newConnections.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body) // The status is worth reporting without it.
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	return resp.Body, nil
}

func call[T any](ctx context.Context, s *site, method, path, body string) (answer T, err error) {
	reply, err := s.open(ctx, method, path, body, "application/json")
	if err != nil {
		return answer, err
	}
	defer reply.Close()
	err = json.NewDecoder(reply).Decode(&answer)
	return answer, err
}

func jsonText[T string | []string](value T) []byte {
	text, _ := json.Marshal(value) // Strings always encode.
	return text
}

// follow passes each line of a stream to read, in the background, until ctx ends.
func (s *site) follow(ctx context.Context, path string, read func(line []byte)) error {
	stream, err := s.open(ctx, http.MethodGet, path, "", "text/event-stream")
	if err != nil {
		return err
	}
	go func() {
		defer stream.Close()
		lines := bufio.NewScanner(stream)
		lines.Buffer(nil, 64<<20) // Nomad puts a whole batch of allocations on one line.
		for lines.Scan() {
			read(lines.Bytes())
		}
	}()
	return nil
}

func (s *site) change(name, state string) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := [2]string{name, state}
	if s.changes[key] == nil {
		s.changes[key] = make(chan struct{})
	}
	return s.changes[key]
}

// note is for the one goroutine that reads the stream.
func (s *site) note(name, state string) {
	told := s.change(name, state)
	select {
	case <-told:
	default:
		close(told)
	}
}

func (s *site) await(ctx context.Context, name, state string) error {
	select {
	case <-s.change(name, state):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s never became %s: %w", name, state, ctx.Err())
	}
}

// shellArgs makes /bin/sh run a script, with the file for its pid as $0.
func (s *site) shellArgs(name, script string) []string {
	return []string{"-c", script, filepath.Join(s.dir, name+".pid")}
}

// pid waits until a process has written its pid.
func (s *site) pid(ctx context.Context, name string) (int, error) {
	for {
		text, err := os.ReadFile(filepath.Join(s.dir, name+".pid"))
		if pid, _ := strconv.Atoi(strings.TrimSpace(string(text))); pid > 1 {
			return pid, nil
		}
		select {
		case <-ctx.Done():
			return 0, fmt.Errorf("%s wrote no pid: %w", name, errors.Join(err, ctx.Err()))
		case <-time.After(50 * time.Millisecond):
		}
	}
}
