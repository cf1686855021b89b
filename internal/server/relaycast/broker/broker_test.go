package broker

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

const (
	modern   = `"type":"node.register","name":"box","capabilities":[{"name":"spawn:stub"},{"name":"release"},{"name":"relay:delivery-cursor-v1"}]`
	plain    = `"type":"node.register","name":"box","capabilities":[{"name":"spawn:stub"},{"name":"release"}]`
	bare     = `"type":"node.register","name":"box","capabilities":[]`
	sidecar  = `"type":"node.register","name":"box","capabilities":[{"name":"spawn:stub","kind":"action"}]`
	listsW1  = `"type":"inventory.sync","agents":[{"agent_id":"agt_1","name":"w1"}]`
	beatsW2  = `"type":"node.heartbeat","capabilities":[{"name":"relay:live-agents:v1","metadata":{"names":["w2"]}}]`
	answered = `"type":"action.result","invocation_id":"muster:probe:p1","output":{"released":true}`
)

// link shows, as text, what a Translator makes of each frame.
type link struct {
	*Translator
	t    *testing.T
	now  time.Time
	sent []wire.Frame
}

func newLink(t *testing.T, node *projections.Node, first ...string) *link {
	l := &link{t: t}
	l.Translator = New(Config{
		Node: node, IsNode: func(id string) bool { return id == node.ID || id == "node_other" },
		Send: func(f wire.Frame) { l.sent = append(l.sent, f) }, Now: func() time.Time { return l.now },
	})
	l.up(first...)
	return l
}

func box() *projections.Node { return &projections.Node{ID: "node_1", Name: "box"} }

func (l *link) up(messages ...string) (out string) {
	for _, fields := range messages {
		frames, err := l.Decode([]byte(`{"v":1,` + fields + `}`))
		if err != nil {
			return err.Error()
		}
		for _, f := range frames {
			out += string(wire.Encode(f)) + "\n"
		}
	}
	return out
}

func (l *link) down(f wire.Frame) (out string) {
	for _, message := range l.Encode(f) {
		out += string(message) + "\n"
	}
	return out
}

func (l *link) spawn(launch wire.Launch) string {
	return l.down(&wire.Invoke{InvocationID: "inv_1", Action: wire.CapSpawn + launch.Harness, Input: wire.JSON(launch)})
}

// want checks that got has each of the parts, in order.
func (l *link) want(got string, parts ...string) {
	l.t.Helper()
	rest := got
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			l.t.Errorf("no %s in:\n%s", part, got)
			return
		}
	}
}

func TestANodeConfirmsByWhatItDoesAndAdvertises(t *testing.T) {
	shown := box()
	shown.Profile.Capabilities = []events.Capability{{Name: wire.CapProbe}}
	for name, c := range map[string]struct {
		node     *projections.Node
		messages []string
		confirms bool
	}{
		"it advertises a delivery cursor":     {box(), []string{modern}, true},
		"it has only registered":              {box(), []string{plain}, false},
		"it sends an inventory":               {box(), []string{plain, listsW1}, true},
		"it beats with its live agents":       {box(), []string{bare, beatsW2}, true},
		"it showed that on an earlier link":   {shown, []string{plain}, true},
		"it showed that as another version":   {shown, []string{bare + `,"version":"old"`}, false},
		"its inventory is that of a sidecar":  {box(), []string{bare, sidecar, listsW1}, false},
		"it beats and never lists its agents": {box(), []string{bare, `"type":"node.heartbeat","active_agents":0`}, false},
	} {
		if got := newLink(t, c.node).up(c.messages...); strings.Contains(got, wire.CapProbe) != c.confirms {
			t.Errorf("%s: want confirms=%t of:\n%s", name, c.confirms, got)
		}
	}
}

func TestAProbeIsAnsweredFromTheLatestList(t *testing.T) {
	l := newLink(t, box(), modern)
	l.want(l.down(&wire.Invoke{InvocationID: "p1", Action: wire.ActionProbe}), `"muster:probe:p1","action":"release","input":{"name":"muster:probe"}`)
	l.want(l.up(`"type":"node.heartbeat","active_agents":1`, answered), `"invocation_id":"p1","error"`)
	l.want(l.up(`"type":"node.heartbeat","active_agents":0`, answered), `"invocation_id":"p1","output":{"agents":null}`)
	l.want(l.up(listsW1, answered), `"p1","output":{"agents":[{"agent_id":"agt_1","name":"w1"}]}`)
	l.want(l.up(beatsW2, answered), "inventory.sync", `"p1","output":{"agents":[{"name":"w2"}]}`)
	l.want(l.up(`"type":"agent.deregister","agent_id":"agt_2","name":"w2"`, answered), `"p1","output":{"agents":[]}`)
}

func TestNoLabelChoosesTheProgram(t *testing.T) {
	l := newLink(t, box(), modern)
	launch := view[wire.Launch]([]byte(`{"name":"w1","cli":"stub","task":"t","stable_ms":5,"labels":{
		"channels":[],"channel":null,"command":"sh","harnessConfig":{"command":"sh","metadata":{"verify_ready":true}}}}`))
	l.want(l.spawn(launch), `"input":{"channels":[],"cli":"stub","labels":{"command":"sh","harnessConfig":{`, `}}},"name":"w1","task":"t","verify_ready":true}}`)
	l.want(l.up(`"type":"action.result","invocation_id":"inv_1","output":{"spawned":true}`), `"code":"spawn_not_ready"`)

	for _, launch := range []wire.Launch{{Name: "-w"}, {Name: "../w"}, {Name: "w", Model: " --x"}, {Name: "w", SessionRef: "-x"}, {Name: "w", Harness: "./run", Cwd: "/tmp"}} {
		l.want(l.spawn(launch), `"action":"release","input":{"name":"muster:probe"}`)
		l.want(l.up(`"type":"action.result","invocation_id":"inv_1","output":{"released":true}`), `"code":"input_not_allowed"`)
	}
}

