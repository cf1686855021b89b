// Package cork gathers a connection's writes into one system call. It is for
// libraries that flush after every message.
package cork

import (
	"bufio"
	"net"
	"sync"
	"time"
)

// gatherBytes is the most that is held back.
const gatherBytes = 32 << 10

// buffers are lent only while a connection is corked, so an idle one has none.
var buffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, gatherBytes) }}

// Conn is a connection whose writes can be held back. Any goroutine may write to it.
type Conn struct {
	net.Conn
	// Timeout bounds each write that reaches the network.
	Timeout time.Duration

	mu   sync.Mutex
	held *bufio.Writer
}

// timed is a Conn without its cork.
type timed struct{ *Conn }

func (t timed) Write(p []byte) (int, error) {
	if err := t.SetWriteDeadline(time.Now().Add(t.Timeout)); err != nil {
		return 0, err
	}
	return t.Conn.Conn.Write(p)
}

func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held != nil {
		return c.held.Write(p)
	}
	return timed{c}.Write(p)
}

// Cork holds back writes until Uncork.
func (c *Conn) Cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = buffers.Get().(*bufio.Writer)
		c.held.Reset(timed{c})
	}
}

// Uncork sends what was held back.
func (c *Conn) Uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		return nil
	}
	err := c.held.Flush()
	c.held.Reset(nil)
	buffers.Put(c.held)
	c.held = nil
	return err
}
