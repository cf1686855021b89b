package client_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

// script is a server that gives set answers in turn, and then the last for
// ever. It plays the faults that a real server cannot be made to have on cue.
type script struct {
	*httptest.Server
	mu   sync.Mutex
	seen []seen
}

type seen struct{ target, key, body string }

func play(t *testing.T, answers ...http.HandlerFunc) *script {
	s := &script{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		answer := answers[min(len(s.seen), len(answers)-1)]
		s.seen = append(s.seen, seen{r.Method + " " + r.RequestURI, r.Header.Get("Idempotency-Key"), string(body)})
		s.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *script) requests() []seen {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.seen)
}

func connect(t *testing.T, cfg client.Config, urls ...string) *client.Client {
	t.Helper()
	cfg.URLs = urls
	c, err := client.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

func data[T any](v T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(api.Envelope[T]{OK: true, Data: v, Sequence: 42})
	}
}

func refuse(code fault.Code, retryAfterMs int64) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		err := fault.New(code, "scripted")
		err.RetryAfterMs = retryAfterMs
		w.WriteHeader(code.Info().Status)
		_ = json.NewEncoder(w).Encode(api.Envelope[struct{}]{Error: err})
	}
}

// proxy answers as something that is not muster.
func proxy(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		http.Error(w, "<html>", status)
	}
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func staySilent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// deadURL refuses connections: its port is that of the near end of one, which nobody else can listen on.
func deadURL(t *testing.T) string {
	conn, err := net.Dial("tcp", play(t, hangUp).Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

var (
	worker    = api.SpawnInput{Name: "w1", Harness: "sh"}
	open      = api.Invocation{ID: "inv_1", Status: api.Dispatched}
	completed = api.Invocation{ID: "inv_1", Status: api.Completed, Output: json.RawMessage(`{"name":"w1","confirmed":true}`)}
)
