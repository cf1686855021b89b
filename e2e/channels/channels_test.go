// Package channels_test checks, through the real binary, that an event reaches
// subscribers on every channel: NATS, the feed, a webhook and the mailbox.
package channels_test

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/webhooktest"
)

const allowLoopback = "--webhook-allow=127.0.0.1"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// channel is what one subscriber has received.
type channel struct {
	name string
	w    *rig.Workspace

	mu  sync.Mutex
	got []events.Event
}

func (c *channel) add(e events.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.got = append(c.got, e)
}

func (c *channel) addJSON(data []byte) {
	var e events.Event
	if err := json.Unmarshal(data, &e); err != nil {
		c.w.T.Errorf("%s: %v", c.name, err)
		return
	}
	c.add(e)
}

// await returns the ids of the events of one type, as they came, once each wanted one has.
func (c *channel) await(want []events.Event) (ids []string) {
	c.w.T.Helper()
	c.w.Eventually(c.name+" to have each "+string(want[0].Type()), func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		ids = nil
		seen := map[string]bool{}
		for _, e := range c.got {
			if seen[e.ID] = true; e.Type() == want[0].Type() {
				ids = append(ids, e.ID)
			}
		}
		return !slices.ContainsFunc(want, func(e events.Event) bool { return !seen[e.ID] })
	})
	return ids
}

func idsOf(all []events.Event) (ids []string) {
	for _, e := range all {
		ids = append(ids, e.ID)
	}
	return ids
}

// listen runs a subscriber until the test ends.
func listen(w *rig.Workspace, name string, subscriber func(context.Context, *channel) error) *channel {
	c, ctx := &channel{name: name, w: w}, w.T.Context()
	var running sync.WaitGroup
	running.Go(func() {
		if err := subscriber(ctx, c); ctx.Err() == nil {
			w.T.Errorf("%s ended: %v", name, err)
		}
	})
	w.T.Cleanup(running.Wait)
	return c
}

func feed(w *rig.Workspace) *channel {
	return listen(w, "the feed", func(ctx context.Context, c *channel) error {
		for e, err := range w.Client.Follow(ctx, client.EventQuery{}) {
			if err != nil {
				return err
			}
			c.add(e)
		}
		return nil
	})
}

// mailbox acknowledges now and then, so that acknowledgements too are in flight at a kill.
func mailbox(w *rig.Workspace, owner *client.Client) *channel {
	return listen(w, "the mailbox", func(ctx context.Context, c *channel) error {
		for d, err := range owner.FollowDeliveries(ctx) {
			if err == nil && d.Seq%50 == 0 {
				err = owner.AckThrough(ctx, d.ID)
			}
			if err != nil {
				return err
			}
			if d.Event != nil {
				c.add(*d.Event)
			}
		}
		return nil
	})
}

// webhook counts only what the stock verifier accepts.
func webhook(w *rig.Workspace, patterns ...string) *channel {
	const secret = "whsec_dGhlIHNlY3JldCBvZiB0aGUgY2hhbm5lbCB0ZXN0cw=="
	c := &channel{name: "the webhook", w: w}
	endpoint := webhooktest.Start(w.T, func(_ http.ResponseWriter, _ *http.Request, r webhooktest.Request) {
		if err := r.Verify(secret); err != nil || r.Header.Get("Webhook-Id") != r.Event.ID {
			w.T.Errorf("a webhook does not verify (%v): %v", err, r.Header)
			return
		}
		c.addJSON(r.Body)
	})
	_, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: endpoint.URL, Events: patterns, Format: api.FormatCloudEvents, Secret: secret})
	must(w.T, err)
	return c
}

func connect(w *rig.Workspace, options ...nats.Option) *nats.Conn {
	conn, err := nats.Connect(w.Server.NATSURL, append(options,
		nats.Timeout(rig.Patience), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
	must(w.T, err)
	w.T.Cleanup(conn.Close)
	return conn
}

func subjects(w *rig.Workspace) *channel {
	c, conn := &channel{name: "the NATS subscription", w: w}, connect(w, nats.Token(w.Key))
	_, err := conn.Subscribe(events.Subject(w.ID, ">"), func(m *nats.Msg) { c.addJSON(m.Data) })
	must(w.T, err)
	must(w.T, conn.FlushTimeout(rig.Patience))
	return c
}

func durableConsumer(w *rig.Workspace) *channel {
	made, err := w.Client.CreateConsumer(w.Context(), api.NewConsumer{Name: "exits", EventTypes: []string{string(events.TypeAgentExited)}})
	must(w.T, err)
	js, err := jetstream.NewWithAPIPrefix(connect(w, nats.Token(made.Token), nats.CustomInboxPrefix(made.NATS.InboxPrefix)), made.NATS.APIPrefix)
	must(w.T, err)
	consumer, err := js.Consumer(w.Context(), made.NATS.Stream, made.NATS.Consumer)
	must(w.T, err)
	return listen(w, "the durable consumer", func(ctx context.Context, c *channel) error {
		for pace := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-pace {
			if batch, err := consumer.Fetch(100, jetstream.FetchMaxWait(time.Second)); err == nil { // it fails while the server is down
				for msg := range batch.Messages() {
					c.addJSON(msg.Data())
					_ = msg.Ack() // if it is lost, the event comes again
				}
			}
		}
		return nil
	})
}
