// Package acp drives an agent through the Agent Client Protocol, version 1.
//
// It holds one session, and one prompt at a time. It offers the agent no files
// and no terminal, so the agent's only requests are for permission, and each of
// those becomes a question. The agent's log gets a transcript, not the JSON.
package acp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/version"
)

// Name is this protocol's in a harness.
const Name = "acp"

const protocolVersion = 1

// Options choose the session.
type Options struct {
	// Mode is empty for the one that the agent starts in.
	Mode string `json:"mode,omitempty"`
	// Resume is the id of a session to load in place of a new one.
	Resume string `json:"resume,omitempty"`
	// MCP gives the session muster's own MCP server.
	MCP bool `json:"mcp,omitempty"`
}

type client struct {
	options  Options
	pipes    driver.Pipes
	listener driver.Listener
	conn     *sdk.Connection
	in       *watchedWriter
	// toConn takes the agent's messages that the SDK is to handle.
	toConn *io.PipeWriter
	// calls counts the goroutines that wait for a reply, and may still tell the listener something.
	calls sync.WaitGroup
	// sending keeps an interrupt from overtaking the prompt that it is meant for.
	sending sync.Mutex

	// mu is also held while the listener is told of a change, so that it hears them in order.
	mu      sync.Mutex
	session sdk.SessionId
	// turn is nil between turns.
	turn *turn
	// requests wait for permission, and the first is the open question.
	requests []*request
	// costUSD is the session's so far.
	costUSD float64
	ended   bool
}

// New returns a driver that does nothing until it is run.
func New(options Options, pipes driver.Pipes, listener driver.Listener) driver.Protocol {
	fromAgent, toConn := io.Pipe()
	c := &client{options: options, pipes: pipes, listener: listener, in: &watchedWriter{to: pipes.In}, toConn: toConn}
	c.conn = sdk.NewConnection(c.handle, c.in, fromAgent)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() { // If the SDK gives up on the connection, nothing may block on it.
		<-c.conn.Done()
		fromAgent.Close()
	}()
	return c
}

func (c *client) Run() {
	c.calls.Go(func() {
		if err := c.openSession(context.Background()); err == nil {
			c.listener.Idle()
		} else if !c.hungUp(err) {
			c.listener.Failed(err)
		}
	})
	if err := c.read(); err != nil {
		c.listener.Failed(err)
		_, _ = io.Copy(io.Discard, c.pipes.Out) // The agent must not block while it is being stopped.
	}
	c.toConn.Close()
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	c.pipes.In.Close() // This frees a call whose message the agent never read.
	c.calls.Wait()
}

func (c *client) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	if method != sdk.ClientMethodSessionRequestPermission {
		return nil, sdk.NewMethodNotFound(method)
	}
	var req sdk.RequestPermissionRequest
	if err := json.Unmarshal(params, &req); err != nil {
		return nil, sdk.NewInvalidParams(err.Error())
	}
	return sdk.RequestPermissionResponse{Outcome: c.ask(ctx, req)}, nil
}

func (c *client) openSession(ctx context.Context) error {
	hello, err := sdk.SendRequest[sdk.InitializeResponse](c.conn, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: protocolVersion, ClientInfo: &sdk.Implementation{Name: "muster", Version: version.String()},
	})
	if err != nil {
		return explain("would not start", err)
	}
	if hello.ProtocolVersion != protocolVersion {
		return fmt.Errorf("the agent speaks version %d of the Agent Client Protocol, and muster speaks %d", hello.ProtocolVersion, protocolVersion)
	}
	cwd, err := filepath.Abs(c.pipes.Cwd)
	if err != nil {
		return err
	}
	session, servers := sdk.SessionId(c.options.Resume), c.mcpServers()
	switch {
	case session == "":
		var opened sdk.NewSessionResponse
		opened, err = sdk.SendRequest[sdk.NewSessionResponse](c.conn, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: cwd, McpServers: servers})
		session = opened.SessionId
	case hello.AgentCapabilities.LoadSession:
		err = c.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionLoad, sdk.LoadSessionRequest{SessionId: session, Cwd: cwd, McpServers: servers})
	default:
		return errors.New("the agent cannot load a session, so it takes no session_ref")
	}
	if err != nil {
		return explain("would not open a session", err)
	}
	if mode := c.options.Mode; mode != "" {
		if err := c.conn.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetMode, sdk.SetSessionModeRequest{SessionId: session, ModeId: sdk.SessionModeId(mode)}); err != nil {
			return explain(fmt.Sprintf("would not take the acp_mode %q", mode), err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session = session
	c.note("session %s", session)
	return nil
}

// refusal is an error that came of a call.
type refusal struct {
	what  string
	cause *sdk.RequestError
}

// explain words an error as what the agent did.
func explain(what string, err error) error {
	if cause, ok := errors.AsType[*sdk.RequestError](err); ok {
		return &refusal{what, cause}
	}
	return fmt.Errorf("the agent %s: %w", what, err)
}

func (r *refusal) Error() string {
	what := r.what
	// Some agents pass on the status that their model's API gave them.
	const httpUnauthorized = 401
	if r.cause.Code == sdk.NewAuthRequired(nil).Code || r.cause.Code == httpUnauthorized {
		what = "is not logged in"
	}
	return strings.TrimSpace(fmt.Sprintf("the agent %s: %.1000s %.1000s", what, r.cause.Message, []byte(r.cause.Data)))
}

// hungUp reports whether a call failed only because the agent went away. Its exit tells that story better.
func (c *client) hungUp(err error) bool {
	r, ok := errors.AsType[*refusal](err)
	if !ok || r.cause.Code != sdk.NewInternalError(nil).Code {
		return false
	}
	select {
	case <-c.conn.Done():
		return true
	default:
		return c.in.broken()
	}
}

// note adds a line of muster's own to the transcript.
func (c *client) note(format string, args ...any) {
	if c.turn != nil && c.turn.midLine {
		c.turn.midLine = false
		fmt.Fprintln(c.pipes.Log)
	}
	fmt.Fprintf(c.pipes.Log, "[%s]\n", fmt.Sprintf(format, args...))
}
