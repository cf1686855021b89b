package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/projections"
)

func subscriptionRoutes() []Route {
	return []Route{
		Body(Route{
			Pattern: "POST /v1/subscriptions", Name: "create-subscription", Access: Members, Status: http.StatusCreated,
			Summary: "Have events sent to a URL",
		}, createSubscription),
		Paged(Route{
			Pattern: "GET /v1/subscriptions", Name: "list-subscriptions", Access: Members,
			Summary: "List the webhooks, without their secrets", Query: []Param{searchParam},
		}, func(s api.Subscription) string { return s.ID }, func(c *Call) (projections.List[api.Subscription], error) {
			rows, err := c.Workspace.Store().Webhooks()
			found := searched(c, c.webhookViews(rows.Items...), func(s api.Subscription) (string, []string) {
				return s.ID, append([]string{s.URL}, s.Events...)
			})
			return projections.List[api.Subscription]{Items: found, Sequence: rows.Sequence}, err
		}),
		Data(Route{
			Pattern: "GET /v1/subscriptions/{id}", Name: "get-subscription", Access: Members,
			Summary: "Read a webhook and its progress",
		}, func(c *Call) (api.Subscription, error) {
			row, err := c.webhook()
			if err != nil {
				return api.Subscription{}, err
			}
			return c.webhookViews(row)[0], nil
		}),
		Empty(Route{
			Pattern: "DELETE /v1/subscriptions/{id}", Name: "delete-subscription", Access: Members,
			Summary: "End a webhook",
		}, func(c *Call) error {
			_, err := c.Do(dispatcher.DeleteWebhook(c.Path("id")))
			return err
		}),
		Data(Route{
			Pattern: "POST /v1/subscriptions/{id}/disable", Name: "disable-subscription", Access: Members,
			Summary: "Stop a webhook's deliveries, and keep its place",
		}, func(c *Call) (api.Subscription, error) {
			return c.changeWebhook(dispatcher.DisableWebhook{SubscriptionID: c.Path("id"), Reason: events.DisabledRequested})
		}),
		Data(Route{
			Pattern: "POST /v1/subscriptions/{id}/enable", Name: "enable-subscription", Access: Members,
			Summary: "Let a webhook go on from where it was disabled",
		}, func(c *Call) (api.Subscription, error) {
			return c.changeWebhook(dispatcher.EnableWebhook(c.Path("id")))
		}),
		Body(Route{
			Pattern: "POST /v1/subscriptions/{id}/rotate", Name: "rotate-subscription-secret", Access: Members,
			Summary: "Give a webhook a new secret, beside the old one for a while",
		}, rotateSubscription),
		Body(Route{
			Pattern: "POST /v1/subscriptions/{id}/replay", Name: "replay-subscription", Access: Members, Status: http.StatusAccepted,
			Summary: "Send one event again, or every dead letter, or everything from a sequence",
		}, replaySubscription),
		List(Route{
			Pattern: "GET /v1/subscriptions/{id}/attempts", Name: "list-subscription-attempts", Access: Members,
			Summary: "List a webhook's latest attempts, newest first", Query: []Param{searchParam},
		}, func(c *Call) (projections.List[api.WebhookAttempt], error) {
			_, err := c.webhook()
			found := searched(c, c.api.cfg.Webhooks.Attempts(c.Path("id")), func(a api.WebhookAttempt) (string, []string) {
				return a.EventID, []string{string(a.EventType), fmt.Sprint("#", a.Sequence), cmp.Or(a.Error, fmt.Sprint("HTTP ", a.Status)), a.Response}
			})
			return projections.List[api.WebhookAttempt]{Items: found}, err
		}),
		List(Route{
			Pattern: "GET /v1/subscriptions/{id}/dead-letters", Name: "list-dead-letters", Access: Members, Query: []Param{searchParam, LimitParam, BeforeParam},
			Summary: "List the events that a webhook ran out of tries for, newest first",
		}, func(c *Call) (none projections.List[api.DeadLetter], _ error) {
			if _, err := c.webhook(); err != nil {
				return none, err
			}
			return c.Workspace.Store().SearchDeadLetters(c.Path("id"), c.Query(searchParam.Name), c.Page())
		}),
		Empty(Route{
			Pattern: "DELETE /v1/subscriptions/{id}/dead-letters/{sequence}", Name: "discard-dead-letter", Access: Members,
			Summary: "Forget a dead letter without sending it",
		}, discardDeadLetter),
	}
}

func createSubscription(c *Call, in api.NewSubscription) (api.Subscription, error) {
	command, err := c.api.cfg.Webhooks.Prepare(in)
	if err != nil {
		return api.Subscription{}, err
	}
	view, err := c.changeWebhook(command)
	if in.Secret == "" {
		view.Secret = command.Secret
	}
	return view, err
}

func rotateSubscription(c *Call, in api.SecretRotation) (view api.Subscription, _ error) {
	row, err := c.webhook()
	if err != nil {
		return view, err
	}
	command := dispatcher.RotateWebhookSecret{ID: row.SubscriptionID, SecretRotation: in}
	if command.Secret, err = webhooks.Secret(row.Format, in.Secret); err != nil {
		return view, err
	}
	if view, err = c.changeWebhook(command); in.Secret == "" {
		view.Secret = command.Secret
	}
	return view, err
}

func replaySubscription(c *Call, in api.Replay) (api.Subscription, error) {
	row, err := c.webhook()
	if err != nil {
		return api.Subscription{}, err
	}
	command, err := c.api.cfg.Webhooks.PrepareReplay(c.Context(), c.Workspace, row, in)
	if err != nil {
		return api.Subscription{}, err
	}
	return c.changeWebhook(command)
}

func discardDeadLetter(c *Call) error {
	sequence, err := strconv.ParseUint(c.Path("sequence"), 10, 64)
	if err != nil {
		return fault.New(fault.InvalidRequest, "%.80q is not a sequence", c.Path("sequence"))
	}
	_, err = c.Do(dispatcher.ClearWebhookDelivery{SubscriptionID: c.Path("id"), EventSequence: sequence})
	return err
}

// webhook returns the subscription that the path names.
func (c *Call) webhook() (*projections.Webhook, error) {
	row, err := c.Workspace.Store().Webhook(c.Path("id"))
	if err == nil && (row == nil || row.Deleted) {
		return nil, fault.New(fault.SubscriptionNotFound, "no subscription has the id %.128q", c.Path("id"))
	}
	return row, err
}

func (c *Call) changeWebhook(command decide.Command) (api.Subscription, error) {
	out, err := c.Do(command)
	if err != nil {
		return api.Subscription{}, err
	}
	row, err := c.Workspace.Store().Webhook(out.ID)
	if err != nil {
		return api.Subscription{}, unread(err)
	}
	return c.webhookViews(row)[0], nil
}

func (c *Call) webhookViews(rows ...*projections.Webhook) []api.Subscription {
	return c.api.cfg.Webhooks.Views(c.Context(), c.Workspace, rows...)
}