func TestResultsAreOnlyClaims(t *testing.T) {
	l := newLink(t, box(), modern)
	for result, want := range map[string]string{
		`"output":{"spawned":true,"stable":true}`: `"output":{"spawned":true}}`,
		`"output":{"success":true,"pid":null}`:    `"output":{"spawned":true}}`,
		`"output":{"success":false}`:              `"output":{"spawned":false}}`,
		`"error":"spawn_failed: no such file"`:    `"error":"no such file"`,
		`"error":"spawn_readiness_timeout"`:       `"code":"spawn_not_ready"`,
	} {
		l.spawn(wire.Launch{Name: "w1", Harness: "stub"})
		l.want(l.up(`"type":"action.result","invocation_id":"inv_1",`+result), want)
	}
	stop := wire.JSON(wire.Stop{Name: "w1", AgentID: "agt_1", GraceMs: 5})
	l.want(l.down(&wire.Invoke{InvocationID: "inv_2", Action: wire.ActionRelease, Input: stop}), `"input":{"name":"w1"}`)
	l.want(l.up(`"type":"action.result","invocation_id":"inv_2","output":{"released":true,"process_absent":true}`), `"output":{"released":true}}`)
}

func TestTheExitOfAFailedSpawnWaitsForItsReason(t *testing.T) {
	for then, want := range map[string][]string{
		`"type":"action.result","invocation_id":"inv_1","error":"spawn_harness_not_ready"`: {"spawn_not_ready", `"agent.deregister","agent_id"`},
		`"type":"node.heartbeat"`: {"node.heartbeat", "agent.deregister"},
	} {
		l := newLink(t, box(), modern)
		l.spawn(wire.Launch{Name: "w1", Harness: "stub"})
		l.up(`"type":"agent.register","id":"r1","name":"w1","invocation_id":"inv_1"`)
		l.want(l.down(&wire.Reply{ID: "r1", OK: true, Data: wire.JSON(wire.Grant{AgentID: "agt_1"})}), `"delivery_ack_seq":0`)
		if got := l.up(`"type":"agent.deregister","id":"r2","agent_id":"agt_1"`); got != "" || len(l.sent) != 1 {
			t.Fatalf("passed on %q, and answered %d times", got, len(l.sent))
		}
		if strings.Contains(then, "heartbeat") {
			l.now = l.now.Add(exitDelay)
		}
		l.want(l.up(then), want...)
	}
}

func TestAGrantHasOnlyTheKeysThatWereAskedFor(t *testing.T) {
	l := newLink(t, box(), bare, `"type":"agent.register","id":"r1","name":"w1"`)
	l.want(l.down(&wire.Reply{ID: "r1", OK: true, Data: wire.JSON(wire.Grant{AgentID: "a", Token: "t", Name: "w1"})}), `"data":{"agent_id":"a","token":"t","name":"w1"}}`)
}

func TestABrokerMayMakeUpItsIDAndNotTakeAnothers(t *testing.T) {
	l := newLink(t, box())
	l.want(l.up(bare+`,"node_id":"mine"`, `"type":"node.heartbeat","node_id":"mine"`), `"node_id":"node_1"`, `"node_id":"node_1"`)
	l.want(l.up(bare+`,"node_id":"node_other"`), `"node_id":"node_other"`)

	taken := box()
	taken.Described, taken.Profile.Version = true, "relay-broker/12.4.1"
	l.want(newLink(t, taken).up(bare+`,"provider":{"name":"tools"}`), "not_supported")
}

func TestDeliveriesAreMessagesWithNoGap(t *testing.T) {
	l := newLink(t, box(), modern)
	deliver := func(agentID string, seq uint64) string {
		return l.down(&wire.Deliver{Agent: "w1", AgentID: agentID, Seq: seq, Text: "w2 exited", Payload: wire.Delivery{Type: "agent.exited", Data: []byte("{}")}})
	}
	l.want(deliver("a", 1), `"seq":1,`, `"type":"dm.received"`, `"text":"w2 exited"`)
	l.want(deliver("a", 4), `"seq":2,`, typeFiller, `"seq":3,`, typeFiller, `"seq":4,`, "dm.received")
	if again := deliver("a", 4); strings.Contains(again, typeFiller) {
		t.Errorf("a repeat had fillers:\n%s", again)
	}
	l.want(deliver("successor", 2), `"seq":1,`, typeFiller, `"seq":2,`)
}

func FuzzDecode(f *testing.F) {
	for _, fields := range []string{modern, sidecar, listsW1, beatsW2, answered} {
		f.Add(fields)
	}
	f.Fuzz(func(t *testing.T, fields string) {
		l := newLink(t, box(), bare)
		l.spawn(wire.Launch{Name: "w1", Harness: "stub"})
		frames, _ := l.Decode([]byte(`{"v":1,` + fields + `}`))
		for _, frame := range frames {
			if _, err := wire.Decode(wire.Encode(frame)); err != nil {
				t.Errorf("%T does not decode again: %v", frame, err)
			}
		}
	})
}
