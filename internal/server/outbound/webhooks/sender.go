package webhooks

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/internal/server/contain"
	"github.com/muster/muster/projections"
)

const (
	// parallelism is how many requests one endpoint may have open.
	parallelism = 32
	// pullFor bounds a pull, and so how long it takes to recover from one that NATS has forgotten.
	pullFor = 5 * time.Second
)

// sender works through the events that one consumer hands out.
type sender struct {
	*subscription
	// began is the subscription's row at the start of the shift.
	began *projections.Webhook

	// sending has the sequences that are being tried, and slots a token for each.
	sending sync.Map
	slots   chan struct{}
	tries   sync.WaitGroup
	// hungrySince is since when the sender has been asking for an event without getting one. It is nil while it is
	// not asking.
	hungrySince atomic.Pointer[time.Time]
}

func newSender(s *subscription, row *projections.Webhook) *sender {
	return &sender{subscription: s, began: row, slots: make(chan struct{}, parallelism)}
}

// run delivers until ctx ends, and then notes how far it came.
func (c *sender) run(ctx context.Context) {
	a := newAuditor(c)
	var auditing sync.WaitGroup
	auditing.Go(func() { a.run(ctx) })
	if len(c.types) > 0 { // to NATS, no filter means every event
		for ctx.Err() == nil {
			persist(ctx, c.log, "reading a webhook's consumer", func() error { return c.follow(ctx) })
		}
	}
	c.tries.Wait()
	auditing.Wait()
	last, cancel := linger(ctx, stopGrace)
	defer cancel()
	a.finish(last)
}

// follow pulls until ctx ends or a pull fails. It returns an error only if no pull succeeded.
func (c *sender) follow(ctx context.Context) error {
	c.hungrySince.CompareAndSwap(nil, new(time.Now()))
	consumer, err := c.open(ctx)
	if err != nil {
		return err
	}
	for pulled := false; c.awaitRoom(ctx); pulled = true {
		if err := c.pull(ctx, consumer); err != nil && !pulled {
			return err
		} else if err != nil {
			break
		}
	}
	return nil //nolint:nilerr // After a pull has worked, a failure only means opening the consumer again.
}

// awaitRoom returns once another request may be made, or false when ctx ends.
func (c *sender) awaitRoom(ctx context.Context) bool {
	since := c.hungrySince.Swap(nil)
	if !c.awaitTurn(ctx) {
		return false
	}
	select {
	case c.slots <- struct{}{}:
		<-c.slots // only this goroutine takes slots, so it stays free
	case <-ctx.Done():
		return false
	}
	if since == nil || since.Before(*c.quietUntil.Load()) {
		since = new(time.Now())
	}
	c.hungrySince.Store(since)
	return true
}

// pull asks for no more events than can be tried at once, so none waits in a buffer while its ackWait runs.
func (c *sender) pull(ctx context.Context, consumer jetstream.Consumer) error {
	pulling, cancel := context.WithTimeout(ctx, pullFor)
	defer cancel()
	batch, err := consumer.Fetch(cap(c.slots)-len(c.slots), jetstream.FetchContext(pulling))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		c.hungrySince.Store(nil)
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		sequence := meta.Sequence.Stream
		if _, twice := c.sending.LoadOrStore(sequence, nil); twice { // its try has outlasted ackWait
			continue
		}
		c.slots <- struct{}{}
		c.tries.Go(func() {
			defer func() { <-c.slots }()
			if err := c.try(ctx, msg, sequence, int(meta.NumDelivered)); err != nil && ctx.Err() == nil { //nolint:gosec // a count of tries
				c.log.Warn().Err(err).Uint64("sequence", sequence).Msg("a webhook's try was not recorded, and will be repeated")
			}
		})
	}
	if err := batch.Error(); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return nil
}

// try delivers an event, and tells the consumer what became of it. This is where a retry is scheduled: the
// consumer hands the event out again after the verdict's wait. If the consumer is told nothing, it does so after
// ackWait.
func (c *sender) try(ctx context.Context, msg jetstream.Msg, sequence uint64, try int) error {
	release := hold(msg)
	var v verdict
	err := contain.Panic(func() (err error) {
		v, err = c.deliver(ctx, sequence, try)
		return err
	})
	release()
	c.sending.Delete(sequence) // before NATS is told, since it may hand the event out again at once
	switch {
	case err != nil:
		return err
	case v.interrupted: // give it back soon, but only once this shift has stopped pulling
		select {
		case <-ctx.Done():
		case <-time.After(ackWait / 2):
		}
		return msg.NakWithDelay(100 * time.Millisecond)
	case v.retryIn > 0:
		return msg.NakWithDelay(v.retryIn)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopGrace)
	defer cancel()
	return msg.DoubleAck(ctx)
}

// hold keeps NATS from handing a message out again while it is being tried. Once `release` has returned it sends
// nothing more, because a late extension would reset the delay of a retry.
func hold(msg jetstream.Msg) (release func()) {
	done := make(chan struct{})
	go func() {
		for tick := time.Tick(ackWait / 3); ; {
			select {
			case <-tick:
				_ = msg.InProgress() // if it is lost, the repeat is ignored
			case <-done:
				return
			}
		}
	}()
	return func() { done <- struct{}{} }
}
