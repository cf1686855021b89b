package relaycast_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/servertest"
)

func mustBeConfirmed(t *testing.T, v api.Invocation) {
	t.Helper()
	if v.Status != api.Completed || !strings.Contains(string(v.Output), `"confirmed":true`) {
		t.Fatalf("%s of %s is %s: %s %v", v.Action, v.AgentName, v.Status, v.Output, v.Failure)
	}
}

// These are the calls of `agent-relay fleet` 11.8.2, as read from its source.
func TestTheCallsOfTheNewerCommandLine(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	startBroker(t, w)

	// fleet spawn
	plain := w.Post("/v1/agents/spawn", `{"name":"w1","cli":"claude","task":"work","channel":null,"persona":null,"model":null,"metadata":{}}`)

	// fleet spawn --node
	throwaway := s.As(servertest.Data[api.Agent](w.Post("/v1/agents", `{"name":"fleet-spawn-1","type":"agent"}`)).Token)
	if n := servertest.Data[api.Node](w.Get("/v1/nodes/box")); !n.Live || !n.HandlersLive || n.Capabilities[0].Name != "spawn:claude" {
		t.Fatalf("it would pass over %+v", n)
	}
	mustBeConfirmed(t, outcome(throwaway, throwaway.Post("/v1/actions/spawn/invoke", `{"input":{"name":"w2","task":"work","channels":["general"],
		"worker_cwd":"/tmp","objective":"work","capability":"spawn:claude","cli":"claude","node":"box","target_node":"box","ttl_override_ms":3600000}}`)))
	if v := servertest.Data[api.Invocation](w.Post("/v1/agents/release", `{"name":"fleet-spawn-1","reason":"done","delete_agent":true}`)); v.Status != api.Completed {
		t.Errorf("the throwaway's release is %s", v.Status)
	}
	mustBeConfirmed(t, outcome(w.Caller, plain))

	// fleet release
	for _, name := range []string{"w1", "w2"} {
		mustBeConfirmed(t, outcome(w.Caller, w.Post("/v1/agents/release", `{"name":"`+name+`","reason":"done","delete_agent":false}`)))
	}
	if roster := servertest.Data[[]api.Agent](w.Get("/v1/agents")); len(roster) != 0 {
		t.Errorf("the roster still has %v", roster)
	}
}

func TestABrokersWordIsChecked(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	startBroker(t, w)
	if v := outcome(w.Caller, w.Post("/v1/agents/spawn", `{"name":"stillborn","cli":"claude","stable_ms":0}`)); v.Failure == nil || v.Failure.Code != fault.SpawnFailed {
		t.Errorf("the spawn of a dead child: %+v", v)
	}
	mustBeConfirmed(t, outcome(w.Caller, w.Post("/v1/agents/spawn", `{"name":"stubborn","cli":"claude","stable_ms":0}`)))
	if v := outcome(w.Caller, w.Post("/v1/agents/release", `{"name":"stubborn"}`)); v.Failure == nil || v.Failure.Code != fault.ReleaseIncomplete {
		t.Errorf("the release of a survivor: %+v", v)
	}
}

func TestALateReportLeavesASuccessorAlone(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	startBroker(t, w)
	mustBeConfirmed(t, outcome(w.Caller, w.Post("/v1/agents/spawn", `{"name":"w1","cli":"claude","stable_ms":0}`)))
	for _, report := range []servertest.Reply{
		asBroker(w.Caller).Post("/v1/agents/release", `{"name":"w1"}`),
		asBroker(w.Caller).Post("/v1/agents/release", `{"name":"never-was"}`),
		w.Post("/v1/agents/release", `{"name":"w1","delete_agent":true,"expected_token_hash":"00"}`),
	} {
		if v := servertest.Data[api.Invocation](report); v.Status != api.Completed {
			t.Errorf("the report's answer is %s", v.Status)
		}
	}
	servertest.Data[api.Agent](w.Do(http.MethodPatch, "/v1/agents/w1", `{"status":"offline"}`))

	// This takes a probe of its own, so any that the reports caused has been answered.
	mustBeConfirmed(t, outcome(w.Caller, w.Post("/v1/agents/spawn", `{"name":"w2","cli":"claude","stable_ms":0}`)))
	if stops := w.Events(client.EventQuery{Types: []events.Type{events.TypeAgentStopRequested, events.TypeAgentExited}}); len(stops) != 0 {
		t.Errorf("the reports led to %s", stops[0].Type())
	}
}

func TestABrokerCannotRegisterAnAgentOverHTTP(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	boss, b := w.Identity("boss"), asBroker(w.Caller)
	b.Post("/v1/agents", `{"name":"abandoned","type":"agent","metadata":{"cli":"claude"}}`).Refused(fault.AgentExists)
	b.Post("/v1/agents/boss/rotate-token", `{}`).Refused(fault.Forbidden)
	servertest.Data[api.Agent](boss.Get("/v1/agent"))

	own := servertest.Data[api.Agent](b.Post("/v1/agents", `{"name":"box","type":"human"}`))
	b.Post("/v1/agents/box/takeover", `{"expected_agent_id":"another"}`).Refused(fault.AgentExists, own.ID)
	if taken := servertest.Data[api.Agent](b.Post("/v1/agents/box/takeover", `{"expected_agent_id":"`+own.ID+`"}`)); taken.Token == "" || taken.Token == own.Token {
		t.Errorf("the takeover gave the token %q", taken.Token)
	}
}

func TestChannelsHaveMembersAndNoMessages(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	a, b := w.Identity("a"), w.Identity("b")
	a.Post("/v1/channels", `{"name":"general"}`)
	b.Post("/v1/channels/general/join", "")
	w.Identity("c").Post("/v1/channels/general/join", "")
	b.Post("/v1/channels/general/leave", "")
	w.Delete("/v1/agents/c")
	if members := servertest.Data[[]api.Member](b.Get("/v1/channels/general/members")); len(members) != 1 || members[0].AgentName != "a" {
		t.Errorf("members %v", members)
	}
	for _, path := range []string{"/v1/channels/general/messages", "/v1/messages/1/reactions", "/v1/dm/group", "/v1/files/upload", "/v1/agents/a/events"} {
		a.Post(path, "{}").Refused(fault.NotSupported)
	}
	asBroker(a).Post("/v1/channels/general/mute", "").Refused(fault.NotFound)
}

func TestPresenceIsNoEvent(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	boss := w.Identity("boss")
	before := w.Sequence()
	for _, step := range [][2]string{{"heartbeat", "online"}, {"disconnect", "offline"}} {
		boss.Post("/v1/agents/"+step[0], "{}")
		if body := w.Get("/v1/agents/presence").Body; !strings.Contains(body, `"agent_name":"boss","status":"`+step[1]) {
			t.Errorf("after %s: %s", step[0], body)
		}
	}
	if w.Sequence() != before {
		t.Error("presence wrote to the log")
	}
	if listed := servertest.Data[[]api.Agent](w.Get("/v1/agents?status=online")); len(listed) != 1 {
		t.Errorf("?status=online lists %v", listed)
	}
}
