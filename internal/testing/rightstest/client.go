package rightstest

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// patience bounds each wait for something that is sure to happen.
const patience = 90 * time.Second

// Conn is a stock NATS client.
type Conn struct {
	*nats.Conn
	t      *testing.T
	closed chan struct{}
}

// Dial connects, and returns NATS's refusal if there is one.
func Dial(t *testing.T, url string, options ...nats.Option) (*Conn, error) {
	t.Helper()
	c := &Conn{t: t, closed: make(chan struct{})}
	options = append([]nats.Option{
		nats.Timeout(5 * time.Second), nats.MaxReconnects(-1), nats.ReconnectWait(20 * time.Millisecond), nats.PermissionErrOnSubscribe(true),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), nats.ClosedHandler(func(*nats.Conn) { close(c.closed) }),
	}, options...)
	// No one answers while a workspace is between owners, and a client then tries again.
	for deadline := time.Now().Add(patience); ; {
		var err error
		if c.Conn, err = nats.Connect(url, options...); err == nil {
			t.Cleanup(c.Close)
			return c, nil
		}
		if timeout, ok := errors.AsType[interface {
			error
			Timeout() bool
		}](err); !ok || !timeout.Timeout() || time.Now().After(deadline) {
			return nil, err
		}
	}
}

// Connect is Dial that must succeed.
func Connect(t *testing.T, url string, options ...nats.Option) *Conn {
	t.Helper()
	c, err := Dial(t, url, options...)
	check(t, err)
	return c
}

// Pull connects with a consumer's token, as docs/nats.md shows.
func Pull(t *testing.T, url string, consumer api.Consumer, options ...nats.Option) (*Conn, jetstream.Consumer) {
	t.Helper()
	c := Connect(t, url, append(options, nats.Token(consumer.Token), nats.CustomInboxPrefix(consumer.NATS.InboxPrefix))...)
	js, err := jetstream.NewWithAPIPrefix(c.Conn, consumer.NATS.APIPrefix, jetstream.WithDefaultTimeout(patience))
	check(t, err)
	pull, err := js.Consumer(t.Context(), consumer.NATS.Stream, consumer.NATS.Consumer)
	check(t, err)
	return c, pull
}

// Take pulls one event and acknowledges it.
func Take(t *testing.T, pull jetstream.Consumer) events.Event {
	t.Helper()
	msg := next(t, pull)
	check(t, whileLeaderless(func() error { return msg.DoubleAck(t.Context()) }))
	return decode(t, msg.Data())
}

func next(t *testing.T, pull jetstream.Consumer) (msg jetstream.Msg) {
	t.Helper()
	check(t, whileLeaderless(func() (err error) {
		msg, err = pull.Next(jetstream.FetchMaxWait(patience))
		return err
	}))
	return msg
}

// whileLeaderless repeats a request that nobody heard. On a cluster, a new consumer can be described before it has
// a leader, and the leader's subscriptions reach the other servers later still.
func whileLeaderless(request func() error) error {
	deadline := time.Now().Add(patience)
	for tick := time.Tick(20 * time.Millisecond); ; <-tick {
		if err := request(); !errors.Is(err, nats.ErrNoResponders) || time.Now().After(deadline) {
			return err
		}
	}
}

// Listen subscribes, and returns once the server has the subscription.
func (c *Conn) Listen(subject string) *nats.Subscription {
	c.t.Helper()
	sub, err := c.SubscribeSync(subject)
	check(c.t, errors.Join(err, c.FlushTimeout(patience)))
	return sub
}

// Next returns a subscription's next message, which must be an event.
func (c *Conn) Next(sub *nats.Subscription) events.Event {
	c.t.Helper()
	msg, err := sub.NextMsg(patience)
	check(c.t, err)
	return decode(c.t, msg.Data)
}

// AwaitEnd waits until the client has been disconnected, and refused when it came back.
func (c *Conn) AwaitEnd() {
	c.t.Helper()
	select {
	case <-c.closed:
	case <-time.After(patience):
		c.t.Fatal("the connection outlived its token")
	}
}

func decode(t *testing.T, data []byte) (e events.Event) {
	t.Helper()
	if err := e.UnmarshalJSON(data); err != nil || e.ID == "" {
		t.Fatalf("%.200q is no event: %v", data, err)
	}
	return e
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
