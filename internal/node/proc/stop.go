package proc

import (
	"context"
	"slices"
	"syscall"
	"time"
)

// killWait is how long a process has to vanish after KILL before it counts as a survivor.
const killWait = 5 * time.Second

// AskToEnd sends TERM to a main process alone, and waits for its end for up to half
// of its grace. A launcher passes the signal on, and many programs take a second
// one as the order to quit without saving. So the rest of a family is told afterwards.
func (id ID) AskToEnd(ctx context.Context, grace time.Duration) {
	id.signalAndWake(syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, grace/2)
	defer cancel()
	id.Wait(ctx)
}

// signalAndWake ignores errors: a process that could not be signalled shows in the next look.
func (id ID) signalAndWake(sig syscall.Signal) {
	_ = id.Signal(sig)
	_ = id.Signal(syscall.SIGCONT) // A suspended process cannot act on TERM.
}

// Stop sends TERM to the family, and KILL once the context `grace` ends. It returns nil when the process table
// shows no member, or else the members that outlived KILL.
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
	for first := true; ; {
		living, err := f.Members()
		if err != nil { // Out of descriptors, say. Without a look there is no answer to give.
			time.Sleep(pollEvery)
			continue
		}
		// A member stays one when its parent dies.
		f.Roots = slices.Concat(f.Roots, living)
		if len(living) == 0 || ctx.Err() != nil && !first {
			return living
		}
		first = false
		for _, id := range living {
			if id != f.Told || sig != syscall.SIGTERM {
				id.signalAndWake(sig)
			}
		}
		for _, id := range living {
			id.Wait(ctx)
		}
	}
}
