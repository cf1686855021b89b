package rig

import (
	"encoding/json"
	"net/http"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/schemas"
)

// Events returns the events so far that have one of the types, or all of them.
func (w *Workspace) Events(types ...events.Type) (all []events.Event) {
	w.T.Helper()
	for e, err := range w.Client.History(w.Context(), client.EventQuery{Types: types, Limit: api.MaxPage}) {
		w.must(err)
		all = append(all, e)
	}
	return all
}

// Await returns the first event that q chooses, waiting for it if need be.
func (w *Workspace) Await(q client.EventQuery) (found events.Event) {
	w.T.Helper()
	for e, err := range w.Client.Follow(w.Context(), q) {
		if err != nil {
			w.T.Fatalf("waiting for an event like %+v: %v", q, err)
		}
		found = e
		break
	}
	return found
}

// AwaitType is Await for the first event of one type after a cursor.
func (w *Workspace) AwaitType(t events.Type, after events.Cursor) events.Event {
	w.T.Helper()
	return w.Await(client.EventQuery{Types: []events.Type{t}, After: after})
}

// Now returns the cursor at the end of the log.
func (w *Workspace) Now() events.Cursor {
	w.T.Helper()
	cursor, err := w.Client.Latest(w.Context())
	w.must(err)
	return cursor
}

// validateEvents checks the bytes that the server sends. Decoding them first
// would fill in a missing field and drop a stray one.
func (w *Workspace) validateEvents() {
	if w.Unreadable || w.T.Failed() && !w.Server.Running() {
		return
	}
	if !w.Server.Running() {
		w.Server.Start()
	}
	var recent [][]byte
	for after := "earliest"; ; {
		page := w.rawEvents(after)
		after = page.Next.String()
		for _, raw := range page.Events {
			if err := schemas.ValidateEvent(raw); err != nil {
				w.T.Errorf("an event does not fit its schema: %v\n%s", err, raw)
			}
			recent = append(recent, raw)
		}
		if page.Next.Sequence >= page.Latest {
			break
		}
	}
	if w.T.Failed() {
		const shown = 30
		for _, raw := range recent[max(0, len(recent)-shown):] {
			var e events.Event
			w.must(json.Unmarshal(raw, &e))
			data, _ := json.Marshal(e.Data)
			w.T.Logf("event %d at %s: %s %s", e.Sequence, e.Time.Format("15:04:05.000"), e.Type(), data)
		}
	}
}

type rawPage struct {
	Events []json.RawMessage `json:"events"`
	Next   events.Cursor     `json:"next"`
	Latest uint64            `json:"latest"`
}

// rawEvents waits out a workspace that is starting or between owners, as the client does.
func (w *Workspace) rawEvents(after string) rawPage {
	var reply api.Envelope[rawPage]
	w.Eventually("the workspace to be available", func() bool {
		req, err := http.NewRequestWithContext(w.Context(), http.MethodGet, w.Server.URL+"/v1/events?limit=1000&after="+after, nil)
		w.must(err)
		req.Header.Set("Authorization", "Bearer "+w.Key)
		resp, err := w.http().Do(req)
		w.must(err)
		defer resp.Body.Close()
		reply = api.Envelope[rawPage]{}
		w.must(json.NewDecoder(resp.Body).Decode(&reply))
		return reply.OK || !reply.Error.Retryable
	})
	if !reply.OK {
		w.T.Fatalf("reading the events: %v", reply.Error)
	}
	return reply.Data
}
