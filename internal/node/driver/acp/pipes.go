package acp

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	sdk "github.com/coder/acp-go-sdk"
)

// maxMessageBytes is a little under the SDK's own bound on a line.
const maxMessageBytes = 10<<20 - 2

// read sorts the agent's output until it ends. Updates are handled here, so that an agent
// that floods is made to wait: the SDK would queue them, and hang up when its queue is full.
func (c *client) read() error {
	lines := bufio.NewScanner(c.pipes.Out)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		var message struct {
			JSONRPC, Method string
			ID, Params      json.RawMessage
		}
		switch err := json.Unmarshal(lines.Bytes(), &message); {
		case err != nil || message.JSONRPC == "":
			fmt.Fprintf(c.pipes.Log, "%s\n", lines.Bytes()) // A banner or a warning, which belonged on standard error.
		case message.Method == sdk.ClientMethodSessionUpdate:
			var n sdk.SessionNotification
			if json.Unmarshal(message.Params, &n) == nil { // A later version's kinds of update are of no use here.
				c.update(n)
			}
		case message.ID != nil || message.Method == "$/cancel_request":
			if _, err := fmt.Fprintf(c.toConn, "%s\n", lines.Bytes()); err != nil {
				return fmt.Errorf("the connection to the agent broke: %w", err)
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("the agent sent a message of over 10 MiB")
	}
	return nil
}

// watchedWriter tells when the SDK, which writes each message in one call, has handed one to the agent.
type watchedWriter struct {
	to io.Writer

	mu      sync.Mutex
	waiting []chan<- error
	failed  bool
}

// next returns a channel that gets the outcome of the next write to begin.
func (w *watchedWriter) next() <-chan error {
	w.mu.Lock()
	defer w.mu.Unlock()
	written := make(chan error, 1)
	w.waiting = append(w.waiting, written)
	return written
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	waiting := w.waiting
	w.waiting = nil
	w.mu.Unlock()
	n, err := w.to.Write(p)
	w.mu.Lock()
	w.failed = w.failed || err != nil
	w.mu.Unlock()
	for _, written := range waiting {
		written <- err
	}
	return n, err
}

func (w *watchedWriter) broken() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.failed
}

// await returns once a message has been written, or never can be.
func (c *client) await(written <-chan error) error {
	select {
	case err := <-written:
		return err
	case <-c.conn.Done():
		return io.ErrClosedPipe
	}
}
