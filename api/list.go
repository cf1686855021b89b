package api

import "github.com/muster/muster/events"

// Bounds on searching and counting.
const (
	// MaxSearchBytes bounds ?q=.
	MaxSearchBytes = 256
	// MaxCounted bounds the rows of history that are examined for one set of [Counts].
	MaxCounted = 100_000
)

// Values of ?status= that select several statuses. No row has them.
const (
	// AgentsAny selects the roster, and after it those that have exited.
	AgentsAny AgentStatus = "any"
	// InvocationsOpen selects the pending and the dispatched.
	InvocationsOpen InvocationStatus = "open"
)

// Counts says how many rows a list has over all its pages. So that one request can fill every tab of a page, they
// take no account of the filters status, activity, bad and ready.
type Counts struct {
	Total int `json:"total"`
	// Status has the number with each status, and leaves zeros out.
	Status map[string]int `json:"status"`
	// Activity has the number of agents in each state of activity.
	Activity map[string]int `json:"activity,omitempty"`
	// Bad is the number of agents that exited badly, or of nodes that are not ready though nobody meant that.
	Bad int `json:"bad,omitempty"`
	// Ready is the number of nodes that are ready, apart from those in Unlinked.
	Ready int `json:"ready,omitempty"`
	// Unlinked is the number of ready nodes that this server has not heard from since it started.
	Unlinked int `json:"unlinked,omitempty"`
	// Agents is the number of agents on the nodes.
	Agents int `json:"agents,omitempty"`
	// FreeSlots is the number of free slots on those nodes in Ready that have a limit.
	FreeSlots int `json:"free_slots,omitempty"`
	// Partial says that history was too long to examine, so that the numbers are lower bounds.
	Partial bool `json:"partial,omitempty"`
}

// Add counts n more rows with a status.
func (c *Counts) Add(status string, n int) {
	if n != 0 {
		c.Total, c.Status[status] = c.Total+n, c.Status[status]+n
	}
}

// Moment is a point in a workspace's past: the last event of a commit.
type Moment struct {
	Sequence uint64      `json:"sequence"`
	Time     events.Time `json:"time"`
}
