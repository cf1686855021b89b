// Package quota bounds how much of something each workspace may hold at once, or
// do in a second, so that one cannot use up what the server has for all.
package quota

import (
	"sync"

	"github.com/muster/muster/fault"
)

// Connections counts what each workspace holds of a server's connections, by kind. It is safe for concurrent use.
type Connections struct {
	// OfAKind and InAll are the most that one workspace may hold.
	OfAKind, InAll int

	mu   sync.Mutex
	held map[string]*[len(kinds)]int
}

// Kind is a use of a connection.
type Kind int

// Readers that wait are counted apart, so that they cannot keep out their workspace's releases or nodes.
const (
	Link Kind = iota
	Wait
	Request
)

var kinds = [...]string{Link: "node links", Wait: "long polls and streams", Request: "requests in progress"}

// Take counts one more for a workspace, until release is called, or fails with fault.WorkspaceBusy.
func (c *Connections) Take(workspaceID string, kind Kind) (release func(), _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		c.held = map[string]*[len(kinds)]int{}
	}
	if c.held[workspaceID] == nil {
		c.held[workspaceID] = new([len(kinds)]int)
	}
	held := c.held[workspaceID]
	switch {
	case held[kind] >= c.OfAKind:
		return nil, fault.New(fault.WorkspaceBusy, "the workspace has %d %s on this server, which is the most that --workspace-connections allows", c.OfAKind, kinds[kind])
	case !c.fits(held, kind):
		return nil, fault.New(fault.WorkspaceBusy, "the workspace has %d %s, and the server's limit on open files allows it no more", held[kind], kinds[kind])
	}
	held[kind]++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		held[kind]--
	}, nil
}

// Forget drops the counts of a workspace that no longer exists.
func (c *Connections) Forget(workspaceID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.held, workspaceID)
}

// fits keeps any one kind from taking every connection. Waits and requests may each have a third of InAll, and a
// tenth is reserved for requests. Links may have all the rest, which a large fleet needs.
func (c *Connections) fits(held *[len(kinds)]int, kind Kind) bool {
	lasting := held[Link] + held[Wait]
	return lasting+held[Request] < c.InAll && (kind == Link || held[kind] < c.InAll/3) && (kind == Request || lasting < c.InAll*9/10)
}
