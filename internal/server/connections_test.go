package server_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/testing/servertest"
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

func TestAWorkspaceOverItsRateCanStillReleaseAndLink(t *testing.T) {
	s := servertest.Start(t, func(cfg *server.Config) { cfg.WorkspaceRate = 1 })
	greedy, other := s.Workspace("greedy"), s.Workspace("other")
	node := greedy.Enrol("alpha")
	refusals := make(chan servertest.Reply, 1)
	var flood sync.WaitGroup
	for range 4 { // two can be waiting their turns
		flood.Go(func() {
			for len(refusals) == 0 {
				if reply := greedy.Get("/v1/nodes"); !reply.OK {
					select {
					case refusals <- reply:
					default:
					}
				}
			}
		})
	}
	flood.Wait()
	(<-refusals).Refused(fault.WorkspaceBusy, "--workspace-rate")
	greedy.Post("/v1/actions/release/invoke", `{"name":"nobody"}`).Refused(fault.AgentNotFound)
	node.Link()
	other.Identity("unaffected")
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
