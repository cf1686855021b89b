package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

// awaitable are the states that --until takes.
var awaitable = []string{string(events.ActivityIdle), string(events.ActivityWorking), string(events.ActivityBlocked)}

// activityStates is a flag that takes states, with commas or bars between them.
type activityStates []events.ActivityState

func (s *activityStates) Type() string { return "states" }

func (s *activityStates) String() string {
	var words []string
	for _, state := range *s {
		words = append(words, string(state))
	}
	return strings.Join(words, " or ")
}

func (s *activityStates) Set(value string) error {
	words := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(",| ", r) })
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(awaitable, word) }) {
		return errors.New("want idle, working or blocked, or several with commas between")
	}
	for _, word := range words {
		*s = append(*s, events.ActivityState(word))
	}
	return nil
}

func (a *app) waitUntil(states activityStates, resultOnly bool) func(context.Context, *client.Client, string) error {
	return func(ctx context.Context, c *client.Client, name string) error {
		stop := a.followActivity(ctx, c, name, states)
		agent, err := c.WaitUntil(ctx, name, states...)
		if stop(); err != nil {
			return err
		}
		return a.show(agent, func() {
			result := when(agent.Is(events.ActivityIdle), orZero(agent.LastTurn).Result)
			if resultOnly {
				a.printActivity(a.err, agent)
				a.out.Verbatim(result)
			} else {
				a.printActivity(a.out, agent)
				a.out.Quote("  | ", result)
			}
		})
	}
}

// followActivity says on stderr what an agent does while it is not in an awaited state, until stop
// is called. Otherwise a wait for an idle agent would sit in silence behind a question.
func (a *app) followActivity(ctx context.Context, c *client.Client, name string, awaited activityStates) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tell := a.activityTeller(awaited...); ; tell(ctx, c, name) {
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
				return
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
