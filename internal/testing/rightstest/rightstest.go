// Package rightstest holds a deployment to what NATS subscribers may and may not
// do. The embedded server and a cluster must both pass it.
package rightstest

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Deployment is a running muster of the test's own.
type Deployment struct {
	// NATSURL is where subscribers connect.
	NATSURL    string
	AdminToken string
	// Client returns a client of its API that holds a token.
	Client func(token string) *client.Client
}

// Run checks each right in workspaces of its own.
func Run(t *testing.T, d Deployment) {
	for name, test := range map[string]func(*testing.T, *workspace, *workspace){
		"a key hears its workspace and no other":   keyHearsItsWorkspace,
		"an observer hears what its scopes allow":  observerIsNarrowed,
		"other tokens are refused":                 othersAreRefused,
		"a consumer resumes where it stopped":      consumerResumes,
		"no token writes, purges or reads further": nothingElseIsAllowed,
		"a reply subject reaches nothing":          repliesReachNothing,
		"the end of a token ends its connections":  connectionsEnd,
	} {
		t.Run(name, func(t *testing.T) { test(t, d.workspace(t), d.workspace(t)) })
	}
}

type workspace struct {
	Deployment
	t       *testing.T
	api     *client.Client
	id, key string
}

func (d Deployment) workspace(t *testing.T) *workspace {
	t.Helper()
	created, err := d.Client(d.AdminToken).CreateWorkspace(t.Context(), api.NewWorkspace{Name: rand.Text()})
	check(t, err)
	w := &workspace{d, t, d.Client(created.APIKey), created.WorkspaceID, created.APIKey}
	w.end() // waits for its writer
	return w
}

func (w *workspace) subject() string { return events.Subject(w.id, ">") }

// commit causes one identity.registered, and returns the identity.
func (w *workspace) commit() api.Agent {
	w.t.Helper()
	identity, err := w.api.CreateIdentity(w.t.Context(), api.NewIdentity{Name: rand.Text()})
	check(w.t, err)
	return identity
}

// hear commits until an event arrives. A subscription reaches a cluster's other servers a moment after its own.
func (w *workspace) hear(sub *nats.Subscription) events.Event {
	w.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		w.commit()
		msg, err := sub.NextMsg(time.Second)
		if !errors.Is(err, nats.ErrTimeout) || time.Now().After(deadline) {
			check(w.t, err)
			return decode(w.t, msg.Data)
		}
	}
}

func (w *workspace) end() uint64 {
	w.t.Helper()
	cursor, err := w.api.Latest(w.t.Context())
	check(w.t, err)
	return cursor.Sequence
}

func (w *workspace) observer(in api.NewObserverToken) api.ObserverToken {
	w.t.Helper()
	in.Name = rand.Text()
	if in.Scopes == nil {
		in.Scopes = []string{api.ScopeStream, api.ScopeAgents}
	}
	token, err := w.api.CreateObserverToken(w.t.Context(), in)
	check(w.t, err)
	return token
}

func (w *workspace) consumer(in api.NewConsumer) api.Consumer {
	w.t.Helper()
	in.Name = rand.Text()
	consumer, err := w.api.CreateConsumer(w.t.Context(), in)
	check(w.t, err)
	return consumer
}

// untouched fails unless a consumer's next event is the one that was always to be its first, and comes for the first time.
func (w *workspace) untouched(consumer api.Consumer) {
	w.t.Helper()
	got, err := w.api.Consumer(w.t.Context(), consumer.ID)
	check(w.t, err)
	if p := got.Progress; p == nil || p.Unacknowledged != 0 || p.Pending != w.end()-consumer.StartedAfter {
		w.t.Errorf("a consumer that nobody used has the progress %+v", p)
	}
	_, pull := Pull(w.t, w.NATSURL, consumer)
	if e := Take(w.t, pull); e.Sequence != consumer.StartedAfter+1 {
		w.t.Errorf("a consumer that started after %d got %d first", consumer.StartedAfter, e.Sequence)
	}
}

