package subscribers_test

import (
	"errors"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/testing/rightstest"
	"github.com/muster/muster/internal/testing/servertest"
)

func start(t *testing.T) *servertest.Server {
	return servertest.Start(t, func(cfg *server.Config) { cfg.NATSListen = "127.0.0.1:0" })
}

func TestRightsOnTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	s := start(t)
	rightstest.Run(t, rightstest.Deployment{
		NATSURL: "nats://" + s.NATSAddr(), AdminToken: s.AdminToken(),
		Client: func(token string) *client.Client { return s.As(token).Client() },
	})
}

func TestAConsumerOutlivesARestart(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.Workspace("a")
	consumer := servertest.Data[api.Consumer](w.Post("/v1/consumers", api.NewConsumer{Name: "billing", EventTypes: []string{"identity.registered"}}))
	w.Identity("before")
	c, pull := rightstest.Pull(t, s.NATSAddr(), consumer)
	rightstest.Take(t, pull)
	c.Close()
	w.Identity("away")

	s.Restart()
	_, pull = rightstest.Pull(t, s.NATSAddr(), consumer)
	if name := rightstest.Take(t, pull).Refs().AgentName; name != "away" {
		t.Errorf("after the restart it pulled %q", name)
	}
}

func TestAnExitReachesASubscriber(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.Workspace("a")
	observer := servertest.Data[api.ObserverToken](w.Post("/v1/observer-tokens", api.NewObserverToken{Name: "pager", Scopes: []string{api.ScopeStream, api.ScopeActivity}}))
	c := rightstest.Connect(t, s.NATSAddr(), nats.Token(observer.Token))
	exits := c.Listen(events.Subject(w.ID, events.TypeAgentExited))
	n := w.Node("alpha")
	n.Exit(w.Spawn(n, "w1").AgentID, 7)
	if exit := c.Next(exits).Data.(*events.AgentExited); exit.AgentName != "w1" || *exit.ExitCode != 7 {
		t.Errorf("heard %+v", exit)
	}
}

func TestConsumersRefuseBadInput(t *testing.T) {
	t.Parallel()
	w := start(t).Workspace("a")
	made := servertest.Data[api.Consumer](w.Post("/v1/consumers", api.NewConsumer{Name: " café ", EventTypes: []string{"*", "node.*"}}))
	end := w.Sequence()
	w.Post("/v1/consumers", api.NewConsumer{}).Refused(fault.InvalidRequest, "name")
	w.Post("/v1/consumers", api.NewConsumer{Name: "cafe\u0301"}).Refused(fault.ConsumerExists)
	for _, pattern := range []string{"agent.exitted", "agent.ex*", "agent.>", "*.exited"} {
		w.Post("/v1/consumers", api.NewConsumer{Name: "b", EventTypes: []string{pattern}}).Refused(fault.InvalidRequest, pattern)
	}
	w.Post("/v1/consumers", api.NewConsumer{Name: "b", After: &events.Cursor{Sequence: end + 1}}).Refused(fault.CursorAhead)
	w.Get("/v1/consumers/b").Refused(fault.ConsumerNotFound)
	if w.Sequence() != end {
		t.Error("a refusal changed the log")
	}

	c := w.Client()
	if list, err := c.Consumers(t.Context()); err != nil || len(list.Items) != 1 || list.Items[0].Token != "" || list.Items[0].Progress == nil {
		t.Errorf("the list is %+v, %v", list, err)
	}
	if err := c.DeleteConsumer(t.Context(), "café"); err != nil {
		t.Fatal(err)
	}
	if _, err := c.RotateConsumer(t.Context(), made.ID); !errors.Is(err, fault.ConsumerNotFound) {
		t.Errorf("rotating a deleted consumer: %v", err)
	}
	if again, err := c.CreateConsumer(t.Context(), api.NewConsumer{Name: "café"}); err != nil || again.ID == made.ID {
		t.Errorf("its name again: %+v, %v", again, err)
	}
}

func TestWithNoListenerConsumersAreRefused(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	w.Post("/v1/consumers", api.NewConsumer{Name: "billing"}).Refused(fault.NotSupported, "--nats-listen")
	w.Get("/v1/nats").Refused(fault.NotSupported, "--nats-listen")
}
