package shim

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/activity"
	"github.com/muster/muster/internal/wire"
)

// This file is how the daemon and `muster report` see and steer an agent through its shim.

// DirVariable tells an agent the directory of its shim, for `muster report`.
const DirVariable = "MUSTER_SHIM"

// lastEntriesFile has what the server had not acknowledged when the agent ended.
const lastEntriesFile = "observed.json"

// steering is a request to see or steer the agent. Exactly one field is set.
type steering struct {
	// ObserveAfter acknowledges the entries up to this number, and is answered when there are later ones.
	ObserveAfter *uint64 `json:"observe_after,omitempty"`
	// Act is answered when it has begun, and again with how it went.
	Act      *Act                  `json:"act,omitempty"`
	Terminal *wire.TerminalRequest `json:"terminal,omitempty"`
	// Hook is a hook's JSON as it came, for the harness's rules to read.
	Hook []byte `json:"hook,omitempty"`
}

// Act is a prompt, an answer or an interrupt.
type Act struct {
	InvocationID string `json:"invocation_id"`
	Action       string `json:"action"`
	wire.Steer
}

// Outcome answers a steering request, in the fields that belong to it.
type Outcome struct {
	Failure     *fault.Error     `json:"failure,omitempty"`
	Entries     []activity.Entry `json:"entries,omitempty"`
	Begun       bool             `json:"begun,omitempty"`
	Interrupted bool             `json:"interrupted,omitempty"`
	Screen      *api.Screen      `json:"screen,omitempty"`
	Data        []byte           `json:"data,omitempty"`
	Ended       bool             `json:"ended,omitempty"`
}

// steer sends a steering request. It returns an error only if the shim gave no final answer.
func (h Handle) steer(ctx context.Context, req steering, begun func()) (outcome Outcome, err error) {
	// A shim of the first release hangs up on a request that it does not know, just as a dying one would. So we
	// add an AwaitOutput, which such a shim does know and answers at once, with no outcome.
	anyOutput := int64(-1)
	err = h.call(ctx, request{Steer: &req, AwaitOutput: &anyOutput}, func(answer State) bool {
		if answer.Outcome == nil {
			outcome = Outcome{Failure: fault.New(fault.CannotSteer, "the agent was started by an older release of muster: start it again to see and steer it")}
			return false
		}
		if outcome = *answer.Outcome; outcome.Begun {
			begun()
		}
		return outcome.Begun
	})
	return outcome, err
}

// Observe acknowledges the entries up to a number, and waits for later ones. If the number is 0, the entries begin
// with the present state.
func (h Handle) Observe(ctx context.Context, acknowledged uint64) (Outcome, error) {
	return h.steer(ctx, steering{ObserveAfter: &acknowledged}, nil)
}

// Act sends a prompt, an answer or an interrupt, and returns its outcome. It calls `begun` once the shim has
// queued the act. A repeat gets the outcome of the first.
func (h Handle) Act(ctx context.Context, act Act, begun func()) (Outcome, error) {
	return h.steer(ctx, steering{Act: &act}, begun)
}

// Terminal passes on a request for the screen, keys, a viewer or a report.
func (h Handle) Terminal(ctx context.Context, req wire.TerminalRequest) (Outcome, error) {
	return h.steer(ctx, steering{Terminal: &req}, nil)
}

// Hook gives the shim the JSON of one of the agent's hooks.
func (h Handle) Hook(ctx context.Context, input []byte) (Outcome, error) {
	if !json.Valid(input) {
		return Outcome{}, errors.New("a hook's input must be a JSON object")
	}
	return h.steer(ctx, steering{Hook: input}, nil)
}

type lastEntries struct {
	Format  int              `json:"format"`
	Entries []activity.Entry `json:"entries"`
}

// LastEntries returns what an agent that has ended was last seen to do.
func (h Handle) LastEntries() []activity.Entry {
	last, _ := ReadFile[lastEntries](filepath.Join(h.Dir, lastEntriesFile)) // Most agents leave none.
	return last.Entries
}

// finishActivity ends the agent's last turn, and leaves for the daemon what the server may not have.
func (s *shim) finishActivity() {
	s.tracker.Finish()
	if entries := s.tracker.Unacknowledged(); len(entries) > 0 {
		_ = WriteFile(filepath.Join(s.handle.Dir, lastEntriesFile), lastEntries{Format, entries}) // A full disk must not hold the exit back.
	}
}