// intact fails unless the log holds just the events up to end, and takes the next.
func (w *workspace) intact(end uint64) {
	w.t.Helper()
	w.commit() // a stray message in the stream would fail this commit's expected sequence
	_, pull := Pull(w.t, w.NATSURL, w.consumer(api.NewConsumer{After: new(events.Cursor)}))
	for sequence := uint64(1); sequence <= end+1; sequence++ {
		if e := Take(w.t, pull); e.Sequence != sequence || sequence > end && e.Type() != events.TypeIdentityRegistered {
			w.t.Fatalf("message %d of the log is event %d, %s", sequence, e.Sequence, e.Type())
		}
	}
}

func keyHearsItsWorkspace(t *testing.T, w, other *workspace) {
	access, err := w.api.NATSAccess(t.Context())
	check(t, err)
	if access.Subject != w.subject() || strings.Join(access.URLs, ",") != w.NATSURL || len(access.Withheld) > 0 {
		t.Errorf("the key's access is %+v", access)
	}
	for _, credential := range []nats.Option{nats.Token(w.key), nats.UserInfo("anyone", w.key), nats.Token(w.key + "\n")} {
		c := Connect(t, w.NATSURL, credential)
		sub := c.Listen(w.subject())
		other.commit()
		if e := w.hear(sub); e.Workspace != w.id || e.Type() != events.TypeIdentityRegistered {
			t.Errorf("heard %s of %s", e.Type(), e.Workspace)
		}
	}
}

func observerIsNarrowed(t *testing.T, w, _ *workspace) {
	scoped := w.observer(api.NewObserverToken{})
	filtered := w.observer(api.NewObserverToken{Filters: events.ObserverFilters{EventTypes: []string{"identity.reg*"}}})
	for _, observer := range []api.ObserverToken{scoped, filtered} {
		c := Connect(t, w.NATSURL, nats.Token(observer.Token))
		queued, err := c.QueueSubscribeSync(w.subject(), "workers")
		check(t, err)
		plain := c.Listen(w.subject())
		w.hear(plain)
		w.hear(queued)

		w.observer(api.NewObserverToken{}) // no scope shows token.issued
		_, err = w.api.Release(t.Context(), api.ReleaseInput{AgentID: w.commit().ID, DeleteAgent: true}, nil)
		check(t, err)
		last := w.commit()
		for _, sub := range []*nats.Subscription{plain, queued} {
			var heard []events.Type
			for e := c.Next(sub); e.Refs().AgentID != last.ID; e = c.Next(sub) {
				heard = append(heard, e.Type())
			}
			if slices.Contains(heard, events.TypeTokenIssued) || slices.Contains(heard, events.TypeIdentityRemoved) != (observer.ID == scoped.ID) {
				t.Errorf("an observer with the filters %+v heard %v", observer.Filters, heard)
			}
		}
		c.cannotListen(events.Subject(w.id, events.TypeTokenIssued))
		c.Close()
	}
}

func othersAreRefused(t *testing.T, w, _ *workspace) {
	enrolment, err := w.api.CreateEnrolment(t.Context(), api.NewEnrolment{Name: "alpha"})
	check(t, err)
	explained := map[string]fault.Code{
		w.observer(api.NewObserverToken{Scopes: []string{api.ScopeAgents}}).Token:                                                   fault.InsufficientScope,
		w.observer(api.NewObserverToken{Filters: events.ObserverFilters{AgentIDs: []string{w.commit().ID}}}).Token:                  fault.Forbidden,
		w.observer(api.NewObserverToken{Filters: events.ObserverFilters{CreatedAfter: events.At(time.Now().Add(time.Hour))}}).Token: fault.Forbidden,
	}
	refused := []string{"", "guess", w.AdminToken, w.commit().Token, enrolment.Token, w.key[:len(w.key)-1] + "x", "rk_live_" + strings.Repeat("0", 32)}
	for token, code := range explained {
		refused = append(refused, token)
		if _, err := w.Client(token).NATSAccess(t.Context()); !errors.Is(err, code) {
			t.Errorf("the reason is %v, want %s", err, code)
		}
	}
	for _, token := range refused {
		if _, err := Dial(t, w.NATSURL, nats.Token(token)); !errors.Is(err, nats.ErrAuthorization) {
			t.Errorf("connecting with %.8q: %v", token, err)
		}
	}
	if _, err := w.Client(w.consumer(api.NewConsumer{}).Token).Latest(t.Context()); !errors.Is(err, fault.Unauthorized) {
		t.Errorf("a consumer's token on the HTTP API: %v", err)
	}
}

