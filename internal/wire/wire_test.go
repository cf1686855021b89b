package wire

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/fault"
)

func TestEachFrameDecodesToItsOwnType(t *testing.T) {
	for name, newFrame := range frames {
		want := newFrame()
		if got, err := Decode(Encode(want)); err != nil || want.frameType() != name || reflect.TypeOf(got) != reflect.TypeOf(want) {
			t.Errorf("%s: %T came back as %T, %v", name, want, got, err)
		}
	}
}

func TestEncode(t *testing.T) {
	for want, f := range map[string]Frame{
		`{"v":1,"type":"node.heartbeat"}`:                                                  &Heartbeat{},
		`{"v":1,"type":"node.heartbeat","id":"7"}`:                                         &Heartbeat{Request: Request{ID: "7"}},
		`{"v":1,"type":"error","id":"7","ok":false,"code":"forbidden","message":"é <no>"}`: Refuse("7", fault.New(fault.Forbidden, "é <no>")),
	} {
		if got := Encode(f); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDecodeIgnoresUnknownFields(t *testing.T) {
	got, err := Decode([]byte(`{"v":1,"type":"agent.deregister","id":"7","agent_id":"agt_1","later":[1],"exit":{"exit_code":0,"later":1}}`))
	want := &AgentDeregister{Request: Request{ID: "7"}, AgentID: "agt_1", Exit: &Exit{Code: new(0)}}
	if err != nil || !reflect.DeepEqual(got, want) || RequestID(got) != "7" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABadFrameKeepsItsIDForTheRefusal(t *testing.T) {
	for _, c := range []struct{ frame, id, mention string }{
		{`{"v":2,"type":"node.heartbeat","id":"7"}`, "7", "v=2"},
		{`{"v":"1","type":"node.heartbeat","id":"7"}`, "7", "not a frame"},
		{`{"v":1,"type":"node.later","id":"7"}`, "7", "node.later"},
		{`{"v":1,"type":"inventory.sync","id":"7","agents":3}`, "7", "agents"},
		{`{"v":1,"type":`, "", "not a frame"},
		{`null`, "", "v=0"},
	} {
		f, err := Decode([]byte(c.frame))
		if err == nil || err.Code != fault.InvalidMessage || !strings.Contains(err.Message, c.mention) || RequestID(f) != c.id {
			t.Errorf("%s: id %q, %v; want id %q and %q", c.frame, RequestID(f), err, c.id, c.mention)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for name, newFrame := range frames {
		f.Add(Encode(newFrame()))
		f.Add(fmt.Appendf(nil, `{"v":1,"type":%q,"id":"7","agents":[{"name":"a"}],"output":{"n":1e400},"exit":{"exit_code":1},"failure":{}}`, name))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		frame, err := Decode(input)
		if _, unknown := frame.(*Unknown); unknown != (err != nil) {
			t.Fatalf("a %T came with the error %v", frame, err)
		}
		if err != nil {
			if err.Code != fault.InvalidMessage {
				t.Errorf("code = %s", err.Code)
			}
			return
		}
		once := Encode(frame)
		if again, err := Decode(once); err != nil || !bytes.Equal(Encode(again), once) {
			t.Errorf("%s came back as %s, %v", once, Encode(again), err)
		}
	})
}
