package httpapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/internal/server/past"
	"github.com/muster/muster/internal/wire"
)

const (
	// EventStream is the media type of server-sent events.
	EventStream = "text/event-stream"
	// latest is the ?after= that skips all that has happened.
	latest = "latest"
	// earliest is the ?after= that starts with the oldest event that has not been trimmed.
	earliest = "earliest"
	// pageBytes is the size at which a page ends, however few events it has.
	pageBytes = 4 << 20
	// keepAliveEvery is well inside the minute after which most proxies close a quiet connection.
	keepAliveEvery = 15 * time.Second
)

func eventRoutes() []Route {
	return []Route{Raw(Route{
		Pattern: "GET /v1/events", Name: "read-events", Access: Members.OrScope(api.ScopeStream), Gives: reflect.TypeFor[api.EventPage](),
		Summary: "Read the log: a page, a long poll, or server-sent events if the caller accepts them",
		Query: []Param{
			{Name: "after", Doc: "A cursor, a sequence, \"latest\", or \"earliest\", which is the default and starts with the oldest event that is kept. A Last-Event-ID header overrides it."},
			{Name: "type", Kind: Words, Doc: "Only these types, such as agent.exited, or prefixes, such as node.*, with commas between."},
			{Name: "agent", Doc: "Only events about this agent, by name or id."},
			{Name: "node", Doc: "Only events about this node, by name or id."},
			{Name: "invocation", Doc: "Only events about this invocation."},
			{Name: "since", Doc: "Where there is no cursor, start with the events of this moment: " + momentForms + "."},
			{Name: "until", Doc: "End with the events of this moment, which may be yet to come."},
			LimitParam, WaitParam,
		},
	}, readEvents)}
}

func readEvents(c *Call) error {
	filter := feed.Filter{Types: c.Words("type"), Agent: c.Query("agent"), Node: c.Query("node"), Invocation: c.Query("invocation")}
	err := feed.CheckTypes("?type=", filter.Types)
	if err != nil {
		return err
	}
	after, until, err := periodOf(c)
	if err != nil {
		return err
	}
	filter.Until = until
	reader, err := feed.Open(c.Context(), c.Caller, after, filter)
	if err != nil {
		return err
	}
	if strings.Contains(c.Request.Header.Get("Accept"), EventStream) && c.Request.Method != http.MethodHead {
		streamEvents(c, reader)
		return nil
	}
	return pageEvents(c, reader)
}

// periodOf returns where to start, and the moment to end at or nil.
func periodOf(c *Call) (after events.Cursor, until *api.Moment, _ error) {
	since, sinceErr := c.moment("since")
	until, untilErr := c.moment("until")
	after, err := startOf(c)
	hasCursor := c.Request.Header.Get("Last-Event-ID")+c.Query("after") != ""
	if err := cmp.Or(sinceErr, untilErr, err); err != nil || until == nil && (since == nil || hasCursor) {
		return after, until, err
	}
	if since != nil && until != nil && isLater(*since, *until) {
		return after, until, fault.New(fault.InvalidRequest, "the period ends before it starts: since is the earlier moment, and so the greater age")
	}
	history, err := past.HistoryOf(c.Context(), c.Workspace.Log(), c.Workspace.Store().Checkpoint().Sequence)
	if err == nil && until != nil {
		err = history.CheckKept(*until)
	}
	if err == nil && since != nil && !hasCursor {
		after, err = history.Start(c.Context(), *since)
	}
	return after, until, err
}

// isLater compares two sequences or two times. It is false for one of each.
func isLater(a, b api.Moment) bool {
	return b.Sequence > 0 && a.Sequence > b.Sequence || a.Sequence == 0 && b.Sequence == 0 && a.Time.After(b.Time.Time)
}

