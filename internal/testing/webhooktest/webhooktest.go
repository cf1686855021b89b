// Package webhooktest is an endpoint on loopback that records the webhooks sent to it.
package webhooktest

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/muster/muster/events"
)

// patience bounds a wait in which nothing arrives.
const patience = 90 * time.Second

// Request is one that arrived whole.
type Request struct {
	At     time.Time
	Header http.Header
	Body   []byte
	// Event is the body, if that is a CloudEvent.
	Event events.Event
}

// Verify checks the request with the stock Standard Webhooks verifier.
func (r Request) Verify(secret string) error {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		return err
	}
	return verifier.Verify(r.Body, r.Header)
}

// Endpoint ends with its test.
type Endpoint struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	requests []Request
	grew     chan struct{}
}

// Start runs an endpoint. It records each request and then calls answer, or says 200 if that is nil.
func Start(t testing.TB, answer func(http.ResponseWriter, *http.Request, Request)) *Endpoint {
	e := &Endpoint{t: t, grew: make(chan struct{})}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler) // its sender was killed
		}
		got := Request{At: time.Now(), Header: r.Header, Body: body}
		_ = got.Event.UnmarshalJSON(body) // another format leaves it empty
		e.mu.Lock()
		e.requests = append(e.requests, got)
		close(e.grew)
		e.grew = make(chan struct{})
		e.mu.Unlock()
		if answer != nil {
			answer(w, r, got)
		}
	}))
	// Close waits for every answer, and the sender outlives the endpoint. So each
	// request's context ends with the test, even one that arrives after that.
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(server.Close)
	e.URL = server.URL
	return e
}

// Requests returns those so far, in the order of their arrival.
func (e *Endpoint) Requests() []Request { return e.Await(0) }

// Await returns the requests once there are at least n.
func (e *Endpoint) Await(n int) []Request {
	e.t.Helper()
	for {
		e.mu.Lock()
		requests, grew := slices.Clip(e.requests), e.grew
		e.mu.Unlock()
		if len(requests) >= n {
			return requests
		}
		select {
		case <-grew:
		case <-time.After(patience):
			e.t.Fatalf("the endpoint has had %d requests, and waits for %d", len(requests), n)
		}
	}
}

// AwaitEvent returns the first request for the event with this id.
func (e *Endpoint) AwaitEvent(id string) Request {
	e.t.Helper()
	for i := 0; ; i++ {
		if r := e.Await(i + 1)[i]; r.Event.ID == id {
			return r
		}
	}
}
