package sim

import (
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/machine"
	"github.com/muster/muster/internal/wire"
)

// callers ask for spawns and releases, and hold the server to its word on idempotency.
type callers struct {
	w *world
	// keyed are the intents that have an idempotency key, and byRequest has the intent of each of their tries.
	keyed     []*intent
	byRequest map[string]*intent
}

// intent is one thing that a caller wants, however often it asks.
type intent struct {
	dispatcher.Invoke
	// invocationID is the invocation that the log has for it.
	invocationID string
}

func init() {
	extend(func(w *world) {
		c := &callers{w: w, byRequest: map[string]*intent{}}
		w.always("caller: spawn", 100, c.spawn)
		w.always("caller: release", 45, c.release)
		w.sometimes("caller: spawn and release at once", 10, func() {
			name := c.spawnNamed(w.agentName())
			w.after(w.between(0, pick(w, second/2, 8*second)), func() { c.call(events.ActionRelease, wire.JSON(api.ReleaseInput{Name: name})) })
		})
		w.sometimes("caller: two spawns of one name", 5, func() { c.spawnNamed(c.spawnNamed(w.agentName())) })
		w.sometimes("caller: repeats an old request", 5, c.repeat)
		impatient := pick(w, 0, 0.5, 1)
		w.onEvent = append(w.onEvent, c.checkOnce, func(e entry) {
			if d, moved := e.Data.(*events.InvocationRequeued); moved && w.mishap(impatient) {
				w.reach("caller: cancels a spawn that has just moved")
				w.release(api.ReleaseInput{Name: d.AgentName, Force: w.oneIn(5)})
			}
		})
	})
}

func (c *callers) spawn() { c.spawnNamed(c.w.agentName()) }

func (c *callers) spawnNamed(name string) string {
	w := c.w
	in := api.SpawnInput{
		Name: name, Harness: harness, StableMs: new(pick[int64](w, 0, 500, 2000)), DeadlineMs: pick[int64](w, 3_000, 12_000, 40_000),
		Queue: w.oneIn(3), AllowUnconfirmed: w.oneIn(3),
	}
	if w.oneIn(2) {
		in.Node = pick(w, w.hosts...).name
	}
	c.call(events.ActionSpawn, wire.JSON(in))
	return name
}

func (c *callers) release() {
	w := c.w
	in := api.ReleaseInput{Name: w.agentName(), GraceMs: new(pick[int64](w, 0, 1000, 4000)), DeadlineMs: pick[int64](w, 3_000, 15_000), Force: w.oneIn(5)}
	switch roster, all := w.ledger.roster(), w.ledger.agentIDs; {
	case len(all) > 0 && w.oneIn(5):
		in.Name, in.AgentID = "", pick(w, all...)
	case len(roster) > 0 && !w.oneIn(4):
		in.Name = pick(w, roster...).AgentName
	}
	c.call(events.ActionRelease, wire.JSON(in))
}

func (c *callers) call(action string, input []byte) {
	i := &intent{Invoke: dispatcher.Invoke{Action: action, Input: input}}
	if !c.w.oneIn(4) {
		i.IdempotencyKey, c.keyed = fmt.Sprint("key", len(c.keyed)), append(c.keyed, i)
	}
	c.try(i, 3)
}

// try sends a request, and again while no answer comes.
func (c *callers) try(i *intent, tries int) {
	w, answered := c.w, false
	id := w.invoke(i.Invoke, func(r machine.Reply) {
		if r.Outcome.Replayed {
			w.reach("caller: got its earlier invocation back")
		}
		if i.IdempotencyKey != "" && r.Refusal == nil && r.Outcome.ID != i.invocationID {
			w.failf("the request with %s was answered %s, and the log has %q for it", i.IdempotencyKey, r.Outcome.ID, i.invocationID)
		}
		answered = !w.mishap(w.lostReply)
	})
	if i.IdempotencyKey != "" {
		c.byRequest[id] = i
	}
	w.after(w.between(second/2, 4*second), func() {
		if !answered && tries > 1 && !w.calm {
			c.try(i, tries-1)
		}
	})
}

// repeat sends a request of long ago again, or its key with other input.
func (c *callers) repeat() {
	w := c.w
	if len(c.keyed) == 0 {
		return
	}
	i := pick(w, c.keyed...)
	if i.invocationID == "" || w.oneIn(2) {
		c.try(i, 1)
		return
	}
	other := i.Invoke
	other.Input = wire.JSON(api.SpawnInput{Name: "other", Harness: harness})
	w.invoke(other, func(r machine.Reply) {
		if r.Refusal == nil || r.Refusal.Code != fault.IdempotencyKeyReused {
			w.failf("%s was used again with other input, and the answer was %q %v", i.IdempotencyKey, r.Outcome.ID, r.Refusal)
		}
	})
}

func (c *callers) checkOnce(e entry) {
	requested, ok := e.Data.(*events.InvocationRequested)
	if i := c.byRequest[e.Cause.RequestID]; ok && i != nil {
		if i.invocationID != "" {
			c.w.failf("%s made both %s and %s", i.IdempotencyKey, i.invocationID, requested.InvocationID)
		}
		i.invocationID = requested.InvocationID
	}
}

// invoke sends one request for an action, and returns its request id.
func (w *world) invoke(r dispatcher.Invoke, reply func(machine.Reply)) string {
	command, err := r.Command()
	if err != nil {
		w.failf("a caller's %s is malformed: %v", r.Action, err)
	}
	id := w.request(command, reply)
	if w.trace != nil {
		w.tracef("caller sends %s: %s %s %s", id, r.Action, shorten(r.Input), r.IdempotencyKey)
	}
	return id
}

// release sends one release, and does not wait for the answer.
func (w *world) release(in api.ReleaseInput) {
	w.invoke(dispatcher.Invoke{Action: events.ActionRelease, Input: wire.JSON(in)}, nil)
}
