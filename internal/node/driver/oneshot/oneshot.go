// Package oneshot reads a program that does one task and tells of it in lines
// of JSON. Its whole run is one turn. What each line means is the harness's data.
package oneshot

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
)

// Name is this protocol's in a harness.
const Name = "json"

const (
	// maxLineBytes bounds a line that is read. A longer one only goes to the log.
	maxLineBytes = 16 << 20
	// maxDetails is how many remarks of one run, such as denials, go into its turn's detail.
	maxDetails = 10
	// maxDetailRunes bounds each of them.
	maxDetailRunes = 300
)

type reader struct {
	pipes    driver.Pipes
	listener driver.Listener
	rules    driver.Rules

	turn    events.Turn
	details []string
	// leftOut counts the remarks that came after maxDetails.
	leftOut int
}

// New returns a driver that reads each line by the first of the rules that fits it.
func New(rules []driver.Hook, pipes driver.Pipes, listener driver.Listener) driver.Protocol {
	return &reader{pipes: pipes, listener: listener, rules: driver.Rules{Hooks: rules}}
}

// Run ends the turn with the output. If no line gave an outcome, the exit alone tells what happened.
func (r *reader) Run() {
	r.listener.Working()
	out := io.TeeReader(r.pipes.Out, r.pipes.Log)
	for err := bufio.ErrTooLong; errors.Is(err, bufio.ErrTooLong); { // The rest of a long line is not JSON, and is skipped as such.
		lines := bufio.NewScanner(out)
		lines.Buffer(nil, maxLineBytes)
		for lines.Scan() {
			if report, err := r.rules.FromHook(lines.Bytes()); err == nil && report.Turn != nil {
				r.add(*report.Turn)
			}
		}
		err = lines.Err()
	}
	if r.turn.Outcome == "" {
		return
	}
	if r.leftOut > 0 {
		r.details = append(r.details, fmt.Sprintf("and %d more", r.leftOut))
	}
	if r.turn.Detail = strings.Join(r.details, "\n"); r.turn.Detail != "" {
		// The end of the log is what a failed spawn or an exit shows.
		fmt.Fprintf(r.pipes.Log, "muster: the turn %s: %s\n", r.turn.Outcome, r.turn.Detail)
	}
	r.listener.TurnEnded(r.turn)
}

// add takes in one line. Its values replace earlier ones, but details are collected.
func (r *reader) add(line events.Turn) {
	r.turn.Outcome = cmp.Or(line.Outcome, r.turn.Outcome)
	r.turn.Result = cmp.Or(line.Result, r.turn.Result)
	r.turn.Usage = cmp.Or(line.Usage, r.turn.Usage)
	if line.Detail == "" {
		return
	}
	detail := fmt.Sprintf("%.*s", maxDetailRunes, line.Detail)
	if line.Outcome != "" { // Why the turn ended matters most.
		r.details = append([]string{detail}, r.details...)
	} else {
		r.details = append(r.details, detail)
	}
	if len(r.details) > maxDetails {
		r.details, r.leftOut = r.details[:maxDetails], r.leftOut+1
	}
}

func (*reader) Submit(context.Context, string) error { return driver.ErrNoInput }

func (*reader) Answer(context.Context, driver.Question, string) error {
	return fault.New(fault.QuestionGone, "an agent that does one task asks nothing")
}

func (*reader) Interrupt(context.Context) error {
	return fault.New(fault.CannotSteer, "an agent that does one task cannot be interrupted: release it")
}
