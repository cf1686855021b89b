package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/keys"
	"github.com/muster/muster/internal/server/tenants"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

func keyRoutes() []Route {
	holders := Only(events.TokenWorkspace, events.TokenAgent, events.TokenNode, events.TokenObserver, events.TokenEnrolment)
	return []Route{
		Data(Route{
			Pattern: "GET /v1/whoami", Name: "who-am-i", Access: holders,
			Summary: "Say whose token this is, and what it may do",
		}, whoAmI),
		Data(Route{
			Pattern: "POST /v1/keys", Name: "create-key", Access: Operator, Status: http.StatusCreated, Takes: reflect.TypeFor[api.NewKey](),
			Summary: "Make a named key, which scopes and limits may narrow",
		}, createKey),
		Paged(Route{
			Pattern: "GET /v1/keys", Name: "list-keys", Access: Operator,
			Summary: "List the keys, without their secrets",
		}, func(k api.Key) string { return k.ID }, func(c *Call) (projections.List[api.Key], error) { return c.Workspace.Store().Keys(time.Now()) }),
		Data(Route{
			Pattern: "GET /v1/keys/{key}", Name: "get-key", Access: Operator,
			Summary: "Read a key, without its secret",
		}, getKey),
		Body(Route{
			Pattern: "POST /v1/keys/{key}/rotate", Name: "rotate-key", Access: Operator, Urgent: true,
			Summary: "Give a key a new secret, and end the old one at once or after an overlap",
		}, func(c *Call, in api.KeyRotation) (api.Key, error) {
			return issueKey(c, keys.Rotate{KeyRotation: in, Key: c.Path("key")})
		}),
		Empty(Route{
			Pattern: "DELETE /v1/keys/{key}", Name: "revoke-key", Access: Operator, Urgent: true,
			Summary: "End a key, with its streams, attachments and NATS connections",
		}, func(c *Call) error {
			_, err := c.Do(keys.Revoke{Key: c.Path("key")})
			return err
		}),
		Empty(Route{
			Pattern: "DELETE /v1/keys/{key}/overlap", Name: "end-key-overlap", Access: Operator, Urgent: true,
			Summary: "End a key's old secrets now, and keep its latest",
		}, func(c *Call) error {
			_, err := c.Do(keys.Revoke{Key: c.Path("key"), OldSecrets: true})
			return err
		}),
		Data(Route{
			Pattern: "POST /v1/workspaces/{workspace}/keys", Name: "create-workspace-key", Access: Anyone, Status: http.StatusCreated, Urgent: true,
			Summary: "Make a key for a workspace whose own are lost or leaked. It needs the server's admin token", Takes: reflect.TypeFor[api.NewKey](),
		}, createKeyAsAdmin),
	}
}

// createKey refuses a field that it does not know. Ignored, "labels" in place of "limits.labels" would make a full key.
func createKey(c *Call) (api.Key, error) {
	in, err := Decode[api.NewKey](c)
	if err != nil {
		return api.Key{}, err
	}
	body, _ := c.body() // Decode has read it.
	strict := json.NewDecoder(bytes.NewReader(body))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(api.NewKey)); err != nil {
		return api.Key{}, fault.New(fault.InvalidRequest, "%.200s: a key has name, description, scopes, limits (with harnesses and labels), expires_at and no_nats",
			strings.TrimPrefix(err.Error(), "json: "))
	}
	return issueKey(c, keys.Create(in))
}

func createKeyAsAdmin(c *Call) (none api.Key, _ error) {
	if !c.IsAdmin() {
		return none, errNotAdmin()
	}
	set := c.api.cfg.Tenants
	entry, err := set.Directory().Find(c.Context(), c.Path("workspace"))
	if err != nil {
		return none, err
	}
	w, err := set.Get(c.Context(), entry)
	if err != nil {
		return none, err
	}
	c.Caller = tenants.Caller{Workspace: w, Principal: &projections.Principal{ID: events.ActorAdmin}}
	return createKey(c)
}

func issueKey(c *Call, command decide.Command) (api.Key, error) {
	out, err := c.Do(command)
	if err != nil {
		return api.Key{}, err
	}
	row, err := c.Workspace.Store().Token(out.ID)
	if err != nil {
		return api.Key{}, unread(err)
	}
	view := row.KeyView(time.Now())
	view.Token = out.Token
	return view, nil
}

func getKey(c *Call) (api.Key, error) {
	wanted := names.Normal(c.Path("key"))
	list, err := c.Workspace.Store().Keys(time.Now())
	if err != nil {
		return api.Key{}, err
	}
	i := slices.IndexFunc(list.Items, func(k api.Key) bool { return k.ID == wanted || k.Name == wanted && k.Status != api.KeyRevoked })
	if i < 0 {
		return api.Key{}, fault.New(fault.KeyNotFound, "no key is called %.128q", wanted)
	}
	return list.Items[i], nil
}

// whoAmI asks the gate about each route, so its answer cannot drift from what is enforced.
func whoAmI(c *Call) (api.Holder, error) {
	p := c.Principal
	holder := api.Holder{
		Kind: p.Kind, ID: p.ID, Name: p.Name, WorkspaceID: c.Workspace.ID(), Scopes: p.Scopes, Limits: p.Limits, Filters: p.Filters,
		Rights: p.Rights, KeyID: p.KeyID, ExpiresAt: events.Time{Time: p.ExpiresAt}, Output: !withhold.Applies(p),
	}
	for _, route := range c.api.routes {
		if route.Name != "" && !route.Access.Public && admits(p, route.Pattern, route.Access) == nil && c.checkOwn(route.Pattern) == nil {
			holder.Operations = append(holder.Operations, route.Name)
		}
	}
	return holder, nil
}
