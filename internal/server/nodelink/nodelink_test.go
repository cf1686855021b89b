package nodelink_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/nodelink"
	"github.com/muster/muster/internal/server/quota"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

func TestBadFramesAreRefusedAndAppendNothing(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	n := w.Node("alpha")
	before := w.Sequence()
	for _, c := range []struct {
		kind        websocket.MessageType
		message, id string
		code        fault.Code
	}{
		{websocket.MessageText, `{"v":1,`, "", fault.InvalidMessage},
		{websocket.MessageText, `{"v":2,"type":"node.heartbeat","id":"a"}`, "a", fault.InvalidMessage},
		{websocket.MessageText, `{"v":1,"type":"dance","id":"b"}`, "b", fault.InvalidMessage},
		{websocket.MessageText, `{"v":1,"type":"agent.register","id":"c","name":7}`, "c", fault.InvalidMessage},
		{websocket.MessageText, "{\"v\":1,\"type\":\"agent.register\",\"id\":\"d\",\"name\":\"\xff\"}", "d", fault.InvalidMessage},
		{websocket.MessageBinary, `{"v":1,"type":"node.deregister","id":"e"}`, "e", fault.InvalidMessage},
		{websocket.MessageText, strings.Repeat(" ", wire.MaxFrameBytes+1), "", fault.TooLarge},
	} {
		if err := n.Socket.Write(t.Context(), c.kind, []byte(c.message)); err != nil {
			t.Fatal(err)
		}
		if got := servertest.Next[*wire.Refusal](n); got.Code != c.code || got.ID != c.id {
			t.Errorf("%.60q was answered %+v", c.message, got)
		}
	}
	if _, err := n.Read(); websocket.CloseStatus(err) != websocket.StatusMessageTooBig {
		t.Errorf("after an oversized frame: %v", err)
	}
	if after := w.Sequence(); after != before {
		t.Errorf("the log grew from %d to %d", before, after)
	}
}

func TestAReplacedLinkIsToldWhy(t *testing.T) {
	n := servertest.Start(t).Workspace("a").Node("alpha")
	old := *n
	n.Link()
	if _, err := old.Read(); err == nil || !strings.Contains(err.Error(), "a newer link") {
		t.Errorf("the old link ended with %v", err)
	}
}

func TestANodeThatDoesNotReadIsDropped(t *testing.T) {
	s := servertest.Start(t, func(c *server.Config) { c.WriteTimeout = 2 * time.Second })
	w := s.Workspace("a")
	deaf, other := w.Node("deaf"), w.Node("other")
	// Each refusal repeats its frame's id. Together they are more than the sockets' buffers hold.
	message := []byte(`{"id":"` + strings.Repeat("x", 1<<20) + `"}`)
	for range 16 {
		if deaf.Socket.Write(t.Context(), websocket.MessageText, message) != nil {
			break
		}
	}
	w.Spawn(other, "unaffected")
	s.AwaitLog("dropping a node that does not read")
}

// shouting is a dialect in which a node registers by saying HELLO, and hears capitals.
type shouting struct{}

func (shouting) Decode([]byte) ([]wire.Frame, *fault.Error) {
	return []wire.Frame{&wire.Register{}, &wire.Heartbeat{Request: wire.Request{ID: "beat"}}}, nil
}

func (shouting) Encode(f wire.Frame) [][]byte { return [][]byte{bytes.ToUpper(wire.Encode(f))} }

func TestTheFirstMessageChoosesATranslator(t *testing.T) {
	s := servertest.Start(t)
	node, err := s.Tenants().Authenticate(t.Context(), s.Workspace("a").Enrol("alpha").Token)
	if err != nil {
		t.Fatal(err)
	}
	hub := nodelink.NewHub(nodelink.Config{Connections: &quota.Connections{OfAKind: 10, InAll: 10}, WriteTimeout: servertest.Patience, Translate: func(_ *nodelink.Link, first []byte) nodelink.Translator {
		if string(first) == "HELLO" {
			return shouting{}
		}
		return nil
	}})
	defer hub.Close()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := hub.Accept(w, r, node); err != nil {
			t.Error(err)
		}
	}))
	defer front.Close()
	for first, want := range map[string]string{"HELLO": `"TYPE":"REPLY","ID":"BEAT"`, "hello": `"type":"error"`} {
		socket, _, err := websocket.Dial(t.Context(), front.URL, nil) //nolint:bodyclose // The library owns the body.
		if err == nil {
			err = socket.Write(t.Context(), websocket.MessageText, []byte(first))
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, got, err := socket.Read(t.Context()); !strings.Contains(string(got), want) {
			t.Errorf("%s was answered %s, %v", first, got, err)
		}
		socket.CloseNow()
	}
}
