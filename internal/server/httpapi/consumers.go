package httpapi

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/outbound/subscribers"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/projections"
)

// NATS is how subscribers reach the NATS that holds the logs.
type NATS struct {
	JetStream jetstream.JetStream
	// URLs returns its addresses for a caller that reached the API at host, or why no subscriber is admitted.
	URLs func(host string) ([]string, error)
}

// progressTimeout bounds the wait for JetStream's word on a consumer.
const progressTimeout = 5 * time.Second

func consumerRoutes() []Route {
	return []Route{
		Data(Route{
			Pattern: "GET /v1/nats", Name: "get-nats-access", Access: Only(events.TokenWorkspace, events.TokenObserver),
			Summary: "Say where this token can subscribe with a NATS client, or why NATS would refuse it",
		}, getNATSAccess),
		Body(Route{
			Pattern: "POST /v1/consumers", Name: "create-consumer", Access: Operator, Status: http.StatusCreated,
			Summary: "Make a durable JetStream pull consumer, and a token for it",
		}, createConsumer),
		Paged(Route{
			Pattern: "GET /v1/consumers", Name: "list-consumers", Access: Operator,
			Summary: "List the consumers, without their tokens",
		}, func(v api.Consumer) string { return v.ID }, listConsumers),
		Data(Route{
			Pattern: "GET /v1/consumers/{consumer}", Name: "get-consumer", Access: Operator,
			Summary: "Read a consumer, without its token",
		}, getConsumer),
		Data(Route{
			Pattern: "POST /v1/consumers/{consumer}/rotate", Name: "rotate-consumer", Access: Operator,
			Summary: "Give a consumer a new token, and end the old one and its connections",
		}, func(c *Call) (api.Consumer, error) {
			return issueConsumer(c, dispatcher.RotateConsumer(c.Path("consumer")))
		}),
		Empty(Route{
			Pattern: "DELETE /v1/consumers/{consumer}", Name: "delete-consumer", Access: Operator,
			Summary: "End a consumer and its connections",
		}, func(c *Call) error {
			_, err := c.Do(dispatcher.DeleteConsumer(c.Path("consumer")))
			return err
		}),
	}
}

func getNATSAccess(c *Call) (api.NATSAccess, error) {
	access, err := subscribers.Access(c.Workspace.ID(), c.Principal)
	if err == nil {
		access.URLs, err = c.api.cfg.NATS.URLs(c.Request.Host)
	}
	return access, err
}

func createConsumer(c *Call, in api.NewConsumer) (api.Consumer, error) {
	_, err := c.api.cfg.NATS.URLs(c.Request.Host)
	if err == nil && in.After != nil {
		err = c.Workspace.Log().Check(c.Context(), *in.After)
	}
	if err != nil {
		return api.Consumer{}, err
	}
	return issueConsumer(c, dispatcher.CreateConsumer(in))
}

func issueConsumer(c *Call, command decide.Command) (api.Consumer, error) {
	out, err := c.Do(command)
	if err != nil {
		return api.Consumer{}, err
	}
	row, err := c.Workspace.Store().Consumer(out.ID)
	if err != nil {
		return api.Consumer{}, unread(err)
	}
	view := c.consumerView(row)
	view.Token = out.Token
	return view, nil
}

func listConsumers(c *Call) (projections.List[api.Consumer], error) {
	rows, err := c.Workspace.Store().Consumers()
	views := make([]api.Consumer, len(rows.Items))
	var wg sync.WaitGroup
	for i, row := range rows.Items {
		wg.Go(func() { views[i] = c.consumerView(row) })
	}
	wg.Wait()
	return projections.List[api.Consumer]{Items: views, Sequence: rows.Sequence}, err
}

func getConsumer(c *Call) (api.Consumer, error) {
	wanted := names.Normal(c.Path("consumer"))
	rows, err := c.Workspace.Store().Consumers()
	if err != nil {
		return api.Consumer{}, err
	}
	for _, row := range rows.Items {
		if row.ConsumerID == wanted || row.Name == wanted {
			return c.consumerView(row), nil
		}
	}
	return api.Consumer{}, fault.New(fault.ConsumerNotFound, "no consumer is called %.128q", wanted)
}

// consumerView never fails, because its reply may carry a token that is shown only once. If JetStream lacks the
// consumer, the workspace's owner goes on trying to make it.
func (c *Call) consumerView(row *projections.Consumer) api.Consumer {
	view := api.Consumer{
		ID: row.ConsumerID, Name: row.Name, EventTypes: row.EventTypes, StartedAfter: row.After, CreatedAt: row.CreatedAt,
		NATS: subscribers.Address(c.Workspace.ID(), row.ConsumerID),
	}
	view.NATS.URLs, _ = c.api.cfg.NATS.URLs(c.Request.Host)
	ctx, cancel := context.WithTimeout(c.Context(), progressTimeout)
	defer cancel()
	view.Progress, _ = subscribers.Ensure(ctx, c.api.cfg.NATS.JetStream, c.Workspace.ID(), row)
	return view
}
