package httpapi

import (
	"net/http"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/quota"
)

// This file bounds the memory of large bodies and replies. Small ones are bounded by the number
// of connections and are not counted, so a flood of large ones keeps out no release or heartbeat.
const (
	smallBodyBytes  = 8 << 10
	smallReplyBytes = 64 << 10
	// bodyPatience is how long a large body waits for its turn. It costs nothing while it is unread.
	bodyPatience = 5 * time.Second
)

// memory has the large bodies that are being read and decided, and the large replies that are being sent.
type memory struct{ bodies, replies *quota.Bytes }

func newMemory() memory {
	// A body is copied several times on its way into the log.
	return memory{bodies: quota.NewBytes(8<<20, 32<<20), replies: quota.NewBytes(48<<20, 128<<20)}
}

// reserveBody waits for room for the request's body. freeBody gives it back.
func (c *Call) reserveBody(workspaceID string) error {
	size := c.Request.ContentLength
	if size < 0 { // it is not known
		size = api.MaxBodyBytes
	}
	if size <= smallBodyBytes || size > api.MaxBodyBytes || c.bodyRoom != nil {
		return nil
	}
	wait, cancel := c.Within(bodyPatience)
	defer cancel()
	if c.bodyRoom = c.api.memory.bodies.Take(wait, workspaceID, size); c.bodyRoom == nil {
		return fault.New(fault.WorkspaceBusy, "too many large requests are in progress")
	}
	return nil
}

func (c *Call) freeBody() {
	if c.bodyRoom != nil {
		c.bodyRoom()
	}
}

// reserveReply reserves memory for a reply until `release` is called. It returns nil if there is no room. Only a
// read is ever refused: a change has already happened and must be answered, and its reply is no larger than a few
// bodies.
func (c *Call) reserveReply(size int) (release func()) {
	if size <= smallReplyBytes || c.Request.Method != http.MethodGet {
		return func() {}
	}
	now, cancel := c.Within(0) // the reply has been made, so waiting would hold its memory
	defer cancel()
	return c.api.memory.replies.Take(now, c.workspaceID(), int64(size))
}

// workspaceID is "" on a public route.
func (c *Call) workspaceID() string {
	if c.Workspace == nil {
		return ""
	}
	return c.Workspace.ID()
}
