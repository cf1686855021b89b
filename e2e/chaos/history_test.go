package chaos_test

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// history is what the callers and a subscriber saw. Times count from the trial's start.
type history struct {
	mu       sync.Mutex
	commands []*command
	// looks are the reads, and the refusals that say something about a name.
	looks []step
	// writes has the id of each identity whose making was acknowledged.
	writes   []string
	followed []events.Event
	// spawned counts the spawns that were seen to complete.
	spawned int
}

// command is a spawn or a release, with all the tries that had its idempotency key.
type command struct {
	// ticket is that key, and a label by which the log shows the command.
	ticket, action, name string
	// mortal is for an agent that ends by itself, and bystander for one that no fault or caller is aimed at.
	mortal, bystander bool
	called            time.Duration
	// unsure says that some try had no answer.
	unsure bool

	// id is the invocation's, if it was acknowledged.
	id       string
	accepted time.Duration
	// status is set if the caller saw the end.
	status api.InvocationStatus
	ended  time.Duration
	// killed is when the nemesis killed the agent, or 0.
	killed time.Duration
}

const ticketLabel = "chaos_ticket"

func ticketOf(requested *events.InvocationRequested) string {
	var input struct {
		Ticket string `json:"chaos_ticket"`
	}
	_ = json.Unmarshal(requested.Input, &input) // with no ticket, it is reported as nobody's
	return input.Ticket
}

func (h *history) record(change func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	change()
}

func (h *history) progress() (writes, spawns int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.writes), h.spawned
}

// runningSpawns returns the latest spawns that completed, whose agents may still be running.
func (h *history) runningSpawns() (spawns []*command) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := len(h.commands) - 1; i >= 0 && len(spawns) < 2*len(names); i-- {
		if c := h.commands[i]; c.action == events.ActionSpawn && c.status == api.Completed && !c.bystander && c.killed == 0 {
			spawns = append(spawns, c)
		}
	}
	return spawns
}
