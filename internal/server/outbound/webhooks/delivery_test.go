package webhooks_test

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/testing/webhooktest"
)

func TestTheSignatureCoversTheBytesSent(t *testing.T) {
	s := newStage(t)
	s.emit("before")
	h := s.subscribe(nil, func(in *api.NewSubscription) { in.Headers = map[string]string{"Authorization": "Bearer hunter2"} })
	const name = "Zoë 🚀 <b>&"
	e := s.emit(name)
	s.wantNames(h, name)
	r := h.AwaitEvent(e.ID)
	s.check(r.Verify(h.Secret))
	if !bytes.Contains(r.Body, []byte(name)) || r.Header.Get("Webhook-Id") != e.ID || r.Header.Get("Authorization") != "Bearer hunter2" {
		t.Errorf("got %v\n%s", r.Header, r.Body)
	}
	if r.Body = append(r.Body, ' '); r.Verify(h.Secret) == nil {
		t.Error("another body has the same signature")
	}
	shown := s.Get("/v1/events").Body + s.Get("/v1/subscriptions").Body + s.Get(h.path).Body + s.Get(h.path+"/attempts").Body + s.server.Log()
	if strings.Contains(shown, "hunter2") || strings.Contains(shown, strings.TrimPrefix(h.Secret, "whsec_")) {
		t.Errorf("a secret is shown: %s", shown)
	}
}

func TestRotationOverlaps(t *testing.T) {
	s := newStage(t)
	h := s.subscribe(nil)
	second := servertest.Data[api.Subscription](s.Post(h.path+"/rotate", "")).Secret
	during := h.AwaitEvent(s.emit("during").ID)
	s.check(during.Verify(h.Secret))
	s.check(during.Verify(second))

	const third = "whsec_dGhlIHRoaXJkIHNlY3JldCBvZiB0aGlzIHRlc3Q="
	if shown := servertest.Data[api.Subscription](s.Post(h.path+"/rotate", api.SecretRotation{Secret: third, OverlapMs: new(int64)})); shown.Secret != "" {
		t.Error("a secret that was given is shown")
	}
	after := h.AwaitEvent(s.emit("after").ID)
	s.check(after.Verify(third))
	if after.Verify(h.Secret) == nil || after.Verify(second) == nil {
		t.Error("an old secret still signs")
	}
}

