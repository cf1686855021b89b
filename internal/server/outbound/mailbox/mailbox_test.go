package mailbox_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/outbound/mailbox"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/natstest"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// office is a writer on a real log, with one identity.
type office struct {
	*testing.T
	ctx   context.Context
	w     *workspace.Workspace
	owner string
}

func newOffice(t *testing.T) *office {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	o, js := &office{T: t, ctx: ctx}, natstest.JetStream(t)
	list, err := directory.Open(ctx, js, 1)
	o.must(err)
	entry, _, err := list.Create(ctx, "test")
	o.must(err)
	log, err := journal.Open(ctx, js, entry.ID)
	o.must(err)
	store, err := projections.Open(projections.Options{Dir: "models", FS: vfs.NewMem()})
	o.must(err)
	t.Cleanup(func() { o.must(store.Close()) })
	o.w, err = workspace.Start(ctx, workspace.Config{Log: log, Store: store, Policy: decide.DefaultPolicy(), Key: seal.NewKey("test"), Logger: zerolog.Nop()})
	o.must(err)
	t.Cleanup(o.w.Stop)
	o.owner = o.do(dispatcher.RegisterIdentity{Name: "boss"}).ID
	return o
}

func (o *office) must(err error) {
	o.Helper()
	if err != nil {
		o.Fatal(err)
	}
}

func (o *office) do(c decide.Command) decide.Outcome {
	o.Helper()
	out, err := o.w.Do(o.ctx, c, events.Cause{})
	o.must(err)
	return out
}

// flood emits messages whether or not there is room, as outcomes are.
type flood struct {
	owner string
	count int
}

func (f flood) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	for range f.count {
		m := tx.Mailbox(f.owner)
		tx.Emit(events.Cause{}, &events.DMSent{MailboxRef: m.Owner, SenderName: "flood", Text: fmt.Sprint(m.Last + 1)})
	}
	return decide.Outcome{}, nil
}

func (o *office) ackThrough(seq uint64) {
	o.do(dispatcher.Acknowledge{OwnerID: o.owner, DeliveryID: projections.DeliveryID(o.owner, seq), Cumulative: true})
}

// link pushes the identity's mailbox. hangUp returns how many frames were sent and not taken.
func (o *office) link() (expect func(first, last uint64) *wire.Deliver, hangUp func() int) {
	ctx, cancel := context.WithCancel(o.ctx)
	o.Cleanup(cancel)
	frames, ended := make(chan *wire.Deliver, 1000), make(chan error, 1)
	go func() {
		ended <- mailbox.PushToOwner(ctx, o.w, o.owner, func(f *wire.Deliver) error { frames <- f; return nil })
	}()
	expect = func(first, last uint64) (f *wire.Deliver) {
		o.Helper()
		for seq := first; seq <= last; seq++ {
			select {
			case f = <-frames:
			case err := <-ended:
				o.Fatalf("the push ended with %v before %d", err, seq)
			}
			if f.Seq != seq {
				o.Fatalf("got %+v, want seq %d", f, seq)
			}
		}
		return f
	}
	return expect, func() int {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			o.must(err)
		}
		return len(frames)
	}
}

func TestPushKeepsAWindowAndResumesOnANewLink(t *testing.T) {
	o := newOffice(t)
	expect, hangUp := o.link()
	o.do(flood{o.owner, 100})
	expect(1, mailbox.Window)
	o.ackThrough(10)
	f := expect(mailbox.Window+1, mailbox.Window+10)
	if f.Text != fmt.Sprint("Message from flood: ", f.Seq) || f.Payload.Type != mailbox.TypeDM || f.Agent != "boss" {
		t.Errorf("the frame is %+v", f)
	}
	if extra := hangUp(); extra != 0 {
		t.Errorf("%d frames went beyond the window", extra)
	}
	expect, _ = o.link()
	expect(11, 10+mailbox.Window)
}

func TestOverflowIsReportedFirstAndRefusesMessages(t *testing.T) {
	o := newOffice(t)
	before, _ := o.w.Tail()
	for left := api.MailboxSize + 3; left > 0; left -= 500 { // a commit at a time, as a request has a time limit
		o.do(flood{o.owner, min(left, 500)})
	}
	if after, _ := o.w.Tail(); after.Sequence != before.Sequence+api.MailboxSize+3 {
		t.Errorf("overflow added events of its own: the log went from %d to %d", before.Sequence, after.Sequence)
	}
	// These entries are too old for the writer's memory, so they come from the log.
	page, err := mailbox.Read(o.ctx, o.ctx, o.w, mailbox.Query{OwnerID: o.owner, Limit: 2})
	o.must(err)
	if len(page.Items) != 2 || *page.Items[0].Missed != (api.Missed{Overflowed: 3, After: before.Sequence}) || page.Items[1].Message.Text != "4" {
		t.Fatalf("got %s", wire.JSON(page.Items))
	}
	expect, _ := o.link()
	if f := expect(3, 3); f.Payload.Type != api.ReasonMissed || !strings.Contains(f.Text, fmt.Sprint("--after ", before.Sequence)) {
		t.Errorf("the first frame is %+v", f)
	}

	message, refusal := dispatcher.SendMessage{NewMessage: api.NewMessage{To: "boss", Text: "hello"}}.Command()
	if refusal != nil {
		t.Fatal(refusal)
	}
	if _, err := o.w.Do(o.ctx, message, events.Cause{}); !errors.Is(err, fault.MailboxFull) {
		t.Fatalf("a message to a full mailbox gave %v", err)
	}
	o.ackThrough(4)
	o.do(message)
}

func TestReadWaitsForADelivery(t *testing.T) {
	o := newOffice(t)
	over, cancel := context.WithCancel(o.ctx)
	cancel()
	q := mailbox.Query{OwnerID: o.owner, Limit: 10}
	if page, err := mailbox.Read(o.ctx, over, o.w, q); err != nil || len(page.Items) != 0 {
		t.Fatalf("an empty mailbox gave %v, %v", page, err)
	}
	go func() { _, _ = o.w.Do(o.ctx, flood{o.owner, 1}, events.Cause{}) }()
	if page, err := mailbox.Read(o.ctx, o.ctx, o.w, q); err != nil || len(page.Items) != 1 || o.ctx.Err() != nil {
		t.Fatalf("got %v, %v", page, err)
	}
}
