// Package sim is a deterministic simulator of one workspace and its fleet.
//
// It runs the production writer (machine.Machine, with the dispatcher, the
// reconciler and the projections on Pebble) and replaces only what is around
// it: the clock, the log, the network, the nodes and the callers. Since it makes
// the processes, it knows which exist, and it holds muster's claims against that.
// Then it heals every fault and demands that everything settles.
//
// A run is a function of its seed. To keep it so, draw randomness only from the
// world, and never act in the order of a map.
//
// An actor or a check is a file of its own that calls [extend] from init.
// docs/simulation.md says what is modelled and what is not.
package sim

import (
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/muster/muster/events"
)

// Options say what to run.
type Options struct {
	Seed uint64
	// Steps is how many inputs the writer takes before the faults are healed.
	Steps int
	// Trace, if set, is told all that happens.
	Trace io.Writer
	// Logged, if set, is given each event of the log once the run is over.
	Logged func(events.Event)
}

// Result is what a run did.
type Result struct {
	Steps, Events int
	Simulated     time.Duration
	// Reached counts the faults, actions and outcomes that occurred, by name.
	Reached map[string]int
}

// Run simulates one seed. The error is the first promise that was broken.
func Run(o Options) (Result, error) {
	w := newWorld(o, false)
	err := w.play(func() {
		w.populate()
		w.act()
		for w.steps < o.Steps {
			w.next()
		}
	})
	for i := 0; o.Logged != nil && i < len(w.log.entries); i++ {
		o.Logged(w.log.entries[i].Event)
	}
	return Result{Steps: w.steps, Events: len(w.log.entries), Simulated: w.now, Reached: w.reached}, err
}

// extensions are the actors and checks, in the order of their files' names.
var extensions []func(*world)

// extend has install called on every new world, to add its actions and hooks.
func extend(install func(*world)) { extensions = append(extensions, install) }

// violation is a broken promise. It ends the run, as a panic.
type violation string

func (w *world) failf(format string, args ...any) {
	panic(violation(fmt.Sprintf(format, args...)))
}

func (w *world) must(err error) {
	if err != nil {
		w.failf("%v", err)
	}
}

// play starts a server, runs a script, and then heals the world and judges it.
func (w *world) play(script func()) (err error) {
	defer func() {
		switch why := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("at %s, step %d: %s", w.now, w.steps, why)
		default:
			err = fmt.Errorf("at %s, step %d: panic: %v\n%s", w.now, w.steps, why, debug.Stack())
		}
		for _, s := range w.servers {
			s.closeStore()
		}
	}()
	w.boot(newDisk())
	script()
	w.settle()
	return nil
}
