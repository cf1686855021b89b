package client

import (
	"context"
	"iter"
	"net/url"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// EventQuery chooses events. Its zero value asks for all, from the start of the log.
type EventQuery struct {
	// After is an event's Cursor, a list's, a page's Next, or [Client.Latest].
	After events.Cursor
	// Types holds types and patterns, such as "agent.exited" and "node.*".
	Types []events.Type
	// Agent and Node are names or ids.
	Agent      string
	Node       string
	Invocation string
	// Limit is the size of a page.
	Limit int
	// Since starts with the events of a moment, if After is zero. Until ends with those of another.
	Since, Until *api.Moment
}

func (q EventQuery) request() request {
	types := make([]string, len(q.Types))
	for i, t := range q.Types {
		types[i] = string(t)
	}
	r := get("events")
	r.query = url.Values{
		"after": {q.After.String()}, "type": {strings.Join(types, ",")}, "limit": number(q.Limit),
		"agent": {q.Agent}, "node": {q.Node}, "invocation": {q.Invocation}, "since": momentValue(q.Since), "until": momentValue(q.Until),
	}
	if q.Since != nil && q.After == (events.Cursor{}) {
		r.query.Del("after")
	}
	return r
}

// Events returns one page of events. A filtered page can be empty before the
// end of the log, which is reached when Next.Sequence is Latest.
func (c *Client) Events(ctx context.Context, q EventQuery) (api.EventPage, error) {
	return call[api.EventPage](ctx, c, q.request())
}

// Latest returns the cursor at the end of the log.
func (c *Client) Latest(ctx context.Context) (events.Cursor, error) {
	r := get("events")
	r.query = url.Values{"after": {"latest"}}
	page, err := call[api.EventPage](ctx, c, r)
	return page.Next, err
}

// Earliest returns the cursor before the oldest event that the caller can read.
// Once a log has been trimmed, the zero cursor gets [fault.CursorTrimmed].
func (c *Client) Earliest(ctx context.Context) (events.Cursor, error) {
	r := get("events")
	r.query = url.Values{"after": {"earliest"}, "limit": {"1"}}
	page, err := call[api.EventPage](ctx, c, r)
	if len(page.Events) > 0 {
		return events.Cursor{Sequence: page.Events[0].Sequence - 1}, err
	}
	return page.Next, err
}

// History yields the events that are in the log already, in order, and ends.
// An error is the last thing that it yields.
func (c *Client) History(ctx context.Context, q EventQuery) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		q := q // each range starts afresh
		var end uint64
		for {
			page, err := c.Events(ctx, q)
			if !yieldPage(page, err, yield) {
				return
			}
			if end == 0 {
				end = page.Latest // fixed once, or a busy log would never end
			}
			if q.After = page.Next; q.After.Sequence >= end {
				return
			}
		}
	}
}

// Follow yields the events after q.After, each once and in order, and waits for
// more. It outlasts any outage, whatever Config.RetryFor says.
//
// Unless it reaches q.Until, it ends with one error: ctx's, a refusal of the token, or one of
// [fault.CursorTrimmed], [fault.CursorAhead] and [fault.CursorMismatch]. After
// those three, list again and follow from the list's Cursor.
func (c *Client) Follow(ctx context.Context, q EventQuery) iter.Seq2[events.Event, error] {
	return func(yield func(events.Event, error) bool) {
		q := q // each range starts afresh
		for {
			// A long poll has a known end, so silence past it shows a dead connection.
			r := q.request()
			r.wait, r.retryFor = c.timeout, forever
			page, err := call[api.EventPage](ctx, c, r)
			if !yieldPage(page, err, yield) {
				return
			}
			q.After = page.Next
		}
	}
}

// yieldPage reports whether to go on to the next page.
func yieldPage(page api.EventPage, err error, yield func(events.Event, error) bool) bool {
	if err != nil {
		yield(events.Event{}, err)
		return false
	}
	for _, e := range page.Events {
		if !yield(e, nil) {
			return false
		}
	}
	return !orZero(page.Ended)
}
