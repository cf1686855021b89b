package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

func TestEachCallHasAKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	s := play(t, data(completed))
	c := connect(t, client.Config{}, s.URL)
	for range 2 {
		if got, err := c.Spawn(t.Context(), worker, nil); err != nil || !got.Confirmed {
			t.Fatalf("got %+v, %v", got, err)
		}
	}
	if r := s.requests(); r[0].key == r[1].key {
		t.Errorf("two calls share a key: %+v", r)
	}
}

func TestTheServersDelayIsHonoured(t *testing.T) {
	t.Parallel()
	for name, busy := range map[string]http.HandlerFunc{
		"retry_after_ms":        refuse(fault.WorkspaceBusy, 600_000),
		"Retry-After":           proxy(http.StatusTooManyRequests, "Retry-After", "600"),
		"Retry-After as a date": proxy(http.StatusTooManyRequests, "Retry-After", time.Now().Add(30*time.Minute).UTC().Format(http.TimeFormat)),
	} {
		ctx, cancel := context.WithCancel(t.Context())
		var asked time.Duration
		cfg := client.Config{RetryFor: time.Hour, OnRetry: func(_ error, delay time.Duration) { asked = delay; cancel() }}
		_, err := connect(t, cfg, play(t, busy).URL).Spawn(ctx, worker, nil)
		if asked < 10*time.Minute || !errors.Is(err, context.Canceled) || errors.Is(err, fault.OutcomeUnknown) {
			t.Errorf("%s: meant to wait %v, and got %v", name, asked, err)
		}
	}
}

func TestARefusalDoesNotSettleAnEarlierTry(t *testing.T) {
	t.Parallel()
	for _, code := range []fault.Code{fault.HandlerUnavailable, fault.AgentExists, fault.AgentTokenInvalid, fault.InvalidRequest} {
		for name, test := range map[string]struct {
			first string
			want  fault.Code
		}{
			"got no answer":  {play(t, hangUp).URL, fault.OutcomeUnknown},
			"was in doubt":   {play(t, refuse(fault.OutcomeUnknown, 1)).URL, fault.OutcomeUnknown},
			"was refused":    {play(t, refuse(fault.Unavailable, 1)).URL, code},
			"was never sent": {deadURL(t), code},
		} {
			_, err := connect(t, client.Config{}, test.first, play(t, refuse(code, 1)).URL).Spawn(t.Context(), worker, nil)
			if !errors.Is(err, code) || fault.From(err).Code != test.want {
				t.Errorf("%s after a try that %s: got %v, want %s", code, name, err, test.want)
			}
		}
	}
}

func TestACallThatCannotBeRepeatedIsNot(t *testing.T) {
	t.Parallel()
	s := play(t, refuse(fault.Unavailable, 1), hangUp, refuse(fault.WorkspaceExists, 0))
	_, err := connect(t, client.Config{}, deadURL(t), s.URL).CreateWorkspace(t.Context(), api.NewWorkspace{Name: "acme"})
	if !errors.Is(err, fault.OutcomeUnknown) || len(s.requests()) != 2 {
		t.Errorf("got %v after %d tries; want outcome_unknown after the second", err, len(s.requests()))
	}
}

func TestFailoverStaysWithTheServerThatWorks(t *testing.T) {
	t.Parallel()
	stopping, good := play(t, refuse(fault.Unavailable, 3_600_000)), play(t, data([]api.Node{{Name: "alpha"}}))
	c := connect(t, client.Config{RetryFor: -1}, deadURL(t), stopping.URL, " "+good.URL+"/v1/ ")
	for range 3 {
		if nodes, err := c.Nodes(t.Context(), client.NodeQuery{}); err != nil || len(nodes.Items) != 1 || nodes.Cursor().Sequence != 42 {
			t.Fatalf("got %+v, %v", nodes, err)
		}
	}
	if n, target := len(stopping.requests()), good.requests()[0].target; n != 1 || target != "GET /v1/nodes" {
		t.Errorf("the stopping server had %d calls, and the good one %q", n, target)
	}
}

func TestPrivateAuthority(t *testing.T) {
	t.Parallel()
	s := httptest.NewUnstartedServer(data(api.Workspace{Name: "acme"}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	defer s.Close()

	noRetry := func(err error, _ time.Duration) { t.Errorf("retried %v", err) }
	_, err := connect(t, client.Config{OnRetry: noRetry}, s.URL).Workspace(t.Context())
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
		t.Errorf("without the authority: got %v", err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(s.Certificate())
	if w, err := connect(t, client.Config{TLS: &tls.Config{RootCAs: roots}}, s.URL).Workspace(t.Context()); w.Name != "acme" {
		t.Errorf("with it: got %+v, %v", w, err)
	}
}

func TestBadConfigIsRefusedWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	for _, cfg := range []client.Config{
		{URLs: []string{"localhost:7420"}},
		{URLs: []string{"nats://127.0.0.1:4222"}},
		{URLs: []string{"http://"}},
		{URLs: []string{"https://me:secret@example.com"}},
		{Token: "secret\nsecret"},
		{TLS: &tls.Config{}, HTTPClient: &http.Client{}},
	} {
		if _, err := client.New(cfg); !errors.Is(err, fault.InvalidRequest) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%+v: got %v", cfg, err)
		}
	}
}
