package relaycast_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/servertest"
)

type listener struct {
	t    *testing.T
	ctx  context.Context
	conn *websocket.Conn
}

func listen(t *testing.T, s *servertest.Server, path, token string) listener {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), servertest.Patience)
	t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, s.URL()+path+"?token="+token, nil) //nolint:bodyclose // the library closes it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.CloseNow() })
	return listener{t, ctx, conn}
}

func (l listener) say(message string) {
	l.t.Helper()
	if err := l.conn.Write(l.ctx, websocket.MessageText, []byte(message)); err != nil {
		l.t.Fatal(err)
	}
}

// next checks that the next frame has each of the parts.
func (l listener) next(parts ...string) {
	l.t.Helper()
	_, message, err := l.conn.Read(l.ctx)
	for _, part := range parts {
		if !json.Valid(message) || !strings.Contains(string(message), part) {
			l.t.Fatalf("no %s in %s (%v)", part, message, err)
		}
	}
}

func TestTheStreamAndTheLogHaveFlatFrames(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	stream := listen(t, s, "/v1/ws", w.Token)
	stream.say(`{"type":"ping"}`)
	stream.next(`{"type":"pong"}`)
	n := w.Node("alpha")
	n.Exit(w.Spawn(n, "w1").AgentID, 0)
	stream.next(`{"type":"node.status.online"`, `"node_name":"alpha"`)
	stream.next(`{"type":"action.invoked"`, `"action_name":"spawn"`, `"handler_agent_id":null`)
	stream.next(`{"type":"agent.status.active"`, `"name":"w1"}`)
	stream.next(`{"type":"action.completed"`, `"status":"completed"`, `"error":null`)
	stream.next(`{"type":"agent.exited"`, `"agent_name":"w1"`, `"reason":"completed"`, `"seq":`)

	var types []string
	for since, latest := 0, 1; since < latest; {
		page := servertest.Data[struct {
			Events []struct{ Payload struct{ Type string } }
			Next   int `json:"next_since"`
			Latest int `json:"latest_seq"`
		}](w.Get(fmt.Sprint("/v1/workspace/events?limit=2&since=", since)))
		for _, row := range page.Events {
			types = append(types, row.Payload.Type)
		}
		since, latest = page.Next, page.Latest
	}
	if got := strings.Join(types, " "); got != "node.status.online action.invoked agent.status.active action.completed agent.exited" {
		t.Errorf("the log has %s", got)
	}
	w.Get("/v1/workspace/events?since=1000").Refused(fault.CursorAhead)
}

func TestAnObserversStreamFollowsItsToken(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	observer := servertest.Data[api.ObserverToken](w.Post("/v1/observer-tokens",
		`{"name":"o","scopes":["stream:read","activity:read"],"filters":{"event_types":["action.completed","node.status.online"]}}`))
	stream := listen(t, s, "/v1/ws", observer.Token)
	w.Spawn(w.Node("alpha"), "w1")
	stream.next(`"action.completed"`)

	servertest.Data[api.ObserverToken](w.Do(http.MethodPatch, "/v1/observer-tokens/o", `{"scopes":["stream:read","nodes:read"]}`))
	w.Node("beta")
	stream.next(`"node_name":"beta"`)
	w.Delete("/v1/observer-tokens/o")
	if _, _, err := stream.conn.Read(stream.ctx); websocket.CloseStatus(err) != websocket.StatusPolicyViolation {
		t.Errorf("after the revocation: %v", err)
	}
}

func TestAnAgentsOwnLinkIsItsMailboxAndNoNode(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	helper := w.Identity("helper")
	helper.Post("/v1/actions", `{"name":"review","handler_agent":"helper"}`)
	if v := outcome(w.Caller, w.Post("/v1/actions/review/invoke", `{"input":{"deadline_ms":1}}`)); v.Failure == nil || v.Failure.Code != fault.HandlerTimeout {
		t.Fatalf("with its handler away: %+v", v)
	}
	v := servertest.Data[api.Invocation](w.Post("/v1/actions/review/invoke", `{"input":{"change":7}}`))

	link := listen(t, s, "/v1/node/ws", servertest.Data[api.Node](helper.Post("/v1/agent/node-token", "{}")).Token)
	link.next(`"seq":1`, `"action.expired"`)
	link.next(`"seq":2`, `"action.invoked"`, v.ID, `"input":{"change":7}`)
	link.say(`{"v":1,"type":"node.register","id":"r1","name":"direct","capabilities":[{"name":"spawn:claude"}]}`)
	link.next(`"reply"`, `"r1"`)
	link.say(`{"v":1,"type":"delivery.ack","agent":"helper","up_to_seq":2}`)
	w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeMailboxAcknowledged}})
	if nodes := servertest.Data[[]api.Node](w.Get("/v1/nodes")); len(nodes) != 0 {
		t.Errorf("the fleet has %v", nodes)
	}

	complete := "/v1/actions/review/invocations/" + v.ID + "/complete"
	helper.Post(complete, `{"output":"`+strings.Repeat("x", 64<<10)+`"}`).Refused(fault.TooLarge)
	if v = servertest.Data[api.Invocation](helper.Post(complete, `{"output":{"good":true}}`)); string(v.Output) != `{"good":true}` {
		t.Errorf("completed as %+v", v)
	}
}
