package proc

import (
	"context"
	"os"
	"slices"
	"syscall"
	"time"
)

// killWait is how long a process has to vanish after KILL before it counts as a survivor.
const killWait = 5 * time.Second

// Family is a set of processes with all their descendants, less the caller.
type Family struct {
	Roots []ID
	// Mark is an environment entry, NAME=VALUE, that only the family has. It
	// finds members whose line of parents is broken. It may be empty.
	Mark string
}

// members lists the family's living processes, parents before their children.
func (f Family) members() ([]ID, error) {
	table, err := list()
	if err != nil {
		return nil, err
	}
	var queue []entry
	children := map[int][]entry{}
	for _, e := range table {
		if slices.Contains(f.Roots, e.id) || f.Mark != "" && hasEnv(e.id.PID, f.Mark) {
			queue = append(queue, e)
		} else {
			children[e.parent] = append(children[e.parent], e)
		}
	}
	var living []ID
	for i := 0; i < len(queue); i++ {
		e := queue[i]
		queue = append(queue, children[e.id.PID]...)
		delete(children, e.id.PID)
		if !e.zombie && e.id.PID != os.Getpid() {
			living = append(living, e.id)
		}
	}
	return living, nil
}

// Stop sends TERM to the family and, once grace is done, KILL. It returns when
// a look at the process table finds no member, or with those that outlived KILL.
func (f Family) Stop(grace context.Context) (survivors []ID) {
	if f.signalUntilGone(grace, syscall.SIGTERM) == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), killWait)
	defer cancel()
	return f.signalUntilGone(ctx, syscall.SIGKILL)
}

// signalUntilGone works in rounds, so that it also reaches processes forked meanwhile.
func (f *Family) signalUntilGone(ctx context.Context, sig syscall.Signal) (left []ID) {
	for first := true; ; first = false {
		living, err := f.members()
		if err != nil { // Out of descriptors, say. Without a look there is no answer to give.
			time.Sleep(pollEvery)
			continue
		}
		// A member stays one when its parent dies.
		f.Roots = slices.Concat(f.Roots, living)
		if len(living) == 0 || ctx.Err() != nil && !first {
			return living
		}
		for _, id := range living {
			// A process that could not be signalled shows in the next look.
			_ = id.Signal(sig)
			_ = id.Signal(syscall.SIGCONT) // A suspended process cannot act on TERM.
		}
		for _, id := range living {
			id.Wait(ctx)
		}
	}
}
