package retention_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/retention"
	"github.com/muster/muster/internal/testing/rightstest"
	"github.com/muster/muster/internal/testing/servertest"
)

// trim keeps an hour of events, as of so much later, and returns where the log then starts and what was logged.
func trim(t *testing.T, w *servertest.Workspace, later time.Duration, room error) (uint64, string) {
	t.Helper()
	var log strings.Builder
	err := retention.Policy{Retain: time.Hour, Room: func() error { return room }, Log: zerolog.New(&log)}.Trim(t.Context(), w.Writer(), time.Now().Add(later))
	first, firstErr := w.Writer().Log().First(t.Context())
	if err := errors.Join(err, firstErr); err != nil {
		t.Fatal(err)
	}
	return first, log.String()
}

func TestYoungEventsAreKeptAndNoSnapshotFillsTheDisk(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	w.Identity("a")
	if first, _ := trim(t, w, 0, nil); first != 1 {
		t.Errorf("young events were trimmed, up to %d", first)
	}
	if first, log := trim(t, w, 2*time.Hour, errors.New("full")); first != 1 || !strings.Contains(log, "no room") {
		t.Errorf("with no room the log starts at %d: %s", first, log)
	}
	if first, _ := trim(t, w, 2*time.Hour, nil); first != w.Sequence() {
		t.Errorf("the log starts at %d, want only its last commit", first)
	}
}

func TestWhatIsUndeliveredHoldsTheLog(t *testing.T) {
	s := servertest.Start(t, func(cfg *server.Config) { cfg.NATSListen = "127.0.0.1:0" })
	// Each has an undelivered event at the end of the log, and returns what ends the need for it.
	for holder, hold := range map[string]func(*servertest.Workspace) func(){
		"a mailbox": func(w *servertest.Workspace) func() {
			reader := w.Identity("reader").Client()
			servertest.Data[any](w.Identity("writer").Post("/v1/dm", `{"to":"reader","text":"hello"}`))
			return func() {
				mail, err := reader.Deliveries(t.Context(), client.DeliveryQuery{})
				if err != nil || len(mail) != 1 || reader.Ack(t.Context(), mail[0].ID) != nil {
					t.Fatalf("the mail is %v, %v", mail, err)
				}
			}
		},
		"a webhook": func(w *servertest.Workspace) func() {
			hook := "/v1/subscriptions/" + servertest.Data[api.Subscription](w.Post("/v1/subscriptions", api.NewSubscription{
				URL: "https://hooks.invalid/", Format: api.FormatCloudEvents, Events: []string{"identity.registered"},
			})).ID
			servertest.Data[any](w.Post(hook+"/disable", ""))
			w.Identity("news")
			return func() { w.Delete(hook) }
		},
		"the consumer billing": func(w *servertest.Workspace) func() {
			consumer := servertest.Data[api.Consumer](w.Post("/v1/consumers", api.NewConsumer{Name: "billing", EventTypes: []string{"identity.registered"}}))
			w.Identity("news")
			return func() {
				_, pull := rightstest.Pull(t, "nats://"+s.NATSAddr(), consumer)
				if e := rightstest.Take(t, pull); e.Type() != events.TypeIdentityRegistered {
					t.Fatalf("the consumer got %s", e.Type())
				}
			}
		},
	} {
		w := s.Workspace(holder)
		deliver := hold(w)
		needed := w.Sequence()
		w.Observer("later", api.ScopeStream)
		if first, log := trim(t, w, 2*time.Hour, nil); first == 1 || first > needed || !strings.Contains(log, holder) {
			t.Errorf("%s needs event %d, and the log starts at %d: %s", holder, needed, first, log)
		}
		deliver()
		if first, log := trim(t, w, 2*time.Hour, nil); first <= needed {
			t.Errorf("%s is done with event %d, and the log starts at %d: %s", holder, needed, first, log)
		}
	}
}
