package cluster_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/rightstest"
	"github.com/muster/muster/internal/testing/webhooktest"
)

// readers are a webhook and a user's durable consumer, which both take every new identity.
type readers struct {
	t *testing.T
	c *rig.Cluster
	w *rig.Workspace

	webhook  api.Subscription
	endpoint *webhooktest.Endpoint
	consumer api.Consumer
	// consumed has the ids of the events that the consumer has handed out.
	consumed sync.Map
}

func newReaders(t *testing.T, c *rig.Cluster, w *rig.Workspace) *readers {
	r := &readers{t: t, c: c, w: w, endpoint: webhooktest.Start(t, nil)}
	types := []string{string(events.TypeIdentityRegistered)}
	var err error
	r.webhook, err = w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: r.endpoint.URL, Events: types, Format: "cloudevents"})
	check(t, err)
	r.consumer, err = w.Client.CreateConsumer(w.Context(), api.NewConsumer{Name: "c", EventTypes: types})
	check(t, err)

	// What is lost on its way from a killed server would otherwise take 30 s to come again.
	r.ask(r.consumer.ID, "take a shorter wait", func(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) bool {
		info.Config.AckWait = 2 * time.Second
		_, err := js.UpdateConsumer(ctx, info.Stream, info.Config)
		return err == nil
	})
	_, pull := rightstest.Pull(t, c.NATSURLs(), r.consumer)
	consuming, err := pull.Consume(func(m jetstream.Msg) {
		var e events.Event
		if e.UnmarshalJSON(m.Data()) == nil {
			r.consumed.Store(e.ID, nil)
			_ = m.Ack() // if it is lost, the event comes again
		}
	}, jetstream.PullExpiry(2*time.Second))
	check(t, err)
	t.Cleanup(consuming.Stop)
	return r
}

// ask goes behind muster's back to the JetStream consumer of a webhook or a user, until do returns true.
func (r *readers) ask(id, what string, do func(context.Context, jetstream.JetStream, *jetstream.ConsumerInfo) bool) {
	r.t.Helper()
	r.c.AskNATS("the consumer of "+id+" to "+what, func(ctx context.Context, js jetstream.JetStream) bool {
		stream, err := js.Stream(ctx, journal.StreamName(r.w.ID))
		if err != nil {
			return false
		}
		done := false
		for name := range stream.ConsumerNames(ctx).Name() {
			if strings.HasPrefix(name, id) {
				consumer, err := stream.Consumer(ctx, name)
				done = err == nil && do(ctx, js, consumer.CachedInfo())
			}
		}
		return done
	})
}

// leadFrom has one NATS server lead both consumers, each of which elects a leader of its own.
func (r *readers) leadFrom(n *rig.NATSServer) {
	r.t.Helper()
	for _, id := range []string{r.webhook.ID, r.consumer.ID} {
		r.ask(id, "be led by "+n.Name, func(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) bool {
			if info.Cluster.Leader != n.Name {
				subject := "$JS.API.CONSUMER.LEADER.STEPDOWN." + info.Stream + "." + info.Name
				_, _ = js.Conn().RequestWithContext(ctx, subject, fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, n.Name)) // the next look tells
			}
			return info.Cluster.Leader == n.Name
		})
	}
}

// flow writes until it is stopped, and returns once the first of that has reached the webhook.
func (r *readers) flow() (stop func()) {
	r.t.Helper()
	sent := len(r.endpoint.Requests())
	ctx, cancel := context.WithCancel(r.t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			_, _ = r.w.Client.CreateIdentity(r.t.Context(), api.NewIdentity{Name: rand.Text()}) // the log says which were stored
		}
	})
	r.endpoint.Await(sent + 5)
	return func() { cancel(); writing.Wait() }
}

// haveEverything waits until each identity in the log has reached both.
func (r *readers) haveEverything() {
	r.t.Helper()
	for _, e := range r.w.Events(events.TypeIdentityRegistered) {
		r.endpoint.AwaitEvent(e.ID)
		r.c.Eventually(fmt.Sprint("the consumer to get event ", e.Sequence), func() bool {
			_, got := r.consumed.Load(e.ID)
			return got
		})
	}
}

// outlastAStall has both consumers withhold events. muster replaces the webhook's
// from its cursor. The user's shows what it holds back, and loses none of it.
func (r *readers) outlastAStall() {
	r.t.Helper()
	for _, id := range []string{r.webhook.ID, r.consumer.ID} {
		r.ask(id, "pause", func(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) bool {
			if !info.Paused {
				_, _ = js.PauseConsumer(ctx, info.Stream, info.Name, time.Now().Add(time.Hour)) // the next look tells
			}
			return info.Paused
		})
	}
	sent := len(r.endpoint.Requests())
	write(r.t, r.w.Client)
	all := r.w.Events(events.TypeIdentityRegistered)
	r.endpoint.AwaitEvent(all[len(all)-1].ID)
	r.c.Owner(r.w).AwaitOutput("a webhook's consumer had stalled")
	for _, request := range r.endpoint.Requests()[sent:] {
		if request.Event.ID == all[0].ID {
			r.t.Error("the webhook started over")
		}
	}

	r.c.Eventually("the consumer to show what it withholds", func() bool {
		got, err := r.w.Client.Consumer(r.w.Context(), r.consumer.ID)
		return err == nil && got.Progress != nil && got.Progress.Pending > 0
	})
	r.ask(r.consumer.ID, "resume", func(ctx context.Context, js jetstream.JetStream, info *jetstream.ConsumerInfo) bool {
		_, err := js.ResumeConsumer(ctx, info.Stream, info.Name)
		return err == nil
	})
	r.haveEverything()
}
