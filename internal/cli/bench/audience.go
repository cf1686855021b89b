package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

// audience is the subscribers of a run. They only count what they are sent.
type audience struct {
	*workspace
	// from is where the log ended when all were listening.
	from             events.Cursor
	streamed, posted atomic.Int64
	lastHeard        atomic.Int64 // in Unix microseconds
	// lost is why a feed ended early, if one did.
	lost atomic.Pointer[error]

	stop           context.CancelFunc
	running        sync.WaitGroup
	subscriptionID string
}

// attach returns once every subscriber is listening. They must leave even with an error.
func attach(ctx context.Context, w *workspace) (a *audience, err error) {
	a = &audience{workspace: w}
	ctx, a.stop = context.WithCancel(ctx)
	streams := w.httpClient()
	for range w.Feeds {
		if err := a.openFeed(ctx, streams); err != nil {
			return a, fmt.Errorf("opening a feed: %w", err)
		}
	}
	if w.Webhook {
		if err = a.openWebhook(ctx); err != nil {
			return a, err
		}
	}
	a.lastHeard.Store(time.Now().UnixMicro())
	a.from, err = w.Latest(ctx)
	return a, err
}

func (a *audience) openFeed(ctx context.Context, streams *http.Client) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.url+"/v1/events?after=latest&type="+url.QueryEscape(a.Watch), nil)
	if err != nil {
		return err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + a.key}, "Accept": {"text/event-stream"}}
	stream, err := streams.Do(req)
	if err != nil {
		return err
	}
	if stream.StatusCode != http.StatusOK {
		defer stream.Body.Close()
		answer, _ := io.ReadAll(io.LimitReader(stream.Body, 1<<10)) // the status says enough without it
		return fmt.Errorf("%s: %s", stream.Status, bytes.TrimSpace(answer))
	}
	a.running.Go(func() {
		defer stream.Body.Close()
		lines := bufio.NewScanner(stream.Body)
		lines.Buffer(make([]byte, bufio.MaxScanTokenSize), bufio.MaxScanTokenSize)
		for lines.Scan() {
			if bytes.HasPrefix(lines.Bytes(), []byte("data:")) {
				a.hear(&a.streamed)
			}
		}
		a.lost.Store(new(fmt.Errorf("a feed ended: %w", cmp.Or(lines.Err(), io.EOF))))
	})
	return nil
}

// openWebhook listens on loopback, so the server must be on this machine and allow that.
func (a *audience) openWebhook(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	endpoint := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { a.hear(&a.posted) })}
	a.running.Go(func() { _ = endpoint.Serve(listener) }) // it ends when it is closed
	context.AfterFunc(ctx, func() { endpoint.Close() })
	made, err := a.CreateSubscription(ctx, api.NewSubscription{URL: "http://" + listener.Addr().String(), Event: a.Watch, Format: api.FormatCloudEvents})
	a.subscriptionID = made.ID
	return err
}

// catchUp returns how long it takes until every subscriber has had as many events as the log has for it.
func (a *audience) catchUp(ctx context.Context) (time.Duration, error) {
	began, due := time.Now(), int64(0)
	for e, err := range a.History(ctx, client.EventQuery{After: a.from, Types: []events.Type{events.Type(a.Watch)}, Limit: api.MaxPage}) {
		if err != nil {
			return 0, err
		} else if !e.Type().Matches("webhook.*") { // the webhook is not sent its own
			due++
		}
	}
	if due == 0 {
		return 0, fmt.Errorf("no event of the run fits %q", a.Watch)
	}
	for a.streamed.Load() < due*int64(a.Feeds) || a.Webhook && a.posted.Load() < due {
		if err := cmp.Or(a.trouble(ctx), pause(ctx, afterError)); err != nil {
			return 0, err
		}
	}
	return max(0, time.UnixMicro(a.lastHeard.Load()).Sub(began)), nil
}

// trouble returns why a subscriber will not catch up, or nil.
func (a *audience) trouble(ctx context.Context) error {
	if lost := a.lost.Load(); lost != nil {
		return *lost
	}
	if a.Webhook {
		if view, err := a.Subscription(ctx, a.subscriptionID); err != nil {
			return err
		} else if view.LastError != "" {
			return fmt.Errorf("the webhook was not delivered: %s", view.LastError)
		}
	}
	if time.Since(time.UnixMicro(a.lastHeard.Load())) > patience {
		return fmt.Errorf("no subscriber has been sent anything for %s", patience)
	}
	return nil
}

func (a *audience) hear(count *atomic.Int64) {
	a.lastHeard.Store(time.Now().UnixMicro())
	count.Add(1)
}

func (a *audience) leave(ctx context.Context) {
	if a.subscriptionID != "" {
		if err := a.DeleteSubscription(context.WithoutCancel(ctx), a.subscriptionID); err != nil {
			a.say("The webhook stays in %s: %s", a.name, err)
		}
	}
	a.stop()
	a.running.Wait()
}
