package httpapi

import (
	"context"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// recheckEvery bounds how long a wait or a socket outlives its key. A check is a read from memory, and unlike
// an event it also finds an expiry and the end of an overlap.
const recheckEvery = 250 * time.Millisecond

// revocable reports whether the caller holds a key or an observer token. Other tokens end with their agent or node.
func (c *Call) revocable() bool {
	return c.Principal != nil && (c.Principal.Kind == events.TokenWorkspace || c.Principal.Kind == events.TokenObserver)
}

// ended returns the refusal for a key or an observer token that has ended since the call was admitted, or nil.
func (c *Call) ended() error {
	if !c.revocable() {
		return nil
	}
	if err := c.Recheck(); err != nil && fault.From(err).Code == fault.Unauthorized {
		return err
	}
	return nil
}

// watchToken calls end if the caller's token ends before ctx does.
func (c *Call) watchToken(ctx context.Context, end context.CancelCauseFunc) {
	if !c.revocable() {
		return
	}
	c.waited.Store(true)
	var look func()
	look = func() {
		if ctx.Err() != nil {
			return
		}
		if err := c.ended(); err != nil {
			end(err)
		} else {
			time.AfterFunc(recheckEvery, look)
		}
	}
	time.AfterFunc(recheckEvery, look)
}

// endedWhileWaiting returns what replaces the reply of a call that waited, if its token ended meanwhile.
func (c *Call) endedWhileWaiting() error {
	if !c.waited.Swap(false) {
		return nil
	}
	err := c.ended()
	if c.acted {
		return unread(err)
	}
	return err
}