func consumerResumes(t *testing.T, w, _ *workspace) {
	w.commit() // before its start
	consumer := w.consumer(api.NewConsumer{EventTypes: []string{"identity.*", "identity.registered", "agent.exited"}})
	for range 2 {
		want := []string{w.commit().ID, w.commit().ID}
		c, pull := Pull(t, w.NATSURL, consumer)
		if got := []string{Take(t, pull).Refs().AgentID, Take(t, pull).Refs().AgentID}; !slices.Equal(got, want) {
			t.Errorf("pulled %v, want %v", got, want)
		}
		c.Close()
		var err error
		consumer, err = w.api.RotateConsumer(t.Context(), consumer.Name)
		check(t, err)
	}
}

func (c *Conn) cannotListen(subject string) {
	c.t.Helper()
	if _, err := c.Listen(subject).NextMsg(patience); !errors.Is(err, nats.ErrPermissionViolation) {
		c.t.Errorf("subscribing to %s: %v", subject, err)
	}
}

func (c *Conn) cannotPublish(subject, payload string) {
	c.t.Helper()
	check(c.t, errors.Join(c.PublishRequest(subject, c.NewInbox(), []byte(payload)), c.FlushTimeout(patience)))
	if err := c.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), fmt.Sprintf("%q", subject)) {
		c.t.Errorf("publishing to %s: %v", subject, err)
	}
}

func nothingElseIsAllowed(t *testing.T, w, other *workspace) {
	own, neighbour := w.consumer(api.NewConsumer{}), w.consumer(api.NewConsumer{})
	puller, _ := Pull(t, w.NATSURL, own)
	conns := []*Conn{puller, Connect(t, w.NATSURL, nats.Token(w.key)), Connect(t, w.NATSURL, nats.Token(w.observer(api.NewObserverToken{}).Token))}
	end, otherEnd := w.end(), other.end()
	stream, appendTo := own.NATS.Stream, "muster.append."+w.id+".agent.exited"
	push := fmt.Sprintf(`{"stream_name":%q,"config":{"deliver_subject":%q}}`, stream, appendTo)

	puller.cannotListen(w.subject())
	for _, c := range conns {
		for _, subject := range []string{
			">", "muster.>", "muster.events.>", other.subject(), "muster.append.>", "$JS.>", "$SYS.>", "$KV.>", "_INBOX.>", neighbour.NATS.InboxPrefix + ".>",
		} {
			c.cannotListen(subject)
		}
		for _, subject := range []string{
			appendTo, "muster.append." + other.id + ".agent.exited", events.Subject(w.id, events.TypeAgentExited), "muster.directory",
			"muster.system.connections", "$SYS.REQ.USER.AUTH", "$KV.MUSTER_LEASES.owner." + w.id,
			"$JS.ACK." + stream + "." + neighbour.ID + ".1.1.1.1.0", "$JS.ACK." + stream + "." + neighbour.ID + "." + stream + "." + own.ID + ".1.1.0",
		} {
			c.cannotPublish(subject, "{}")
		}
		for _, prefix := range []string{"$JS.API.", own.NATS.APIPrefix + "."} {
			for _, call := range []string{"STREAM.PURGE.", "STREAM.DELETE.", "STREAM.MSG.GET.", "DIRECT.GET.", "STREAM.SNAPSHOT."} {
				c.cannotPublish(prefix+call+stream, "")
			}
			for _, call := range []string{"CONSUMER.DELETE.", "CONSUMER.INFO.", "CONSUMER.MSG.NEXT.", "CONSUMER.PAUSE.", "CONSUMER.RESET."} {
				c.cannotPublish(prefix+call+stream+"."+neighbour.ID, "")
			}
			c.cannotPublish(prefix+"CONSUMER.CREATE."+stream, push)
			c.cannotPublish(prefix+"CONSUMER.CREATE."+stream+"."+own.ID, push)
		}
	}
	w.untouched(neighbour)
	w.intact(end)
	other.intact(otherEnd)
}

