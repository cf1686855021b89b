// Package subscribers lets stock NATS clients read a workspace's events: live on
// subjects, or through a durable pull consumer.
//
// Invariants:
//  1. NATS asks muster about each connection (auth callout), and only the server
//     that writes the token's workspace answers. The others stay silent.
//  2. No such connection is in the account that holds the logs, so nothing that
//     it publishes, and no reply that it asks for, can land in one.
//  3. A connection's name in NATS says which token it presented and what that
//     granted. No server has to remember it, so any later owner can end it.
package subscribers

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/natsauth"
)

const (
	calloutSubject = "$SYS.REQ.USER.AUTH"
	// maxAdmissions are decided at once. More wait in the subscription.
	maxAdmissions = 64
	// lookupTimeout is how long a stock client waits to be admitted.
	lookupTimeout = 2 * time.Second
)

// Lookup returns the workspace whose tokens have this route, if this server
// writes it now. If there is no such workspace, the error is fault.WorkspaceNotFound.
type Lookup func(ctx context.Context, route string) (*workspace.Workspace, error)

// Gate admits connections to NATS, and ends those whose token is no longer good.
type Gate struct {
	conn     *nats.Conn
	identity *natsauth.Identity
	lookup   Lookup
	log      zerolog.Logger
	// A send on `stale` asks for a sweep of the connections.
	stale chan struct{}
}

// NewGate returns a Gate that does nothing until it is run.
func NewGate(conn *nats.Conn, identity *natsauth.Identity, lookup Lookup, log zerolog.Logger) *Gate {
	return &Gate{conn: conn, identity: identity, lookup: lookup, log: log, stale: make(chan struct{}, 1)}
}

// Run admits and sweeps connections until ctx ends.
func (g *Gate) Run(ctx context.Context) error {
	callouts, err := g.conn.SubscribeSync(calloutSubject)
	if err != nil {
		return err
	}
	defer callouts.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	wg.Go(func() { g.keepSweeping(ctx) })

	slots := make(chan struct{}, maxAdmissions)
	for {
		msg, err := callouts.NextMsgWithContext(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, nats.ErrSlowConsumer): // those that were dropped time out, and try again
			continue
		case err != nil:
			return err
		}
		slots <- struct{}{}
		wg.Go(func() {
			defer func() { <-slots }()
			if err := g.answer(ctx, msg); err != nil {
				g.log.Debug().Err(err).Msg("a NATS client was not answered here")
			}
		})
	}
}

func (g *Gate) answer(ctx context.Context, msg *nats.Msg) error {
	request, err := jwt.DecodeAuthorizationRequestClaims(string(msg.Data))
	if err != nil {
		return err
	}
	given := request.ConnectOptions
	granted, err := g.admit(ctx, strings.TrimSpace(cmp.Or(given.Token, given.Password)))

	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	switch {
	case err == nil:
		if response.Jwt, err = granted.claims(request.UserNkey).Encode(g.identity.Issuer()); err != nil {
			return err
		}
	case isRefusal(err):
		response.Error = err.Error() // NATS logs it, and tells the client only "Authorization Violation"
	default:
		return err
	}
	signed, err := response.Encode(g.identity.Issuer())
	if err != nil {
		return err
	}
	return msg.Respond([]byte(signed))
}

func (g *Gate) admit(ctx context.Context, secret string) (grant, error) {
	_, route := token.Parse(secret)
	if route == "" {
		return grant{}, fault.New(fault.Unauthorized, "give a muster token as the NATS token, or as the password")
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	w, err := g.lookup(ctx, route)
	if err != nil {
		return grant{}, err
	}
	return grantOf(w, token.Hash(secret))
}

// isRefusal reports whether an error rejects the token, as opposed to a failure to check it.
func isRefusal(err error) bool {
	return errors.Is(err, fault.Unauthorized) || errors.Is(err, fault.InsufficientScope) ||
		errors.Is(err, fault.Forbidden) || errors.Is(err, fault.WorkspaceNotFound)
}
