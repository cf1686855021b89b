package server_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

// outputPlaces are where talk has agents say something.
var outputPlaces = []string{
	"turn", "turndetail", "failedturn", "question", "option", "tail", "result", "detail",
	"notready", "screen", "jobresult", "jobtail", "jobdetail",
}

// newTalkers returns a workspace whose one node can steer agents, and give them the results of jobs.
func newTalkers(t *testing.T) *steered {
	s := &steered{t: t, server: servertest.Start(t)}
	s.Workspace = s.server.Workspace("w")
	s.node = s.Enrol("n1")
	s.node.Profile.Capabilities = append(s.node.Profile.Capabilities, events.Capability{Name: wire.CapSteer}, events.Capability{Name: wire.CapResults})
	s.node.Link()
	return s
}

// talk has agents, each spawned with env, say something in each of outputPlaces. It returns the ids and names of all that it made.
func (s *steered) talk(env map[string]string, say func(place string, agent wire.Grant) string) (ids []string) {
	spawn := func(name string) api.SpawnInput {
		return api.SpawnInput{Name: name, Harness: servertest.Harness, Env: env}
	}
	post := func(path string, body any) string {
		ids = append(ids, servertest.Data[api.Invocation](s.Post(path, body)).ID)
		return ids[len(ids)-1]
	}
	start := func() wire.Launch {
		launch, grant := s.node.Start()
		s.agent, ids = grant, append(ids, grant.AgentID)
		return launch
	}
	exit := func(code int, e wire.Exit) {
		e.Code, e.Stable = &code, true
		s.node.Granted(&wire.AgentDeregister{Request: servertest.Request(), AgentID: s.agent.AgentID, Exit: &e})
	}
	prompt := func(turn events.Turn) {
		id := post("/v1/agents/talker/prompt", api.PromptInput{Text: "Go on"})
		servertest.Next[*wire.Invoke](s.node)
		s.observe(wire.Observation{State: events.ActivityIdle, PromptID: id, Turn: &turn})
	}

	post(spawnPath, spawn("talker"))
	start()
	s.observe(wire.Observation{State: events.ActivityIdle})
	prompt(events.Turn{Outcome: events.TurnFailed, Detail: say("failedturn", s.agent)})
	prompt(events.Turn{Outcome: events.TurnCompleted, Result: say("turn", s.agent), Detail: say("turndetail", s.agent)})
	s.observe(wire.Observation{State: events.ActivityBlocked, Dialog: &wire.Dialog{
		Number: 1, Kind: events.KindQuestion, Text: say("question", s.agent), Options: []string{say("option", s.agent)},
	}})

	post(spawnPath, spawn("crasher"))
	start()
	exit(1, wire.Exit{LogTail: say("tail", s.agent), Result: say("result", s.agent), Detail: say("detail", s.agent)})

	servertest.Data[api.Workflow](s.Post("/v1/workflows", api.WorkflowInput{Key: "flow", Jobs: []api.JobInput{
		{Key: "first", Until: events.UntilExit, Spawn: spawn("")},
		{Key: "second", Until: events.UntilExit, Needs: []string{"first"}, Spawn: api.SpawnInput{Harness: servertest.Harness, Env: env, Task: "Check {{jobs.first.result}}"}},
	}}))
	start()
	exit(0, wire.Exit{Result: say("jobresult", s.agent)})
	if launch := start(); !strings.Contains(launch.Task, "jobresult") {
		s.t.Errorf("the second job's task is %q", launch.Task)
	}
	exit(1, wire.Exit{LogTail: say("jobtail", s.agent), Detail: say("jobdetail", s.agent)})
	flow := servertest.Data[api.Workflow](s.Get("/v1/workflows/flow?wait=60000"))
	for _, j := range flow.Jobs {
		ids = append(ids, j.ID, j.Attempts[0].InvocationID)
	}

	id := post(spawnPath, spawn("unready"))
	servertest.Next[*wire.Invoke](s.node)
	why := fault.New(fault.SpawnNotReady, "it is asking: %s", say("notready", wire.Grant{}))
	why.LogTail = say("screen", wire.Grant{})
	s.node.Granted(&wire.Result{Request: servertest.Request(), InvocationID: id, Failure: why})
	return append(ids, flow.ID, s.node.ID, events.ActionSpawn, events.ActionPrompt)
}