// repliesReachNothing has a consumer ask for its own events and its own state,
// which it may, with the answers addressed to places that are not its own.
func repliesReachNothing(t *testing.T, w, other *workspace) {
	neighbour, own := w.consumer(api.NewConsumer{}), w.consumer(api.NewConsumer{After: new(events.Cursor)})
	stream, prefix := own.NATS.Stream, own.NATS.APIPrefix
	replies := []string{
		"muster.append." + w.id + ".agent.exited", "muster.append." + other.id + ".agent.exited", events.Subject(other.id, events.TypeAgentExited),
		prefix + ".CONSUMER.MSG.NEXT." + stream + "." + neighbour.ID, "$JS.API.STREAM.PURGE." + stream, "$JS.ACK." + stream + "." + neighbour.ID + ".1.1.1.1.0",
	}
	for range 2*len(replies) + 2 {
		w.commit() // an event for each pull
	}
	listener := Connect(t, w.NATSURL, nats.Token(other.key))
	heard := listener.Listen(other.subject())
	end, otherEnd := w.end(), other.end()

	c, pull := Pull(t, w.NATSURL, own)
	first := next(t, pull)
	for _, reply := range replies {
		check(t, errors.Join(
			c.PublishRequest(prefix+".CONSUMER.INFO."+stream+"."+own.ID, reply, nil),
			c.PublishRequest(prefix+".CONSUMER.MSG.NEXT."+stream+"."+own.ID, reply, []byte("1")),
			c.PublishRequest(first.Reply(), reply, []byte("+NXT")),
			c.PublishMsg(&nats.Msg{Subject: first.Reply(), Header: nats.Header{"Nats-Trace-Dest": {reply}}}),
		))
	}
	Take(t, pull) // it is answered after those
	_, err := pull.Info(t.Context())
	check(t, err)

	w.untouched(neighbour)
	w.intact(end)
	other.intact(otherEnd)
	if e := other.hear(heard); e.Workspace != other.id {
		t.Errorf("a subscriber of %s heard an event of %s", other.id, e.Workspace)
	}
}

func connectionsEnd(t *testing.T, w, _ *workspace) {
	ctx := t.Context()
	bystander := Connect(t, w.NATSURL, nats.Token(w.observer(api.NewObserverToken{}).Token))
	revoked, rotated := w.observer(api.NewObserverToken{}), w.observer(api.NewObserverToken{})
	deleted, rekeyed := w.consumer(api.NewConsumer{}), w.consumer(api.NewConsumer{})
	var ending []*Conn
	for _, token := range []string{revoked.Token, revoked.Token, rotated.Token, deleted.Token, rekeyed.Token} {
		ending = append(ending, Connect(t, w.NATSURL, nats.Token(token)))
	}
	for life := 2 * time.Second; ; life *= 2 { // on a slow machine it may expire before it is made, or has connected
		var c *Conn
		expiring, err := w.api.CreateObserverToken(ctx, api.NewObserverToken{
			Name: rand.Text(), Scopes: []string{api.ScopeStream, api.ScopeAgents}, ExpiresAt: events.At(time.Now().Add(life)),
		})
		if err == nil {
			c, err = Dial(t, w.NATSURL, nats.Token(expiring.Token))
		}
		if err == nil || life > patience {
			check(t, err)
			ending = append(ending, c)
			break
		}
	}

	rotated, rotateErr := w.api.RotateObserverToken(ctx, rotated.ID)
	_, rekeyErr := w.api.RotateConsumer(ctx, rekeyed.ID)
	check(t, errors.Join(rotateErr, rekeyErr, w.api.RevokeObserverToken(ctx, revoked.ID), w.api.DeleteConsumer(ctx, deleted.Name)))
	for _, c := range ending {
		c.AwaitEnd()
	}
	Connect(t, w.NATSURL, nats.Token(rotated.Token))
	if w.hear(bystander.Listen(w.subject())); bystander.Stats().Reconnects > 0 {
		t.Error("a connection whose token is good was ended too")
	}
}
