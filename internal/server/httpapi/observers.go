package httpapi

import (
	"net/http"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

func observerRoutes() []Route {
	return []Route{
		Body(Route{
			Pattern: "POST /v1/observer-tokens", Name: "create-observer-token", Access: Operator, Status: http.StatusCreated,
			Summary: "Make a read-only token",
		}, func(c *Call, in api.NewObserverToken) (api.ObserverToken, error) {
			return issueObserver(c, dispatcher.IssueObserver(in))
		}),
		Paged(Route{
			Pattern: "GET /v1/observer-tokens", Name: "list-observer-tokens", Access: Operator,
			Summary: "List the observer tokens, without their secrets",
		}, func(t api.ObserverToken) string { return t.ID }, func(c *Call) (projections.List[api.ObserverToken], error) {
			return c.Workspace.Store().ObserverTokens()
		}),
		Data(Route{
			Pattern: "GET /v1/observer-tokens/{token}", Name: "get-observer-token", Access: Operator,
			Summary: "Read an observer token, without its secret",
		}, getObserver),
		Data(Route{
			Pattern: "POST /v1/observer-tokens/{token}/rotate", Name: "rotate-observer-token", Access: Operator,
			Summary: "Give an observer token a new secret, and end the old one",
		}, func(c *Call) (api.ObserverToken, error) {
			return issueObserver(c, dispatcher.RotateObserver(c.Path("token")))
		}),
		Empty(Route{
			Pattern: "DELETE /v1/observer-tokens/{token}", Name: "revoke-observer-token", Access: Operator,
			Summary: "End an observer token and its streams",
		}, func(c *Call) error {
			_, err := c.Do(dispatcher.RevokeObserver(c.Path("token")))
			return err
		}),
	}
}

func issueObserver(c *Call, command decide.Command) (api.ObserverToken, error) {
	out, err := c.Do(command)
	if err != nil {
		return api.ObserverToken{}, err
	}
	t, err := c.Workspace.Store().Token(out.ID)
	if err != nil {
		return api.ObserverToken{}, unread(err)
	}
	view := t.View()
	view.Token = out.Token
	return view, nil
}

func getObserver(c *Call) (api.ObserverToken, error) {
	wanted := c.Path("token")
	list, err := c.Workspace.Store().ObserverTokens()
	if err != nil {
		return api.ObserverToken{}, err
	}
	i := slices.IndexFunc(list.Items, func(t api.ObserverToken) bool { return t.ID == wanted || t.Name == wanted && t.RevokedAt.IsZero() })
	if i < 0 {
		return api.ObserverToken{}, fault.New(fault.ObserverNotFound, "no observer token is called %.128q", wanted)
	}
	return list.Items[i], nil
}
