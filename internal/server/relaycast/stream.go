package relaycast

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/internal/wire"
)

const (
	defaultRows = 200
	maxRows     = 500
	// pageBytes is the size at which a page ends, however few rows it has.
	pageBytes = 4 << 20
)

func (a *adapter) streamRoutes() []httpapi.Route {
	readers := httpapi.Members.OrScope(api.ScopeStream)
	listeners := readers
	listeners.InQuery = true
	return []httpapi.Route{
		httpapi.Raw(httpapi.Route{Pattern: "GET /v1/ws", Access: listeners}, a.stream),
		httpapi.Data(httpapi.Route{Pattern: "GET /v1/workspace/events", Access: readers, Query: []httpapi.Param{{Name: "since"}, httpapi.LimitParam}}, readLog),
	}
}

func openFeed(c *httpapi.Call, after events.Cursor) (*feed.Reader, error) {
	return feed.Open(c.Context(), c.Caller, after, feed.Filter{Aliases: relayTypes})
}

// frame is an event as the stream has it, with no wrapper around its fields. It
// is nil for one that Relaycast has no word for, and for another agent's message.
func frame(c *httpapi.Call, e events.Event) json.RawMessage {
	t, fields := notice(e.Data)
	if t == "" || e.Type() == events.TypeDMSent && c.Principal.Kind == events.TokenAgent && e.Refs().AgentID != c.Principal.ID {
		return nil
	}
	head := wire.JSON(struct {
		Type      events.Type `json:"type"`
		CreatedAt events.Time `json:"created_at"`
		Seq       uint64      `json:"seq"`
	}{t, e.Time, e.Sequence})
	return append(append(head[:len(head)-1], ','), fields[1:]...)
}

// stream sends the events from now on.
func (a *adapter) stream(c *httpapi.Call) error {
	now, _ := c.Workspace.Tail()
	reader, err := openFeed(c, now)
	if err != nil {
		return err
	}
	return a.serveSocket(c, answerPing, func(ctx context.Context, s socket) (err error) {
		for ; ctx.Err() == nil; reader.Wait(ctx) {
			readErr := reader.Read(ctx, func(e events.Event) bool {
				if message := frame(c, e); message != nil {
					err = s.send(message)
				}
				return err == nil && ctx.Err() == nil
			})
			if err = cmp.Or(err, readErr); err != nil {
				break
			}
		}
		return err
	})
}

func answerPing(s socket, message []byte) {
	var f struct{ Type string }
	if json.Unmarshal(message, &f) == nil && f.Type == "ping" {
		_ = s.send([]byte(`{"type":"pong"}`)) // a failure closes the socket, which the next read finds
	}
}

type logPage struct {
	Events []logRow `json:"events"`
	Latest uint64   `json:"latest_seq"`
	// Next is the last sequence examined.
	Next uint64 `json:"next_since"`
}

type logRow struct {
	Seq       uint64          `json:"seq"`
	Type      events.Type     `json:"type"`
	ChannelID *string         `json:"channel_id"`
	Payload   json.RawMessage `json:"payload"`
	CreatedAt events.Time     `json:"created_at"`
}

func readLog(c *httpapi.Call) (logPage, error) {
	page := logPage{Events: []logRow{}}
	since, err := events.ParseCursor(c.Query("since"))
	if err != nil {
		return page, err
	}
	reader, err := openFeed(c, since)
	if err != nil {
		return page, err
	}
	limit, size := cmp.Or(c.Number(httpapi.LimitParam.Name, maxRows), defaultRows), 0
	err = reader.Read(c.Context(), func(e events.Event) bool {
		if payload := frame(c, e); payload != nil {
			page.Events, size = append(page.Events, logRow{Seq: e.Sequence, Type: relayTypes[e.Type()], Payload: payload, CreatedAt: e.Time}), size+len(payload)
		}
		return len(page.Events) < limit && size < pageBytes
	})
	page.Next, page.Latest = reader.Cursor().Sequence, reader.Latest()
	return page, err
}
