package subscribers

import (
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/jwt/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/natsauth"
	"github.com/muster/muster/projections"
)

// Limits on one connection.
const (
	maxSubscriptions = 1000
	maxRequestBytes  = 4096
)

// grant is what a token may do in NATS.
type grant struct {
	route, tokenHash string
	account          string
	publish          jwt.Permission
	subscribe        jwt.Permission
	expires          time.Time
}

func grantOf(w *workspace.Workspace, tokenHash string) (grant, error) {
	p, err := w.Store().Authenticate(tokenHash, time.Now())
	if err != nil {
		return grant{}, err
	}
	if p == nil {
		return grant{}, fault.New(fault.Unauthorized, "the token is unknown, revoked or expired")
	}
	g := grant{route: token.Route(w.ID()), tokenHash: tokenHash, expires: p.ExpiresAt}
	if p.Kind == events.TokenConsumer {
		at := Address(w.ID(), p.ID)
		pair := at.Stream + "." + at.Consumer
		g.account = natsauth.ConsumersAccount
		g.subscribe.Allow.Add(at.InboxPrefix + ".>")
		g.publish.Allow.Add(at.APIPrefix+".CONSUMER.INFO."+pair, at.APIPrefix+".CONSUMER.MSG.NEXT."+pair)
		// NATS has two forms of acknowledgement subject. The wildcards fix each pattern's length, so that neither
		// can match another consumer's subject in the other form.
		g.publish.Allow.Add("$JS.ACK."+pair+".*.*.*.*.*", "$JS.ACK.*.*."+pair+".*.*.*.*.>")
		return g, nil
	}
	access, err := Access(w.ID(), p)
	g.account = natsauth.SubscribersAccount
	g.publish.Deny.Add(">")
	g.subscribe.Allow.Add(access.Subject)
	for _, t := range access.Withheld { // NATS applies these to each message of a wildcard subscription
		g.subscribe.Deny.Add(events.Subject(w.ID(), t))
	}
	return g, err
}

// Access says what a token may subscribe to, or why it may not. It leaves the URLs to the caller.
func Access(workspaceID string, p *projections.Principal) (api.NATSAccess, error) {
	access := api.NATSAccess{Subject: events.Subject(workspaceID, ">")}
	switch {
	case p.Kind != events.TokenWorkspace && p.Kind != events.TokenObserver:
		return access, fault.New(fault.Forbidden, "a workspace key or an observer token can subscribe on NATS, and this token's kind is %s", p.Kind)
	case p.NoNATS:
		return access, fault.New(fault.Forbidden, "%s was made without NATS: follow GET /v1/events instead", p.Title())
	case !p.Scoped():
		return access, nil
	case !p.Has(api.ScopeStream):
		return access, fault.New(fault.InsufficientScope, "%s needs the scope %s to subscribe on NATS", p.Title(), api.ScopeStream)
	case p.Kind == events.TokenWorkspace && !p.Has(api.ScopeLogs): // Observers could subscribe before output had a scope.
		return access, fault.New(fault.InsufficientScope, "%s needs the scope %s to subscribe on NATS, where output cannot be withheld: "+
			"follow GET /v1/events instead", p.Title(), api.ScopeLogs)
	case len(p.Limits.Labels) > 0:
		return access, fault.New(fault.Forbidden, "%s is limited by label, which a NATS subject cannot express: follow GET /v1/events instead", p.Title())
	case len(p.Filters.AgentIDs) > 0 || p.Filters.CreatedAfter.After(time.Now()):
		return access, fault.New(fault.Forbidden, "the observer token %q is filtered by agent_ids or by a created_after still to come, "+
			"which a NATS subject cannot express: follow GET /v1/events instead", p.Name)
	}
	for _, payload := range events.Catalogue() {
		if !feed.Visible(p, events.Event{Time: events.Time{Time: time.Now()}, Data: payload}) {
			access.Withheld = append(access.Withheld, payload.EventType())
		}
	}
	return access, nil
}

// name is the connection's user name in NATS. It ends in a digest of what is
// withheld, so a connection that an older release admitted is ended, and admitted
// afresh, when a newer one has more types to withhold.
func (g grant) name() string {
	return fmt.Sprintf("muster/%s/%s/%.8s", g.route, g.tokenHash, token.Hash(strings.Join(g.subscribe.Deny, " ")))
}

func parseName(name string) (route, tokenHash string, ok bool) {
	parts := strings.Split(name, "/")
	if len(parts) != 4 || parts[0] != "muster" {
		return "", "", false
	}
	return parts[1], parts[2], true
}

func (g grant) claims(userKey string) *jwt.UserClaims {
	c := jwt.NewUserClaims(userKey)
	c.Name, c.Audience, c.Pub, c.Sub = g.name(), g.account, g.publish, g.subscribe
	c.Subs, c.NatsLimits.Payload = maxSubscriptions, maxRequestBytes
	c.AllowedConnectionTypes.Add(jwt.ConnectionTypeStandard, jwt.ConnectionTypeWebsocket)
	if !g.expires.IsZero() {
		c.Expires = g.expires.Unix() // NATS then ends the connection itself
	}
	return c
}
