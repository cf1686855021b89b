package server_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

func TestAnAgentsLatestTurnsAreListed(t *testing.T) {
	t.Parallel()
	const path = "/v1/agents/w1/turns"
	s := newSteered(t)
	if none := servertest.Data[api.Turns](s.Get(path)); none.Count != 0 || none.Latest == nil || len(none.Latest) > 0 {
		t.Errorf("before any turn: %+v", none)
	}
	for i := range 22 {
		s.observe(wire.Observation{State: events.ActivityIdle, Turn: &events.Turn{Outcome: events.TurnCompleted, Result: fmt.Sprint("result ", i+1)}})
	}
	turns, err := s.Client().Turns(t.Context(), "w1")
	must(t, err)
	if turns.Count != 22 || len(turns.Latest) != 20 {
		t.Fatalf("%d of %d turns are listed", len(turns.Latest), turns.Count)
	}
	for i, turn := range turns.Latest {
		if turn.Number != 22-i || turn.Result != fmt.Sprint("result ", 22-i) {
			t.Errorf("place %d has %+v", i, turn)
		}
	}
	if got := servertest.Data[api.Turns](s.Observer("wall", api.ScopeAgents).Get(path)).Latest[0].Result; got != withhold.Notice {
		t.Errorf("an observer without %s reads %q", api.ScopeLogs, got)
	}
	s.Get("/v1/agents/nobody/turns").Refused(fault.AgentNotFound, "nobody")
}

func TestABrowserAttachesWithItsTokenInASubprotocol(t *testing.T) {
	t.Parallel()
	s := newSteered(t)
	dial := func(token string) (*http.Response, error) {
		options := &websocket.DialOptions{Subprotocols: []string{"muster", "bearer." + token}}
		socket, reply, err := websocket.Dial(t.Context(), s.server.URL()+"/v1/agents/w1/attach", options)
		if err == nil {
			t.Cleanup(func() { socket.CloseNow() })
		}
		return reply, err
	}
	if reply, err := dial("rk_live_wrong"); err == nil || reply.StatusCode != http.StatusUnauthorized { //nolint:bodyclose // the library closes it
		t.Errorf("a wrong token gave %v", err)
	}
	attached := later(func() (*http.Response, error) { return dial(s.Token) }) //nolint:bodyclose // the library closes it
	s.node.Send(&wire.TerminalReply{CallID: s.asked(wire.OpAttach).CallID})
	reply, err := attached() //nolint:bodyclose // the library closes it
	must(t, err)
	if got := reply.Header.Get("Sec-WebSocket-Protocol"); got != "muster" {
		t.Errorf("the server chose the subprotocol %q", got)
	}
}
