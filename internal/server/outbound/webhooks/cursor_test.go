package webhooks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/outbound/webhooks"
)

func ordered(in *api.NewSubscription) { in.Ordered = true }

func TestARebuildOfTheReadModelsSendsNothingAgain(t *testing.T) {
	s := newStage(t, retryInAnHour)
	h := s.subscribe(failOn("bad")) // it keeps the recorded progress behind what follows it
	s.emit("bad")
	s.attempts(h, 1)
	s.emit("good")
	s.attempts(h, 2)
	s.check(s.server.Stop())
	s.check(os.RemoveAll(filepath.Join(s.server.Config.DataDir, server.ProjectionsDir)))
	s.server.Restart()
	s.check(h.AwaitEvent(s.emit("later").ID).Verify(h.Secret))
	s.wantNames(h, "bad", "good", "later")
}

func TestTheLogAloneResumesAWebhook(t *testing.T) {
	s := newStage(t)
	h := s.subscribe(nil, ordered)
	s.awaitSettled(h, s.emit("sent"))
	s.check(s.server.Stop())
	s.server.Restart()
	if _, err := s.Client().DisableSubscription(t.Context(), h.ID); err != nil {
		t.Fatal(err)
	}
	s.emit("owed")
	s.check(s.stream().DeleteConsumer(t.Context(), s.consumers()[0])) // as a backup of the log leaves it out
	s.server.Restart()
	if _, err := s.Client().EnableSubscription(t.Context(), h.ID); err != nil {
		t.Fatal(err)
	}
	s.wantNames(h, "sent", "owed")
}

func TestALostConsumerIsMadeAgain(t *testing.T) {
	s := newStage(t)
	h := s.subscribe(nil)
	s.awaitSettled(h, s.emit("before"))
	s.check(s.stream().DeleteConsumer(t.Context(), s.consumers()[0]))
	h.AwaitEvent(s.emit("after").ID)
}

func TestASilentConsumerIsReplacedFromItsCursor(t *testing.T) {
	s := newStage(t, func(p *webhooks.Policy) { p.StallAfter = 500 * time.Millisecond })
	h := s.subscribe(nil, ordered)
	s.awaitSettled(h, s.emit("before"))
	_, err := s.stream().PauseConsumer(t.Context(), s.consumers()[0], time.Now().Add(time.Hour))
	s.check(err)
	sent := len(h.Requests())
	if after := s.emit("after"); h.Await(sent + 1)[sent].Event.ID != after.ID {
		t.Error("what was settled is sent again")
	}
	s.until("the stall to be counted", func() bool { return s.server.Webhooks().Counters.Stalls.Load() > 0 })
}

func TestAWebhookThatWaitsDoesNotReadTheLogAgain(t *testing.T) {
	const backlog, looks = 50, 10
	s := newStage(t, retryInAnHour)
	h := s.subscribe(failOn("bad"), ordered)
	bad := s.emit("bad")
	s.attempts(h, 1)
	for i := range backlog {
		s.Identity(fmt.Sprint("behind-", i))
	}
	s.server.Restart() // The backlog is now only in NATS, where reading it can be counted.
	s.awaitSettled(h, events.Event{Sequence: bad.Sequence - 1})

	link := s.server.Webhooks().JetStream().Conn()
	before := link.Stats().InMsgs
	for range looks { // Each look moves the cursor as far as it can go, as the auditor does.
		if through := s.view(h).Progress.Through; through != bad.Sequence-1 {
			t.Fatalf("the cursor is at %d, and event %d is unsettled", through, bad.Sequence)
		}
	}
	if read := link.Stats().InMsgs - before; read > backlog*looks/2 {
		t.Errorf("%d looks at a waiting webhook read %d messages", looks, read)
	}
}
