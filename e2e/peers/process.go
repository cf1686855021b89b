package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	loopback     = "127.0.0.1"
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
)

// A server is an engine's running process.
type server struct {
	cmd     *exec.Cmd
	logPath string
	exited  chan struct{}
}

// serve starts cmd with its output in a file in dir, and polls ready until it succeeds.
func serve(ctx context.Context, cmd *exec.Cmd, dir string, ready func(context.Context) error) (*server, error) {
	s := &server{cmd: cmd, logPath: filepath.Join(dir, "server.log"), exited: make(chan struct{})}
	logFile, err := os.Create(s.logPath)
	if err != nil {
		return nil, err
	}
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = cmd.Wait() // ProcessState keeps the outcome
		close(s.exited)
	}()
	if err := s.await(ctx, ready); err != nil {
		s.stop()
		return nil, s.withLog(err)
	}
	return s, nil
}

func (s *server) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return fmt.Errorf("the server ended before it was ready: %s", s.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("the server was not ready within %s: %w", startTimeout, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// stop returns when the process has ended. Every engine takes SIGINT as a
// request to stop at once and in good order.
func (s *server) stop() {
	_ = s.cmd.Process.Signal(os.Interrupt) // fails only if it has ended already
	select {
	case <-s.exited:
	case <-time.After(stopTimeout):
		_ = s.cmd.Process.Kill()
		<-s.exited
	}
}

// withLog adds the end of the server's log to err, since the file is about to be removed.
func (s *server) withLog(err error) error {
	const keep = 10
	text, _ := os.ReadFile(s.logPath) // err is worth reporting without it
	if len(text) == 0 {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return fmt.Errorf("%w\nthe server's log ends:\n%s", err, strings.Join(lines[max(0, len(lines)-keep):], "\n"))
}

// output runs cmd to its end and returns what it printed. An error holds both of its streams.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, bytes.TrimSpace(append(stdout, stderr.Bytes()...)))
	}
	return strings.TrimSpace(string(stdout)), nil
}

func lookUpAccount(name string) (*syscall.Credential, error) {
	u, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(u.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(u.Gid, 10, 32)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

// freePort returns a loopback port that was free a moment ago.
func freePort() (string, error) {
	l, err := net.Listen("tcp", net.JoinHostPort(loopback, "0"))
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}