func TestRetryAfterHoldsTheWholeEndpoint(t *testing.T) {
	s := newStage(t)
	var calls atomic.Int32
	h := s.subscribe(func(w http.ResponseWriter, _ *http.Request, _ webhooktest.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	s.emit("first")
	s.attempts(h, 1)
	s.emit("second")
	got := h.Await(3)
	for _, r := range got[1:] {
		if waited := r.At.Sub(got[0].At); waited < time.Second {
			t.Errorf("%s came after %s", r.Event.Refs().AgentName, waited)
		}
	}
}

func TestAnEndlessBodyDoesNotHoldAnAttempt(t *testing.T) {
	s := newStage(t)
	for _, chunk := range []string{".", strings.Repeat(".", 1<<20)} {
		h := s.subscribe(func(w http.ResponseWriter, r *http.Request, _ webhooktest.Request) {
			for tick := time.Tick(10 * time.Millisecond); r.Context().Err() == nil; <-tick {
				fmt.Fprint(w, chunk)
				w.(http.Flusher).Flush()
			}
		})
		s.awaitSettled(h, s.emit(fmt.Sprint("chunk", len(chunk))))
		if got := s.attempts(h, 1); len(got) != 1 || !got[0].Delivered {
			t.Errorf("attempts: %+v", got)
		}
	}
}

func TestFailuresAreNamed(t *testing.T) {
	elsewhere := webhooktest.Start(t, nil)
	for want, c := range map[string]struct {
		policy func(*webhooks.Policy)
		answer func(http.ResponseWriter, *http.Request, webhooktest.Request)
	}{
		"no answer within 50ms": {
			func(p *webhooks.Policy) { p.Timeout = 50 * time.Millisecond },
			func(_ http.ResponseWriter, r *http.Request, _ webhooktest.Request) { <-r.Context().Done() },
		},
		"answered 307": {
			func(*webhooks.Policy) {},
			func(w http.ResponseWriter, r *http.Request, _ webhooktest.Request) {
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			},
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newStage(t, c.policy)
			s.subscribe(c.answer)
			s.emit("one")
			if got := s.await(events.TypeWebhookDeliveryFailed).Data.(*events.WebhookDeliveryFailed); !strings.Contains(got.Error, want) || got.Tries != 3 {
				t.Errorf("got %+v", got)
			}
			if len(elsewhere.Requests()) > 0 {
				t.Error("a redirect was followed")
			}
		})
	}
}

func TestLoopbackIsRefusedUnlessAllowed(t *testing.T) {
	s := newStage(t, retryInAnHour, func(p *webhooks.Policy) { p.Allow = nil })
	byAddress := s.subscribe(nil)
	byName := s.subscribe(nil, func(in *api.NewSubscription) { in.URL = strings.Replace(in.URL, "127.0.0.1", "localhost", 1) })
	s.emit("one")
	for _, h := range []hook{byAddress, byName} {
		if got := s.attempts(h, 1)[0]; !strings.Contains(got.Error, "--webhook-allow") || len(h.Requests()) > 0 || s.view(h).LastError != got.Error {
			t.Errorf("%s: %+v", h.Subscription.URL, got)
		}
	}
	if got := s.server.Webhooks().Counters.Refused.Load(); got != 2 {
		t.Errorf("%d refusals are counted", got)
	}
}

func TestGoneDisablesUntilEnabled(t *testing.T) {
	s := newStage(t, retryInAnHour)
	var status atomic.Int32
	status.Store(http.StatusGone)
	h := s.subscribe(failing(func(string) int { return int(status.Load()) }))
	watcher := s.subscribe(nil, func(in *api.NewSubscription) { in.Event = "*" })
	s.emit("first")
	watcher.AwaitEvent(s.await(events.TypeWebhookDisabled).ID)
	missed := s.emit("missed")
	watcher.AwaitEvent(missed.ID)
	if view := s.view(h); view.Active || view.DisabledReason != events.DisabledGone || len(h.Requests()) != 1 {
		t.Fatalf("after 410 and %d requests: %+v", len(h.Requests()), view)
	}
	status.Store(http.StatusOK)
	servertest.Data[api.Subscription](s.Post(h.path+"/enable", ""))
	s.awaitSettled(h, missed)
	if got := len(h.Requests()); got != 3 {
		t.Errorf("%d requests, want the refused one and both events", got)
	}
}

func TestNothingBadHoldsUpTheRest(t *testing.T) {
	s := newStage(t, retryInAnHour)
	s.subscribe(func(_ http.ResponseWriter, r *http.Request, _ webhooktest.Request) { <-r.Context().Done() })
	picky := s.subscribe(failing(func(name string) int {
		if name == "good" {
			return http.StatusOK
		}
		return http.StatusBadRequest
	}))
	const bad = 70 // more than are tried at once
	for i := range bad {
		s.Identity(fmt.Sprint("bad", i))
	}
	picky.AwaitEvent(s.emit("good").ID)
	s.until("the bad events to wait", func() bool {
		progress := s.view(picky).Progress
		return progress != nil && progress.Unsettled == bad
	})
}

func TestOrderedWaitsForEachEvent(t *testing.T) {
	s := newStage(t, func(p *webhooks.Policy) { p.Retries[1] = 200 * time.Millisecond })
	h := s.subscribe(failOn("b"), func(in *api.NewSubscription) { in.Ordered = true })
	for _, name := range []string{"a", "b", "c", "d"} {
		s.Identity(name)
	}
	s.wantNames(h, "a", "b", "b", "b", "c", "d")
}

func TestDeadLettersCanBeReplayed(t *testing.T) {
	s := newStage(t)
	var status atomic.Int32
	status.Store(http.StatusInternalServerError)
	h := s.subscribe(failing(func(string) int { return int(status.Load()) }), func(in *api.NewSubscription) { in.Event = "*" })
	a, b, c, d := s.emit("a"), s.emit("b"), s.emit("c"), s.emit("d")
	s.awaitSettled(h, d)
	page, err := s.Client().DeadLetters(t.Context(), h.ID, client.DeadLetterQuery{Limit: 3})
	s.check(err)
	rest, err := s.Client().DeadLetters(t.Context(), h.ID, client.DeadLetterQuery{Before: page.Next})
	s.check(err)
	if len(page.Items) != 3 || page.Items[0].EventID != d.ID || len(rest.Items) != 1 || rest.Items[0].Tries != 3 || len(h.Requests()) != 12 {
		t.Fatalf("after %d requests: %+v, then %+v", len(h.Requests()), page, rest)
	}
	for path, want := range map[string]int{
		"/v1/subscriptions?q=http":                 1,
		"/v1/subscriptions?q=nowhere":              0,
		h.path + "/attempts?q=" + a.ID:             3,
		h.path + "/dead-letters?q=500":             4,
		h.path + "/dead-letters?limit=1&q=" + a.ID: 1,
		h.path + "/dead-letters?q=nowhere":         0,
	} {
		if found := servertest.Data[[]any](s.Get(path)); len(found) != want {
			t.Errorf("%s has %d rows, want %d", path, len(found), want)
		}
	}
	replay := func(in api.Replay, requests, left int) {
		t.Helper()
		before := len(h.Requests())
		servertest.Data[api.Subscription](s.Post(h.path+"/replay", in))
		s.attempts(h, before+requests)
		s.until("the dead letters to be counted", func() bool { return s.view(h).DeadLetters == left })
		if got := len(h.Requests()) - before; got != requests {
			t.Fatalf("%+v made %d requests, want %d", in, got, requests)
		}
	}
	wantNeeded := func(want uint64) {
		t.Helper()
		if got, err := s.Writer().Store().OldestNeededByWebhooks(); got != want || err != nil {
			t.Errorf("the oldest needed is %d (%v), want %d", got, err, want)
		}
	}
	replay(api.Replay{DeadLetters: true}, 4, 4)
	s.until("the replays to be recorded", func() bool {
		return len(s.Events(client.EventQuery{Types: []events.Type{events.TypeWebhookDeliveryFailed}})) == 8
	})
	status.Store(http.StatusOK)
	replay(api.Replay{Sequence: c.Sequence}, 1, 3)
	replay(api.Replay{Sequence: c.Sequence}, 1, 3) // any event, not only a dead letter
	replay(api.Replay{From: d.Sequence}, 1, 2)
	wantNeeded(a.Sequence)
	s.check(s.Client().DiscardDeadLetter(t.Context(), h.ID, a.Sequence))
	wantNeeded(b.Sequence)
	replay(api.Replay{DeadLetters: true}, 1, 0)
	s.check(s.Client().DeleteSubscription(t.Context(), h.ID))
	wantNeeded(0)
	s.Get(h.path).Refused(fault.SubscriptionNotFound)
	s.until("the consumers to be removed", func() bool { return len(s.consumers()) == 0 })
}

func TestBadRequests(t *testing.T) {
	s := newStage(t)
	const rest = `"format":"cloudevents","url":"http://127.0.0.1:1/","events":["*"]`
	for body, mention := range map[string]string{
		`{` + rest + `,"url":""}`:                             "url is required",
		`{` + rest + `,"url":"127.0.0.1/hook"}`:               "http://",
		`{` + rest + `,"url":"http://me:pw@127.0.0.1/"}`:      "Authorization",
		`{` + rest + `,"url":"http://127.0.0.1:99999/"}`:      "port",
		`{` + rest + `,"events":[]}`:                          "events is required",
		`{` + rest + `,"event":"agent.exit"}`:                 `"agent.exit"`,
		`{` + rest + `,"event":"webhook.progressed"}`:         "sent to webhooks",
		`{` + rest + `,"format":"xml"}`:                       "cloudevents",
		`{` + rest + `,"secret":"not base64"}`:                "whsec_",
		`{` + rest + `,"headers":{"a b":"c"}}`:                "name",
		`{` + rest + `,"headers":{"A":"b\r\nC: d"}}`:          "control character",
		`{` + rest + `,"headers":{"webhook-signature":"v1"}}`: "set by muster",
		`{` + rest + `,"headers":{"X-A":"1","x-a":"2"}}`:      "twice",
	} {
		s.Post("/v1/subscriptions", body).Refused(fault.InvalidRequest, mention)
	}
	h := s.subscribe(nil)
	s.Post(h.path+"/replay", "").Refused(fault.InvalidRequest, "one of")
	s.Post(h.path+"/replay", `{"from":1,"dead_letters":true}`).Refused(fault.InvalidRequest, "one of")
	s.Post(h.path+"/replay", `{"sequence":1}`).Refused(fault.InvalidRequest, "workspace.created")
	s.Post(h.path+"/replay", `{"from":9999}`).Refused(fault.CursorAhead)
	s.Post(h.path+"/rotate", `{"overlap_ms":-1}`).Refused(fault.InvalidRequest, "overlap_ms")
	s.server.Workspace("other").Get(h.path).Refused(fault.SubscriptionNotFound)
	s.Observer("wallboard", api.ScopeStream).Get(h.path).Refused(fault.InsufficientScope)
}