// readAll returns the replies of every GET route by its pattern, with each id in each place of its path.
func readAll(t *testing.T, c servertest.Caller, ids []string, skip ...string) map[string]string {
	patterns := []string{"GET /v1/workspace/events", "GET /v1/agents/presence", "GET /v1/agents?status=all", "GET /v1/jobs?status=all", "GET /v1/workflows?status=all"}
	for _, route := range httpapi.Routes() {
		patterns = append(patterns, route.Pattern)
	}
	replies, wildcard := map[string]string{}, regexp.MustCompile(`\{\w+\}`)
	for _, pattern := range patterns {
		path, isGet := strings.CutPrefix(pattern, "GET ")
		if !isGet || slices.Contains(skip, path) {
			continue
		}
		paths := []string{path}
		for ; wildcard.MatchString(path); path = strings.Replace(path, wildcard.FindString(path), "", 1) {
			var filled []string
			for _, p := range paths {
				for _, id := range ids {
					filled = append(filled, strings.Replace(p, wildcard.FindString(path), id, 1))
				}
			}
			paths = filled
		}
		for _, p := range paths {
			resp := c.Open(http.MethodGet, p, "")
			body, err := io.ReadAll(resp.Body)
			resp.Body.Close()
			must(t, err)
			replies[pattern] += string(body)
		}
	}
	return replies
}

// lastWord is the code of the failure with which talk ends.
const lastWord = string(fault.SpawnNotReady)

func readServerSent(t *testing.T, c servertest.Caller) (all string) {
	resp := c.With("Accept", httpapi.EventStream).Open(http.MethodGet, "/v1/events", "")
	defer resp.Body.Close()
	for lines := bufio.NewReader(resp.Body); !strings.Contains(all, lastWord); {
		line, err := lines.ReadString('\n')
		must(t, err)
		all += line
	}
	return all
}

// openSocket opens Relaycast's stream, and returns what reads it to the end of talk.
func (s *steered) openSocket(c servertest.Caller) (read func() string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), 4*servertest.Patience)
	s.t.Cleanup(cancel)
	conn, _, err := websocket.Dial(ctx, s.server.URL()+"/v1/ws?token="+c.Token, nil) //nolint:bodyclose // the library closes it
	must(s.t, err)
	s.t.Cleanup(func() { conn.CloseNow() })
	return func() (all string) {
		for !strings.Contains(all, lastWord) {
			_, message, err := conn.Read(ctx)
			must(s.t, err)
			all += string(message)
		}
		return all
	}
}

const logsPath = "/v1/agents/{agent}/logs"

func TestOutputReachesAnObserverOnlyWithItsScope(t *testing.T) {
	t.Parallel()
	s := newTalkers(t)
	scopes := []string{api.ScopeNodes, api.ScopeAgents, api.ScopeActivity, api.ScopeStream}
	without, with := s.Observer("without", scopes...), s.Observer("with", append(scopes, api.ScopeLogs)...)
	socketWithout, socketWith := s.openSocket(without), s.openSocket(with)
	const marker = "MARKER"
	ids := s.talk(nil, func(place string, _ wire.Grant) string { return marker + ":" + place + "." })

	// Readers share rows and encoded events, so one with the scope reads both before and after one without.
	readServerSent(t, with)
	hidden := readAll(t, without, ids)
	hidden["server-sent events"], hidden["the WebSocket"] = readServerSent(t, without), socketWithout()
	shown := readAll(t, with, ids, logsPath) // That waits for the node, and is tried below.
	shown["server-sent events"], shown["the WebSocket"] = readServerSent(t, with), socketWith()

	for where, text := range hidden {
		if at := strings.Index(text, marker); at >= 0 {
			t.Errorf("%s gives output without the scope: %.200s", where, text[max(0, at-100):])
		}
	}
	for _, where := range []string{
		"GET /v1/events", "server-sent events", "the WebSocket", "GET /v1/workspace/events", "GET /v1/agents", "GET /v1/agents/{agent}",
		"GET /v1/invocations", "GET /v1/invocations/{id}", "GET /v1/jobs/{job}", "GET /v1/workflows/{workflow}", "GET /v1/why/{subject}",
	} {
		if !strings.Contains(shown[where], marker) || !strings.Contains(hidden[where], "[withheld") {
			t.Errorf("%s should give output with the scope, and a notice without: %.300s and %.300s", where, shown[where], hidden[where])
		}
	}
	for _, place := range outputPlaces {
		for who, text := range map[string]string{"the scope": shown["GET /v1/events"], "the key": s.Get("/v1/events").Body, "an agent's token": s.Identity(place).Get("/v1/events").Body} {
			if !strings.Contains(text, marker+":"+place+".") {
				t.Errorf("with %s, the feed lacks the %s", who, place)
			}
		}
	}
	without.Events(client.EventQuery{}) // each still fits its schema

	without.Get("/v1/agents/talker/logs").Refused(fault.InsufficientScope, api.ScopeLogs)
	if refusal := with.Get("/v1/agents/nobody/logs").Error; refusal.Code != fault.AgentNotFound {
		t.Errorf("the scope does not open the logs: %v", refusal)
	}
}

