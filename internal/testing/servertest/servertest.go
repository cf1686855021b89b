// Package servertest runs a real server inside a test, with callers and scripted
// nodes that reach it through real sockets.
package servertest

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/schemas"
)

// Patience bounds each wait for something that is sure to happen.
const Patience = time.Minute

// Server is a server that ends with its test.
type Server struct {
	*server.Server
	// Config is what Restart uses.
	Config server.Config

	t   testing.TB
	log logBuffer
}

// Start runs a server on a free port. Its timers are so long that none fires unless an option shortens it.
func Start(t testing.TB, options ...func(*server.Config)) *Server {
	t.Helper()
	policy := decide.DefaultPolicy()
	policy.OfflineAfter, policy.AcceptTimeout = time.Hour, time.Hour
	s := &Server{t: t, log: logBuffer{grew: make(chan struct{})}}
	s.Config = server.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Policy: &policy, Version: "test", Log: zerolog.New(&s.log).Level(zerolog.InfoLevel)}
	for _, option := range options {
		option(&s.Config)
	}
	s.Restart()
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Errorf("the server stopped by itself: %v", err)
		}
		if t.Failed() {
			t.Logf("the server's log:\n%s", s.Log())
		}
	})
	return s
}

// Restart stops the server if it runs, and starts it on the same data. Its URL may change.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Server != nil {
		check(s.t, s.Stop())
	}
	started, err := server.Start(s.t.Context(), s.Config)
	check(s.t, err)
	s.Server = started
}

// Log is all that the server has logged.
func (s *Server) Log() string {
	text, _ := s.log.read()
	return text
}

// AwaitLog returns once the server has logged a text.
func (s *Server) AwaitLog(want string) {
	s.t.Helper()
	for timeout := time.After(Patience); ; {
		text, grew := s.log.read()
		if strings.Contains(text, want) {
			return
		}
		select {
		case <-grew:
		case <-timeout:
			s.t.Fatalf("the server never logged %q", want)
		}
	}
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
	grew chan struct{}
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	close(b.grew)
	b.grew = make(chan struct{})
	return b.text.Write(line)
}

func (b *logBuffer) read() (string, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String(), b.grew
}

// Workspace is a workspace, called with its key.
type Workspace struct {
	Caller
	ID string
}

// Workspace makes a workspace, and waits until it has started.
func (s *Server) Workspace(name string) *Workspace {
	s.t.Helper()
	created := Data[api.CreatedWorkspace](s.As(s.AdminToken()).Post("/v1/workspaces", api.NewWorkspace{Name: name}))
	// A request waits only a few seconds for a workspace that is starting. Damage waits for as long as it takes.
	entry, err := s.Tenants().Directory().Find(s.t.Context(), created.WorkspaceID)
	check(s.t, err)
	check(s.t, s.Tenants().Damage(s.t.Context(), entry))
	return &Workspace{s.As(created.APIKey), created.WorkspaceID}
}

// Identity adds a roster entry with no process, and returns a caller with its token.
func (w *Workspace) Identity(name string) Caller {
	w.t.Helper()
	return w.server.As(Data[api.Agent](w.Post("/v1/agents", api.NewIdentity{Name: name})).Token)
}

// Observer returns a caller with a new observer token.
func (w *Workspace) Observer(name string, scopes ...string) Caller {
	w.t.Helper()
	return w.server.As(Data[api.ObserverToken](w.Post("/v1/observer-tokens", api.NewObserverToken{Name: name, Scopes: scopes})).Token)
}

// Writer is the workspace's running writer.
func (w *Workspace) Writer() *workspace.Workspace {
	w.t.Helper()
	caller, err := w.server.Tenants().Authenticate(w.t.Context(), w.Token)
	check(w.t, err)
	return caller.Workspace
}

// Sequence is that of the last event in the workspace's log.
func (w *Workspace) Sequence() uint64 {
	w.t.Helper()
	last, err := w.Writer().Log().Last(w.t.Context())
	check(w.t, err)
	return last
}

// Client returns a client of the server as it now runs. It does not retry.
func (c Caller) Client() *client.Client {
	c.t.Helper()
	made, err := client.New(client.Config{URLs: []string{c.server.URL()}, Token: c.Token, HTTPClient: httpClient, RetryFor: -1, RequestTimeout: Patience})
	check(c.t, err)
	return made
}

// Events returns the events that the caller can see, and checks each against its schema.
func (c Caller) Events(q client.EventQuery) (all []events.Event) {
	c.t.Helper()
	for e, err := range c.Client().History(c.t.Context(), q) {
		check(c.t, err)
		check(c.t, schemas.ValidateEvent(wire.JSON(e)))
		all = append(all, e)
	}
	return all
}

// AwaitEvent returns the first event that fits a query, once there is one.
func (c Caller) AwaitEvent(q client.EventQuery) (first events.Event) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), Patience)
	defer cancel()
	for e, err := range c.Client().Follow(ctx, q) {
		check(c.t, err)
		first = e
		break
	}
	return first
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
