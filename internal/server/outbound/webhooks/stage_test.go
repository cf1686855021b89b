package webhooks_test

import (
	"net/http"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/testing/webhooktest"
)

// stage is a server whose webhooks may reach loopback, and get three quick tries.
type stage struct {
	*servertest.Workspace
	t      *testing.T
	server *servertest.Server
}

func newStage(t *testing.T, options ...func(*webhooks.Policy)) *stage {
	t.Parallel()
	s := servertest.Start(t, func(cfg *server.Config) {
		cfg.Webhooks = webhooks.Policy{
			Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Retries: []time.Duration{time.Millisecond, time.Millisecond}, Timeout: time.Hour,
		}
		for _, option := range options {
			option(&cfg.Webhooks)
		}
	})
	return &stage{s.Workspace("test"), t, s}
}

func retryInAnHour(p *webhooks.Policy) { p.Retries = []time.Duration{time.Hour} }

// hook is a subscription and its endpoint.
type hook struct {
	*webhooktest.Endpoint
	api.Subscription
	path string
}

// subscribe makes a webhook for the events that emit causes.
func (s *stage) subscribe(answer func(http.ResponseWriter, *http.Request, webhooktest.Request), options ...func(*api.NewSubscription)) hook {
	s.t.Helper()
	endpoint := webhooktest.Start(s.t, answer)
	in := api.NewSubscription{URL: endpoint.URL, Event: "identity.registered", Format: api.FormatCloudEvents}
	for _, option := range options {
		option(&in)
	}
	made := servertest.Data[api.Subscription](s.Post("/v1/subscriptions", in))
	return hook{endpoint, made, "/v1/subscriptions/" + made.ID}
}

// failing answers with the status that its function gives for an identity's name.
func failing(status func(name string) int) func(http.ResponseWriter, *http.Request, webhooktest.Request) {
	return func(w http.ResponseWriter, _ *http.Request, r webhooktest.Request) {
		w.WriteHeader(status(r.Event.Refs().AgentName))
	}
}

func failOn(bad string) func(http.ResponseWriter, *http.Request, webhooktest.Request) {
	return failing(func(name string) int {
		if name == bad {
			return http.StatusInternalServerError
		}
		return http.StatusNoContent
	})
}

// emit registers an identity, and returns the event.
func (s *stage) emit(name string) events.Event {
	s.t.Helper()
	s.Identity(name)
	return s.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeIdentityRegistered}, Agent: name})
}

func (s *stage) await(t events.Type) events.Event {
	s.t.Helper()
	return s.AwaitEvent(client.EventQuery{Types: []events.Type{t}})
}

// until waits for what no event announces.
func (s *stage) until(what string, holds func() bool) {
	s.t.Helper()
	for tick, end := time.Tick(10*time.Millisecond), time.Now().Add(servertest.Patience); !holds(); <-tick {
		if time.Now().After(end) {
			s.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (s *stage) view(h hook) api.Subscription {
	s.t.Helper()
	return servertest.Data[api.Subscription](s.Get(h.path))
}

// awaitSettled waits until a webhook has nothing left to try up to an event.
func (s *stage) awaitSettled(h hook, e events.Event) {
	s.t.Helper()
	s.until("the webhook to settle", func() bool {
		progress := s.view(h).Progress
		return progress != nil && progress.Through >= e.Sequence
	})
}

// attempts returns at least n, newest first.
func (s *stage) attempts(h hook, n int) (all []api.WebhookAttempt) {
	s.t.Helper()
	s.until("attempts", func() bool {
		all = servertest.Data[[]api.WebhookAttempt](s.Get(h.path + "/attempts"))
		return len(all) >= n
	})
	return all
}

func (s *stage) stream() jetstream.Stream {
	s.t.Helper()
	stream, err := s.server.Webhooks().JetStream().Stream(s.t.Context(), journal.StreamName(s.ID))
	s.check(err)
	return stream
}

func (s *stage) consumers() (names []string) {
	for name := range s.stream().ConsumerNames(s.t.Context()).Name() {
		names = append(names, name)
	}
	return names
}

// wantNames checks which identities an endpoint has been sent, and in what order.
func (s *stage) wantNames(h hook, want ...string) {
	s.t.Helper()
	var got []string
	for _, r := range h.Await(len(want)) {
		got = append(got, r.Event.Refs().AgentName)
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("the endpoint was sent %q, want %q", got, want)
	}
}

func (s *stage) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}
