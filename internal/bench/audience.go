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

	"github.com/muster/muster/api"
)

// audience is the subscribers of a run. They only count what they are sent.
type audience struct {
	*workspace
	streamed, posted atomic.Int64
	// lost is why a feed ended early, if one did.
	lost atomic.Pointer[error]

	stop           context.CancelFunc
	running        sync.WaitGroup
	subscriptionID string
}

// attach returns once every subscriber is listening. They must leave even with an error.
func attach(ctx context.Context, w *workspace) (*audience, error) {
	a := &audience{workspace: w}
	ctx, a.stop = context.WithCancel(ctx)
	streams := w.httpClient()
	for range w.Feeds {
		if err := a.openFeed(ctx, streams); err != nil {
			return a, fmt.Errorf("opening a feed: %w", err)
		}
	}
	if w.Webhook {
		return a, a.openWebhook(ctx)
	}
	return a, nil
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
				a.streamed.Add(1)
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
	endpoint := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { a.posted.Add(1) })}
	a.running.Go(func() { _ = endpoint.Serve(listener) }) // it ends when it is closed
	context.AfterFunc(ctx, func() { endpoint.Close() })
	made, err := a.CreateSubscription(ctx, api.NewSubscription{URL: "http://" + listener.Addr().String(), Event: a.Watch, Format: api.FormatCloudEvents})
	a.subscriptionID = made.ID
	return err
}

// unheard returns why a webhook has been sent nothing, or nil.
func (a *audience) unheard(ctx context.Context) error {
	if a.subscriptionID == "" || a.posted.Load() > 0 {
		return nil
	}
	view, err := a.Subscription(ctx, a.subscriptionID)
	if err == nil && view.LastError != "" {
		err = fmt.Errorf("the webhook was not delivered: %s", view.LastError)
	}
	return err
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
