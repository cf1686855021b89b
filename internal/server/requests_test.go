package server_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

const spawnPath = "/v1/agents/spawn"

func spawnOf(name string) api.SpawnInput {
	return api.SpawnInput{Name: name, Harness: servertest.Harness}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// appendsNothing fails the test if the workspace's log grows before the returned function is called.
func appendsNothing(t *testing.T, w *servertest.Workspace) func() {
	before := w.Sequence()
	return func() {
		t.Helper()
		if grown := w.Events(client.EventQuery{After: events.Cursor{Sequence: before}}); len(grown) > 0 {
			t.Errorf("the log grew by %s", wire.JSON(grown))
		}
	}
}

func TestBadRequestsAreTypedAndAppendNothing(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	w.Node("alpha")
	defer appendsNothing(t, w)()
	for _, c := range []struct {
		request, body string
		code          fault.Code
		mentions      string
	}{
		{"GET /v1/nothing", "", fault.NotFound, "/v1/nothing"},
		{"PUT /v1/nodes", "", fault.MethodNotAllowed, "GET, POST"},
		{"POST " + spawnPath, "", fault.InvalidRequest, "name is required"},
		{"POST " + spawnPath, "{\n\"name\": w}", fault.InvalidJSON, "line 2"},
		{"POST " + spawnPath, `{} {}`, fault.InvalidJSON, "after top-level value"},
		{"POST " + spawnPath, `[]`, fault.InvalidRequest, "object"},
		{"POST " + spawnPath, "{\"name\":\"caf\xe9\"}", fault.InvalidJSON, "UTF-8"},
		{"POST " + spawnPath, `{"name":"w","cli":"stub","stable_ms":"2s"}`, fault.InvalidRequest, "stable_ms"},
		{"POST " + spawnPath, `{"name":"w","cli":"stub","x":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + "}", fault.InvalidRequest, "nested"},
		{"POST " + spawnPath, strings.Repeat(" ", api.MaxBodyBytes+1), fault.TooLarge, "limit"},
		{"POST " + spawnPath + "?wait=5s", `{"name":"w","cli":"stub"}`, fault.InvalidRequest, "wait"},
		{"POST /v1/actions/spawn/invoke", `{"input":"w"}`, fault.InvalidRequest, "input"},
		{"POST /v1/actions/dance/invoke", `{}`, fault.ActionNotFound, "dance"},
		{"POST /v1/nodes/%20/actions/spawn/invoke", `{"name":"w","cli":"stub"}`, fault.NodeNotFound, ""},
		{"POST /v1/nodes", `{"name":"n","max_agents":1.5}`, fault.InvalidRequest, "max_agents: expected a whole number"},
		{"POST /v1/nodes", `{"name":"n","maxAgents":1}`, fault.InvalidRequest, `did you mean "max_agents"`},
		{"POST /v1/observer-tokens", `{"name":"o","scopes":["nodes:read"],"filters":{"agent_id":["x"]}}`, fault.InvalidRequest, `"agent_ids"`},
		{"POST /v1/observer-tokens", `{"name":"o","scopes":["nodes:read"],"expires_at":"Friday"}`, fault.InvalidRequest, "expires_at: expected a time"},
		{"GET /v1/nodes?status=onlin", "", fault.InvalidRequest, "online"},
		{"GET /v1/nodes?name=a&name=b", "", fault.InvalidRequest, "twice"},
		{"GET /v1/nodes/beta", "", fault.NodeNotFound, "beta"},
		{"DELETE /v1/nodes/alpha", "", fault.NodeOnline, ""},
		{"DELETE /v1/agents/nobody", "", fault.AgentNotFound, "nobody"},
		{"GET /v1/invocations/inv_0", "", fault.InvocationNotFound, "inv_0"},
		{"GET /v1/events?type=agent.exit", "", fault.InvalidRequest, "agent.exit"},
	} {
		t.Run(c.request, func(t *testing.T) {
			method, path, _ := strings.Cut(c.request, " ")
			w.In(t).Do(method, path, c.body).Refused(c.code, c.mentions)
		})
	}
	w.With("Idempotency-Key", "a").With("X-Idempotency-Key", "b").Post(spawnPath, spawnOf("w")).Refused(fault.InvalidIdempotencyKey)
}

func TestBodiesAsTheyAreReallySent(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	n := w.Node("alpha")
	inUTF16 := func(text string) string {
		encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		return encoded
	}
	for i, c := range []struct {
		path string
		body func(string) string
	}{
		{spawnPath, func(input string) string { return "\ufeff" + input + "\r\n" }},
		{"/" + spawnPath + "/", inUTF16},
		{"/v1/actions/spawn/invoke", func(input string) string { return `{"invocationId":"x","input":` + input + "}" }},
		{"/v1/nodes/alpha/actions/spawn%3Astub/invoke", func(input string) string { return input }},
	} {
		body := c.body(fmt.Sprintf(`{"name":"w%d","cli":"stub","task":"é <🙂>","team":"red"}`, i))
		if reply := w.With("Content-Type", "text/plain").Post(c.path, body); reply.Status != http.StatusCreated {
			t.Fatalf("%s: %s", c.path, reply.Body)
		}
		if launch, _ := n.Start(); launch.Task != "é <🙂>" || string(launch.Labels["team"]) != `"red"` {
			t.Errorf("%s: the node was asked for %+v", c.path, launch)
		}
	}
	w.Identity("caf\u00e9/1")
	servertest.Data[api.Agent](w.Get("/v1/agents/" + url.PathEscape(" cafe\u0301/1")))
}

func TestEveryRouteRefusesTokensThatItDoesNotDeclare(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	callers := map[events.TokenKind]servertest.Caller{
		events.TokenAgent:     w.Identity("boss"),
		events.TokenNode:      w.Enrol("alpha").Caller,
		events.TokenEnrolment: s.As(servertest.Data[api.Enrolment](w.Post("/v1/enrolments", api.NewEnrolment{Name: "beta"})).Token),
	}
	unscoped := w.Observer("o", "other:read")
	defer appendsNothing(t, w)()
	for _, route := range httpapi.Routes() {
		if route.Access.Public {
			continue
		}
		method, path, _ := strings.Cut(regexp.MustCompile(`\{.*?\}`).ReplaceAllString(route.Pattern, "x"), " ")
		s.As("").Do(method, path, "").Refused(fault.Unauthorized)
		s.As(w.Token[:len(w.Token)-8]+"00000000").Do(method, path, "").Refused(fault.Unauthorized)
		for kind, caller := range callers {
			ownLink := kind == events.TokenAgent && path == wire.Path // Relaycast's SDK opens one for its agent
			if !slices.Contains(route.Access.Kinds, kind) && !ownLink {
				caller.Do(method, path, "").Refused(fault.Unauthorized, string(kind))
			}
		}
		if !slices.Contains(route.Access.Kinds, events.TokenObserver) {
			unscoped.Do(method, path, "").Refused(fault.InsufficientScope)
		}
		if method != http.MethodGet && (route.Access.Scope != "" || slices.Contains(route.Access.Kinds, events.TokenObserver)) {
			t.Errorf("%s lets an observer write", route.Pattern)
		}
	}
	s.As("at_live_" + strings.Repeat("0", 32)).Get("/v1/agent").Refused(fault.AgentTokenInvalid)
	s.As("nt_live_0").Get(wire.Path).Refused(fault.NodeTokenInvalid, "length")
	callers[events.TokenNode].Get(wire.Path).Refused(fault.InvalidRequest, "Upgrade")
}

func TestNoTokenReachesAnotherWorkspaceOrNode(t *testing.T) {
	s := servertest.Start(t)
	a, b := s.Workspace("a"), s.Workspace("b")
	alpha, beta := a.Node("alpha"), a.Node("beta")
	agent := a.Spawn(alpha, "w")
	spawn := "/v1/invocations/" + servertest.Data[api.Agent](a.Get("/v1/agents/w")).InvocationID
	defer appendsNothing(t, a)()

	b.Get("/v1/agents/" + agent.AgentID).Refused(fault.AgentNotFound)
	b.Delete("/v1/agents/" + agent.AgentID).Refused(fault.AgentNotFound)
	b.Delete("/v1/nodes/" + alpha.ID + "?force").Refused(fault.NodeNotFound)
	b.Get(spawn).Refused(fault.InvocationNotFound)
	const routed = len("rk_live_") + 8
	s.As(a.Token[:routed] + b.Token[routed:]).Get("/v1/agents").Refused(fault.Unauthorized)

	servertest.Data[api.Invocation](alpha.Get(spawn))
	beta.Get(spawn).Refused(fault.InvocationNotFound)
	if seen := servertest.Data[[]api.Invocation](beta.Get("/v1/invocations?node=alpha")); len(seen) > 0 {
		t.Errorf("beta lists alpha's invocations: %v", seen)
	}
	if _, refusal := beta.Ask(&wire.AgentDeregister{Request: servertest.Request(), AgentID: agent.AgentID}); refusal == nil || refusal.Code != fault.NodeIDMismatch {
		t.Errorf("beta spoke for alpha's agent: %v", refusal)
	}
}

func TestMakingAWorkspace(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	s.As("").Post("/v1/workspaces", `{"name":"b"}`).Refused(fault.Unauthorized, "admin token")
	w.Post("/v1/workspaces", `{"name":"b"}`).Refused(fault.Unauthorized, "admin token")
	s.Config.OpenSignup = true
	s.Restart()
	servertest.Data[api.CreatedWorkspace](s.As("").Post("/v1/workspaces", `{"name":"b"}`))
	s.As("").Post("/v1/workspaces", `{"name":" a"}`).Refused(fault.WorkspaceExists)
	if found := servertest.Data[api.Workspace](s.As("").Get("/v1/workspaces/by-name/a")); found.ID != w.ID {
		t.Errorf("found %+v", found)
	}
}

func TestARepeatIsReplayedAndEventsNameTheRequest(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	w := servertest.Start(t).Workspace("a")
	w.Node("alpha").Obey()
	first := w.With("Idempotency-Key", "k").With("X-Request-Id", "r-1").With("traceparent", trace).Post(spawnPath+"?wait=60000", spawnOf("w"))
	again := w.With("X-Idempotency-Key", "k").Post(spawnPath, spawnOf("w"))
	v := servertest.Data[api.Invocation](first)
	if v.Status != api.Completed || !bytes.Equal(first.Data, again.Data) || first.Header.Get("Idempotency-Replayed") != "" || again.Header.Get("Idempotency-Replayed") != "true" {
		t.Errorf("first %v %s\nagain %v %s", first.Header, first.Body, again.Header, again.Body)
	}
	w.With("Idempotency-Key", "k").Post(spawnPath, spawnOf("other")).Refused(fault.IdempotencyKeyReused)
	w.Get("/v1/actions/release/invocations/" + v.ID).Refused(fault.InvocationNotFound)
	if cause := w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeInvocationCompleted}}).Cause; cause.RequestID != "r-1" || cause.TraceParent != trace {
		t.Errorf("the spawn's last event has the cause %+v", cause)
	}
}

func TestDeletingAnAgentSucceedsOnlyWithProof(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	agent := w.Spawn(n, "w")
	w.Delete("/v1/agents/w?wait=1").Refused(fault.OutcomeUnknown, "prove")
	servertest.Data[api.Invocation](w.Post("/v1/agents/release", api.ReleaseInput{Name: "w", Force: true}))
	w.Delete("/v1/agents/w?wait=1").Refused(fault.OutcomeUnknown)
	n.Obey()
	if reply := w.Delete("/v1/agents/w"); reply.Status != http.StatusNoContent {
		t.Fatal(reply.Body)
	}
	w.Get("/v1/agents/w").Refused(fault.AgentNotFound, agent.AgentID)
	s.As(agent.Token).Get("/v1/agent").Refused(fault.AgentTokenInvalid)
	for _, path := range []string{"w?include_exited", agent.AgentID + "?wait=60000"} {
		if got := servertest.Data[api.Agent](w.Get("/v1/agents/" + path)); got.Exit == nil {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

// blockage is a command that holds up a workspace's writer.
type blockage struct{ entered, release chan struct{} }

func (b blockage) Decide(*decide.Tx) (decide.Outcome, *fault.Error) {
	close(b.entered)
	<-b.release
	return decide.Outcome{}, nil
}

func TestABusyWorkspaceRefusesSpawnsAndSlowsNoOther(t *testing.T) {
	const queue, spawns = 2, 8
	s := servertest.Start(t, func(c *server.Config) { c.QueueSize = queue })
	w, other := s.Workspace("a"), s.Workspace("b")
	w.Node("alpha")
	block, writer := blockage{make(chan struct{}), make(chan struct{})}, w.Writer()
	unblock := sync.OnceFunc(func() { close(block.release) })
	defer unblock()
	go func() { _, _ = writer.Do(t.Context(), block, events.Cause{}) }()
	<-block.entered

	replies := make(chan servertest.Reply, spawns)
	for i := range spawns {
		go func() { replies <- w.Post(spawnPath, spawnOf(fmt.Sprint("w", i))) }()
	}
	for range spawns - queue {
		reply := <-replies
		if reply.Refused(fault.WorkspaceBusy); reply.Header.Get("Retry-After") != "1" || !reply.Error.Retryable {
			t.Errorf("no advice to retry: %v %s", reply.Header, reply.Body)
		}
	}
	other.Identity("unaffected")
	servertest.Data[[]api.Node](w.Get("/v1/nodes"))
	unblock()
	for range queue {
		servertest.Data[api.Invocation](<-replies)
	}
	if stored := servertest.Data[[]api.Invocation](w.Get("/v1/invocations")); len(stored) != queue {
		t.Errorf("%d spawns were stored", len(stored))
	}
}

func TestMaxAgentsHoldsUnderConcurrentSpawns(t *testing.T) {
	w := servertest.Start(t).Workspace("a")
	for _, name := range []string{"alpha", "beta"} {
		n := w.Enrol(name)
		n.Profile.MaxAgents = 3
		n.Link()
		n.Obey()
	}
	var spawns sync.WaitGroup
	for i := range 40 {
		spawns.Go(func() {
			if reply := w.Post(spawnPath+"?wait=60000", spawnOf(fmt.Sprint("w", i))); !reply.OK {
				reply.Refused(fault.HandlerUnavailable)
			}
		})
	}
	spawns.Wait()
	for _, name := range []string{"alpha", "beta"} {
		if agents := servertest.Data[[]api.NodeAgent](w.Get("/v1/nodes/" + name + "/agents")); len(agents) != 3 {
			t.Errorf("%s has %d agents", name, len(agents))
		}
	}
}

func TestALargeFleetIsListedWholeWhileHeartbeatsArrive(t *testing.T) {
	const fleet, online, lists = 412, 12, 100
	w := servertest.Start(t).Workspace("a")
	nodes := make([]*servertest.Node, fleet)
	var enrolling sync.WaitGroup
	for i := range nodes {
		enrolling.Go(func() { nodes[i] = w.Enrol(fmt.Sprintf("n%03d", i)) })
	}
	enrolling.Wait()
	for _, n := range nodes[:online] {
		n.Link()
	}
	type row struct {
		ID              string
		Live            bool
		LastHeartbeatAt *events.Time `json:"last_heartbeat_at"`
	}
	for range lists {
		for _, n := range nodes[:online] {
			n.Send(&wire.Heartbeat{})
		}
		if !slices.EqualFunc(servertest.Data[[]row](w.Get("/v1/nodes")), nodes, func(got row, n *servertest.Node) bool {
			linked := n.Socket != nil
			return got.ID == n.ID && got.Live == linked && (got.LastHeartbeatAt != nil) == linked
		}) {
			t.Fatal("a list is incomplete, out of order or wrong")
		}
	}
	for query, want := range map[string]int{"status=offline": fleet - online, "capability=spawn:stub": online, "name=n007": 1, "name=none": 0} {
		if got := servertest.Data[[]row](w.Get("/v1/nodes?" + query)); len(got) != want || got == nil {
			t.Errorf("?%s lists %d nodes", query, len(got))
		}
	}
}

func TestRepliesFitTheOpenAPIDocumentAndHoldNoSecret(t *testing.T) {
	const password = "correct-horse-battery"
	s := servertest.Start(t)
	w := s.Workspace("a")
	n, boss, observer := w.Node("alpha"), w.Identity("boss"), w.Observer("o", api.ScopeNodes)
	w.Enrol("never-linked")
	in := spawnOf("w")
	in.Env = map[string]string{"PASSWORD": password}
	shown := boss.Post(spawnPath, in).Body
	launch, grant := n.Start()
	if launch.Env["PASSWORD"] != password {
		t.Errorf("the node was given %v", launch.Env)
	}
	w.Post(spawnPath, spawnOf("open"))

	served := w.Open(http.MethodGet, "/openapi.json", "")
	defer served.Body.Close()
	document, err := jsonschema.UnmarshalJSON(served.Body)
	must(t, err)
	compiler := jsonschema.NewCompiler()
	must(t, compiler.AddResource("urn:openapi", document))
	for _, path := range []string{"/v1/workspace", "/v1/nodes", "/v1/agents", "/v1/invocations", "/v1/observer-tokens", "/v1/events", "/readyz"} {
		schema, err := compiler.Compile("urn:openapi#/paths/" + strings.ReplaceAll(path, "/", "~1") + "/get/responses/200/content/application~1json/schema")
		must(t, err)
		body := w.Get(path).Body
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(body))
		must(t, err)
		must(t, schema.Validate(value))
		shown += body
	}
	for i, secret := range []string{password, w.Token, n.Token, boss.Token, observer.Token, grant.Token, s.AdminToken()} {
		if strings.Contains(shown+s.Log(), secret) {
			t.Errorf("secret %d is in a reply, an event or the server's log", i)
		}
	}
}
