package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/coder/websocket"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/wire"
)

const (
	// attemptTimeout bounds enrolling, connecting and registering at one URL.
	attemptTimeout = 15 * time.Second
	// leastRegisterWait lets a node with a very short heartbeat link to a server that is merely busy.
	leastRegisterWait = 5 * time.Second
	// conflictPatience is longer than a server takes to notice that an earlier link has died.
	conflictPatience = 20 * time.Second
	registerID       = "register"
)

// fatal is an error that trying again cannot mend.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// dialer makes links. One call to dial runs at a time.
type dialer struct {
	cfg    Config
	folder *supervisor.Folder
	id     identity
	// formerOwner is the node that the directory was enrolled as when the daemon started.
	formerOwner supervisor.Owner
	receipt     *receipt
	client      *http.Client
	// next is the index of the URL to try. It does not move while that URL works.
	next int
	// untried is true while the credential is fresh from enrolment. If it is refused then, enrolling again would
	// not help.
	untried bool
}

func newDialer(cfg Config, folder *supervisor.Folder) (*dialer, error) {
	d := &dialer{cfg: cfg, folder: folder, receipt: loadReceipt(folder.Path(receiptFile)), client: &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: cfg.TLS.Clone(), DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	return d, d.loadIdentity()
}

// dial tries until it has a registered link, ctx ends, or it meets an error that retrying cannot mend. If `again`
// is true a link was just lost, and it waits first, so that a fleet does not return all at once.
func (d *dialer) dial(ctx context.Context, profile events.NodeProfile, again bool) (*link, error) {
	// The first wait is 100 to 400 ms, and the longest under 5 s.
	waits := backoff.ExponentialBackOff{InitialInterval: 250 * time.Millisecond, RandomizationFactor: 0.6, Multiplier: 1.6, MaxInterval: 3 * time.Second}
	var conflictSince time.Time
	for said := ""; ; again = true {
		if again {
			select {
			case <-time.After(waits.NextBackOff()):
			case <-ctx.Done():
			}
		}
		url := d.cfg.URLs[d.next]
		l, err := d.attempt(ctx, url, profile)
		if _, hopeless := errors.AsType[fatal](err); err == nil || hopeless || ctx.Err() != nil {
			return l, err
		}
		switch {
		case errors.Is(err, fault.NodeTokenInvalid) || errors.Is(err, fault.Unauthorized):
			if d.untried || !canEnrol(d.cfg.Token) {
				return nil, fmt.Errorf("%s no longer takes this node's token: set MUSTER_TOKEN to a workspace key or a new enrolment token: %w", url, err)
			}
			d.id.Token = ""
		case errors.Is(err, fault.NodeCloned):
			return nil, fmt.Errorf("%s is a copy of another node's data directory, or has its token: stop the other daemon, "+
				"or give this one an empty --data, a name and an enrolment token of its own: %w", d.cfg.DataDir, err)
		case !errors.Is(err, fault.NodeNameConflict):
			conflictSince = time.Time{}
			d.moveOn()
		case conflictSince.IsZero():
			conflictSince = time.Now()
		case time.Since(conflictSince) > conflictPatience:
			return nil, fmt.Errorf("another machine is using this node's name: stop it, or choose another --name: %w", err)
		}
		if err.Error() != said {
			said = err.Error()
			d.cfg.Log.Warn().Err(err).Str("url", url).Msg("cannot link; trying again")
		}
	}
}

// moveOn makes the next URL the one to try.
func (d *dialer) moveOn() { d.next = (d.next + 1) % len(d.cfg.URLs) }

// attempt tries once to make a link. The link ends when the context `life` does.
func (d *dialer) attempt(life context.Context, url string, profile events.NodeProfile) (*link, error) {
	ctx, cancel := context.WithTimeout(life, attemptTimeout)
	defer cancel()
	if d.id.Token == "" {
		if err := d.enrol(ctx, url); err != nil {
			return nil, err
		}
		d.untried = true
	}
	header := bearer(d.id.Token)
	header.Set(wire.ReceiptHeader, d.receipt.header())
	//nolint:bodyclose // The library owns the body.
	conn, resp, err := websocket.Dial(ctx, url+wire.Path, &websocket.DialOptions{HTTPClient: d.client, HTTPHeader: header})
	if err != nil {
		if resp != nil && resp.Body != nil && resp.StatusCode >= http.StatusMultipleChoices {
			return nil, refusal(resp)
		}
		return nil, err
	}
	l := newLink(life, conn, url, d.cfg.Log)
	_, l.workspace = token.Parse(d.id.Token)
	l.registration = wire.Register{Request: wire.Request{ID: registerID}, Name: d.id.Name, NodeID: d.id.NodeID, NodeProfile: profile}
	// The server counts silence from the registration on. As with heartbeats, the node must give up before the
	// server does.
	ctx, cancel = context.WithTimeout(ctx, max(2*d.cfg.Heartbeat, leastRegisterWait))
	defer cancel()
	if err := l.register(ctx, d.receipt); err != nil {
		l.close(err)
		return nil, err
	}
	d.untried = false
	return l, nil
}

// register sends the first frame and waits for its answer.
func (l *link) register(ctx context.Context, receipt *receipt) error {
	l.send(&l.registration)
	for {
		var frame wire.Frame
		select {
		case frame = <-l.frames:
		case <-ctx.Done():
			return fmt.Errorf("no answer to the node's registration: %w", ctx.Err())
		}
		switch f := frame.(type) {
		case nil:
			return context.Cause(l.ctx)
		case *wire.Refusal:
			return fmt.Errorf("the node's registration was refused: %w", fault.New(f.Code, "%s", f.Message))
		case *wire.Reply:
			receipt.note(f.Receipt)
			var node wire.Registered
			if json.Unmarshal(f.Data, &node) == nil && node.ID != "" {
				l.registration.NodeID, l.registration.Name = node.ID, node.Name
				l.features = node.Features
			}
			return nil
		default:
			l.early = append(l.early, frame)
		}
	}
}