func TestSecretsThatAnAgentPrintsAreMaskedBeforeTheLog(t *testing.T) {
	t.Parallel()
	s := newTalkers(t)
	secrets := []string{"correct-horse-battery"}
	ids := s.talk(map[string]string{"PASSWORD": secrets[0], "SHORT": "short"}, func(place string, agent wire.Grant) string {
		if agent.Token != "" {
			secrets = append(secrets, agent.Token)
		}
		return fmt.Sprintf("%s is short %s %s", place, secrets[0], agent.Token)
	})

	var backup bytes.Buffer
	must(t, s.server.As(s.server.AdminToken()).Client().Backup(t.Context(), &backup))
	unzipped, err := gzip.NewReader(&backup)
	must(t, err)
	saved, err := io.ReadAll(unzipped)
	must(t, err)
	all := readAll(t, s.Caller, ids, logsPath, "/v1/agents/{agent}/screen", "/v1/agents/{agent}/attach") // These come from the node, as they are.
	all["the backup"], all["the server's log"] = string(saved), s.server.Log()
	for where, text := range all {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(text, secret) }) {
			t.Errorf("%s has a secret", where)
		}
	}
	for _, place := range outputPlaces {
		if !strings.Contains(all["the backup"], `"`+place+" is short [masked] ") && !strings.Contains(all["the backup"], " "+place+" is short [masked] ") {
			t.Errorf("the log lacks the masked %s", place)
		}
	}
}

func TestAResultThatComesByEnvIsNoSecret(t *testing.T) {
	t.Parallel()
	s := newTalkers(t)
	servertest.Data[api.Workflow](s.Post("/v1/workflows", api.WorkflowInput{Key: "flow", Jobs: []api.JobInput{
		{Key: "first", Until: events.UntilExit, Spawn: spawnOf("")},
		{Key: "second", Until: events.UntilExit, Needs: []string{"first"}, Spawn: api.SpawnInput{
			Harness: servertest.Harness, Env: map[string]string{"PLAN": "{{jobs.first.result}}", "KEY": "correct-horse"},
		}},
	}}))
	for _, result := range []string{"a long plan", "a long plan, correct-horse"} {
		_, agent := s.node.Start()
		s.node.Granted(&wire.AgentDeregister{Request: servertest.Request(), AgentID: agent.AgentID, Exit: &wire.Exit{Code: new(0), Stable: true, Result: result}})
	}
	if got := servertest.Data[api.Workflow](s.Get("/v1/workflows/flow?wait=60000")).Jobs[1].Result; got != "a long plan, [masked]" {
		t.Errorf("the second job's result is %q", got)
	}
}

func TestAFieldLikeEnvIsSaidNotToBeSealed(t *testing.T) {
	t.Parallel()
	s := newTalkers(t)
	for field, warned := range map[string]bool{"environment": true, "env_vars": true, "envVars": true, "envs": true, "env": false, "envelope": false} {
		v := servertest.Data[api.Invocation](s.Post(spawnPath, fmt.Sprintf(`{"name":%q,"cli":%q,%[1]q:{"KEY":"value"}}`, field, servertest.Harness)))
		if got := len(v.Warnings) == 1 && strings.Contains(v.Warnings[0], "is not sealed"); got != warned {
			t.Errorf("%s draws %q", field, v.Warnings)
		}
	}
}
