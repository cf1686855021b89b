// Package quota bounds how much of something each workspace may hold at once, so
// that one cannot use up what the server has for all.
package quota

import (
	"sync"

	"github.com/muster/muster/fault"
)

// Quota counts one kind of thing. It is safe for concurrent use.
type Quota struct {
	most int
	what string

	mu   sync.Mutex
	held map[string]int
}

// New returns a Quota of things that a refusal calls what.
func New(most int, what string) *Quota { return &Quota{most: most, what: what, held: map[string]int{}} }

// Take counts one more for a workspace, until release is called, or fails with fault.WorkspaceBusy.
func (q *Quota) Take(workspaceID string) (release func(), _ error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.held[workspaceID] >= q.most {
		return nil, fault.New(fault.WorkspaceBusy, "the workspace has %d %s on this server, which is the most that --workspace-connections allows", q.most, q.what)
	}
	q.held[workspaceID]++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.held[workspaceID]--
	}, nil
}
