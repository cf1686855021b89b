package server_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/servertest"
	"github.com/muster/muster/internal/wire"
)

func TestAWorkspaceAtItsConnectionLimitHoldsUpNoOther(t *testing.T) {
	const most = 3
	s := servertest.Start(t, func(cfg *server.Config) { cfg.WorkspaceConnections = most })
	greedy, other := s.Workspace("greedy"), s.Workspace("other")
	for _, name := range [most]string{"a", "b", "c"} {
		stream := greedy.With("Accept", "text/event-stream").Open(http.MethodGet, "/v1/events", "")
		defer stream.Body.Close()
		greedy.Node(name)
	}
	greedy.Get("/v1/events?wait=1").Refused(fault.WorkspaceBusy, "3 long polls")
	greedy.Enrol("d").Get(wire.Path).Refused(fault.WorkspaceBusy, "3 node links")
	for _, name := range []string{"w", "x", "y", "z"} { // its other requests get in, and give their places back
		greedy.Identity(name)
		servertest.Data[any](other.Get("/v1/events?wait=1"))
	}
	other.Node("a")
}

func TestAFrameThatIsNestedTooDeeplyIsRefused(t *testing.T) {
	n := servertest.Start(t).Workspace("a").Node("alpha")
	heartbeat := func(depth int) {
		frame := `{"v":1,"type":"node.heartbeat","id":"1","x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
		if err := n.Socket.Write(t.Context(), websocket.MessageText, []byte(frame)); err != nil {
			t.Fatal(err)
		}
	}
	heartbeat(wire.MaxFrameDepth + 1)
	if refusal := servertest.Next[*wire.Refusal](n); refusal.Code != fault.InvalidMessage || !strings.Contains(refusal.Message, "nested") {
		t.Errorf("got %+v", refusal)
	}
	heartbeat(wire.MaxFrameDepth)
	servertest.Next[*wire.Reply](n)
}