func startOf(c *Call) (events.Cursor, error) {
	// A browser reconnects to the same URL, so the header is newer than ?after=, and wins.
	switch given := cmp.Or(c.Request.Header.Get("Last-Event-ID"), c.Query("after"), earliest); given {
	case latest:
		tail, _ := c.Workspace.Tail()
		return tail, nil
	case earliest:
		first, err := c.Workspace.Log().First(c.Context())
		return events.Cursor{Sequence: first - 1}, err
	default:
		return events.ParseCursor(given)
	}
}

// encodedPage is an api.EventPage whose size in bytes is known as it grows.
type encodedPage struct {
	Events []json.RawMessage `json:"events"`
	api.EventPage
}

func pageEvents(c *Call, reader *feed.Reader) error {
	waiting, cancel := c.Within(c.Wait())
	defer cancel()
	page, limit, size := encodedPage{Events: []json.RawMessage{}}, c.Page().Limit, 0
	for {
		err := reader.Read(c.Context(), func(e events.Event) bool {
			encoded := c.api.encodings.of(e, reader.Withholds())
			page.Events, size = append(page.Events, encoded), size+len(encoded)
			return len(page.Events) < limit && size < pageBytes
		})
		if len(page.Events) > 0 {
			break // an error that came after them is met again by the next page
		} else if err != nil {
			return err
		}
		if reader.Ended() {
			break
		}
		if reader.Wait(waiting); waiting.Err() != nil {
			break
		}
	}
	page.Next, page.Latest = reader.Cursor(), reader.Latest()
	if c.Query("since")+c.Query("until") != "" {
		page.Ended = new(reader.Ended())
	}
	reply(c, http.StatusOK, api.Envelope[encodedPage]{OK: true, Data: page})
	return nil
}

// streamEvents writes server-sent events until the subscriber, its token or the server ends.
func streamEvents(c *Call, reader *feed.Reader) {
	h := c.Writer.Header()
	h.Set("Content-Type", EventStream)
	h.Set("Cache-Control", "no-store")
	h.Set("X-Accel-Buffering", "no") // nginx would hold events back
	s := &stream{Call: c}
	for s.err == nil && c.Context().Err() == nil && c.api.cfg.Stopping.Err() == nil {
		// An id with no data is no event. It moves the subscriber's cursor past what its filter left out.
		s.send(": keep-alive\nid: %s\n\n", reader.Cursor())
		if err := s.follow(reader); err != nil {
			s.send("event: error\ndata: %s\n\n", wire.JSON(api.Envelope[struct{}]{Error: c.refusal(err)}))
			break
		} else if reader.Ended() {
			s.send("event: end\nid: %s\ndata: {}\n\n", reader.Cursor())
			break
		}
	}
	if errors.Is(s.err, os.ErrDeadlineExceeded) {
		c.Log(zerolog.WarnLevel).Stringer("cursor", reader.Cursor()).Msg("dropping a subscriber that does not read its stream")
	}
}

// stream is a reply that is written piece by piece, until a write fails.
type stream struct {
	*Call
	err error
}

// follow sends events until a keep-alive is due.
func (s *stream) follow(reader *feed.Reader) error {
	ctx, cancel := s.Within(keepAliveEvery)
	defer cancel()
	for s.err == nil && ctx.Err() == nil {
		err := reader.Read(s.Context(), func(e events.Event) bool {
			s.send("id: %s\ndata: %s\n\n", e.Cursor(), s.api.encodings.of(e, reader.Withholds()))
			return s.err == nil && ctx.Err() == nil
		})
		if err != nil || reader.Ended() {
			return err
		}
		if s.flush(); s.err == nil {
			reader.Wait(ctx)
		}
	}
	return nil
}

func (s *stream) send(format string, args ...any) {
	if s.err == nil {
		s.allowWrite()
		_, s.err = fmt.Fprintf(s.Writer, format, args...)
	}
}

func (s *stream) flush() {
	if s.err == nil {
		s.err = http.NewResponseController(s.Writer).Flush()
	}
}
