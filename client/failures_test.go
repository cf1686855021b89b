package client_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

// failureCase is a row of testdata/failures.json, which also drives the tests of the TypeScript client.
type failureCase struct {
	Name string `json:"name"`
	Call string `json:"call"`
	// Servers has each server's answers in turn. One with none refuses connections.
	Servers [][]scripted `json:"servers"`
	TryOnce bool         `json:"try_once"`

	// WantCode is empty for a call that succeeds.
	WantCode      fault.Code `json:"want_code"`
	WantRequests  int        `json:"want_requests"`
	WantSequences []uint64   `json:"want_sequences"`
	// WantAfter is the cursor of the last request.
	WantAfter string `json:"want_after"`
}

type scripted struct {
	HangUp       bool              `json:"hang_up"`
	CutShort     bool              `json:"cut_short"`
	Refuse       fault.Code        `json:"refuse"`
	RetryAfterMs int64             `json:"retry_after_ms"`
	Proxy        int               `json:"proxy"`
	Headers      map[string]string `json:"headers"`
	Data         json.RawMessage   `json:"data"`
}

func (a scripted) serve(w http.ResponseWriter, r *http.Request) {
	for name, value := range a.Headers {
		w.Header().Set(name, value)
	}
	// Otherwise net/http would repeat by itself a request that is lost on a kept connection.
	w.Header().Set("Connection", "close")
	switch {
	case a.HangUp:
		hangUp(w, r)
	case a.CutShort:
		cutShort(w, r)
	case a.Refuse != "":
		refuse(a.Refuse, a.RetryAfterMs)(w, r)
	case a.Proxy != 0:
		proxy(a.Proxy)(w, r)
	default:
		data(a.Data)(w, r)
	}
}

func TestTheFailuresThatBothClientsShare(t *testing.T) {
	t.Parallel()
	var cases []failureCase
	table, err := os.ReadFile("testdata/failures.json")
	if err == nil {
		err = json.Unmarshal(table, &cases)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			t.Parallel()
			c.run(t)
		})
	}
}

func (c failureCase) run(t *testing.T) {
	var urls []string
	var servers []*script
	for _, answers := range c.Servers {
		if len(answers) == 0 {
			urls = append(urls, deadURL(t))
			continue
		}
		var handlers []http.HandlerFunc
		for _, answer := range answers {
			handlers = append(handlers, answer.serve)
		}
		s := play(t, handlers...)
		urls, servers = append(urls, s.URL), append(servers, s)
	}
	var cfg client.Config
	if c.TryOnce {
		cfg.RetryFor = -1
	}
	sequences, err := c.call(t, connect(t, cfg, urls...))

	if (err == nil) != (c.WantCode == "") || err != nil && fault.From(err).Code != c.WantCode {
		t.Errorf("got %v, want %q", err, c.WantCode)
	}
	var requests []seen
	for _, s := range servers {
		requests = append(requests, s.requests()...)
	}
	if len(requests) != c.WantRequests || !slices.Equal(sequences, c.WantSequences) {
		t.Fatalf("got the events %v after the requests %+v", sequences, requests)
	}
	for _, r := range requests {
		if strings.HasPrefix(r.target, http.MethodPost) && (r.key == "" || r != requests[0]) {
			t.Errorf("a change was not repeated as it was, under one key: %+v", requests)
		}
	}
	if c.WantAfter != "" && !strings.Contains(requests[len(requests)-1].target, "after="+url.QueryEscape(c.WantAfter)) {
		t.Errorf("the last request was %s", requests[len(requests)-1].target)
	}
}

func (c failureCase) call(t *testing.T, muster *client.Client) (sequences []uint64, err error) {
	switch c.Call {
	case "spawn":
		_, err = muster.Spawn(t.Context(), worker, nil)
	case "agent":
		_, err = muster.Agent(t.Context(), worker.Name, nil)
	case "run_job":
		_, err = muster.RunJob(t.Context(), api.JobInput{Spawn: worker})
	case "follow":
		for e, last := range muster.Follow(t.Context(), client.EventQuery{}) {
			if err = last; err == nil {
				sequences = append(sequences, e.Sequence)
			}
		}
	default:
		t.Fatalf("the call %q is unknown", c.Call)
	}
	return sequences, err
}
