package workspace_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
)

// both is one command that does two things.
type both [2]decide.Command

func (b both) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	if _, err := b[0].Decide(tx); err != nil {
		return decide.Outcome{}, err
	}
	return b[1].Decide(tx)
}

func TestAnEventThatTheLogCannotTakeIsRefused(t *testing.T) {
	cfg := newConfig(t)
	w := start(t, cfg)
	huge := dispatcher.RegisterIdentity{Name: "huge", Persona: strings.Repeat("x", cfg.Log.MaxEventBytes())}
	small := dispatcher.RegisterIdentity{Name: "small"}

	before, _ := w.Tail()
	if _, err := w.Do(t.Context(), huge, events.Cause{RequestID: "first"}); !errors.Is(err, fault.TooLarge) {
		t.Fatalf("got %v, want too_large", err)
	}
	if after, _ := w.Tail(); after != before {
		t.Errorf("the refusal moved the log from %s to %s", before, after)
	}
	// Here the decision is under way when the event comes, so only the log can refuse it.
	if _, err := w.Do(t.Context(), both{small, huge}, events.Cause{RequestID: "second"}); !errors.Is(err, fault.TooLarge) {
		t.Fatalf("got %v, want too_large", err)
	}
	_, err := w.Do(t.Context(), small, events.Cause{})
	check(t, err)
}
