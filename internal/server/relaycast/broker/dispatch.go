package broker

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// exitDelay is how long the exit of an agent waits for the result of its spawn. A broker takes half a second.
const exitDelay = 3 * time.Second

// dispatches are those that the broker has been sent on this link, and has not answered.
type dispatches struct {
	spawns  map[string]*spawn // by invocation id
	stops   map[string]bool
	delayed []delayedExit
}

type spawn struct {
	name, agentID string
	verifyReady   bool
	// refusal is set if the broker was not asked, as it could not have done as the caller wished.
	refusal *fault.Error
}

type delayedExit struct {
	spawnID string
	until   time.Time
	frame   *wire.AgentDeregister
}

func (t *Translator) invoke(f *wire.Invoke) *wire.Invoke {
	switch {
	case f.Custom:
		return f
	case f.Action == wire.ActionProbe:
		return roundTrip(probePrefix + f.InvocationID)
	case f.Action == wire.ActionRelease:
		name := view[wire.Stop](f.Input).Name
		maps.DeleteFunc(t.spawns, func(_ string, s *spawn) bool { return s.name == name }) // it has been given up
		t.stops[f.InvocationID] = true
		return release(f.InvocationID, name)
	}
	launch := view[wire.Launch](f.Input)
	s := &spawn{name: launch.Name, verifyReady: wantsReadiness(launch), refusal: checkLaunch(launch)}
	t.spawns[f.InvocationID] = s
	if s.refusal != nil {
		return roundTrip(f.InvocationID) // its answer is the occasion to give the refusal
	}
	return &wire.Invoke{InvocationID: f.InvocationID, Action: f.Action, Input: spawnInput(f.Action, launch)}
}

// release goes by name, which is all that a broker knows. It cannot hit a
// successor: the name is not placed here again until this stop is proved.
func release(id, name string) *wire.Invoke {
	return &wire.Invoke{InvocationID: id, Action: wire.ActionRelease, Input: wire.JSON(map[string]string{"name": name})}
}

// grant reshapes the reply to an agent.register. A key that a broker did not ask for voids it.
func (t *Translator) grant(spawnID string, data json.RawMessage) json.RawMessage {
	g := view[wire.Grant](data)
	if s := t.spawns[spawnID]; s != nil {
		s.agentID = g.AgentID
	}
	if !t.has(capCursor) {
		return data
	}
	// An agent's id is never used again, so it has had no delivery.
	return wire.JSON(struct {
		wire.Grant
		Acknowledged uint64 `json:"delivery_ack_seq"`
	}{Grant: g})
}

// delayExit keeps back the exit of an agent whose spawn is unanswered. A broker
// gives the reason only in its result, which it sends once the exit is acknowledged.
func (t *Translator) delayExit(f wire.AgentDeregister) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, s := range t.spawns {
		if s.agentID != "" && s.agentID == f.AgentID {
			s.agentID, f.ID = "", ""
			t.unlist(f.AgentID, s.name)
			t.delayed = append(t.delayed, delayedExit{id, t.cfg.Now().Add(exitDelay), &f})
			return true
		}
	}
	return false
}

func (t *Translator) dueExits() (due []wire.Frame) {
	t.delayed = slices.DeleteFunc(t.delayed, func(d delayedExit) bool {
		if t.spawns[d.spawnID] != nil && t.cfg.Now().Before(d.until) {
			return false
		}
		due = append(due, d.frame)
		return true
	})
	return due
}

// claim is the output of a spawn or a release. Any output is a claim of success, unless it says otherwise.
type claim struct {
	Spawned, Released, Success *bool
	Ready                      bool
	PID                        int
}

func (t *Translator) result(f *wire.Result) *wire.Result {
	if id, ok := strings.CutPrefix(f.InvocationID, probePrefix); ok {
		answer := t.probed(id)
		answer.Request = f.Request
		return answer
	}
	s, stop, out := t.spawns[f.InvocationID], t.stops[f.InvocationID], view[claim](f.Output)
	delete(t.spawns, f.InvocationID)
	delete(t.stops, f.InvocationID)
	switch yes := new(true); {
	case s != nil && s.refusal != nil:
		f.Failure = s.refusal
	case f.Error == "spawn_harness_not_ready" || f.Error == "spawn_readiness_timeout":
		f.Failure = fault.New(fault.SpawnNotReady, "the agent ended or timed out before it was ready (%s)", f.Error)
	case f.Error != "":
		f.Error = strings.TrimPrefix(f.Error, string(fault.SpawnFailed)+": ")
	case s != nil && s.verifyReady && !out.Ready && t.confirms:
		f.Failure = fault.New(fault.SpawnNotReady, "verify_ready was asked for, and the broker did not say that %s is ready", s.name)
	case s != nil:
		f.Output = wire.JSON(wire.Spawned{Spawned: *cmp.Or(out.Spawned, out.Success, yes), PID: out.PID})
	case stop:
		f.Output = wire.JSON(wire.Released{Released: *cmp.Or(out.Released, out.Success, yes)})
	}
	return f
}
