// Package confinement_test checks with the real binary what an agent's token reaches, and where an agent's
// secrets go when it prints them. Its agents are shell scripts.
package confinement_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/httpapi"
	"github.com/muster/muster/internal/testing/gittest"
	"github.com/muster/muster/internal/testing/rig"
)

// harnesses are shells that differ in their rights. The rig adds "sh", which says nothing of them.
const harnesses = `
[repo.app]
path = "app"

[harness.own]
command = ["sh"]
allow_args = true
reports = true
rights = "own"

[harness.wide]
command = ["sh"]
allow_args = true
reports = true
rights = "workspace"
`

type fleet struct {
	*rig.Workspace
	t *testing.T
}

func startFleet(t *testing.T) fleet {
	w := rig.Start(t)
	gittest.Init(t, w.Path("app"))
	w.Node("alpha", "--max-agents", "32", "--config", w.WriteFile("node.toml", harnesses))
	return fleet{w, t}
}

// agent is a running process, and a client with the token that it was given.
type agent struct {
	*client.Client
	id, name, token string
}

// script hands its token to the test, runs `then`, and stays.
func (f fleet) script(name, harness, then string) api.SpawnInput {
	in := rig.Script(name, fmt.Sprintf(`echo "$MUSTER_TOKEN" >%q; %s sleep 600`, f.Path(name+".token"), then))
	in.Harness = harness
	return in
}

// asking makes a script ask for a permission.
const asking = `"$MUSTER_BIN" report blocked --kind permission --question "may $MUSTER_AGENT_NAME"; read -r _;`

func (f fleet) spawn(by *client.Client, in api.SpawnInput) agent {
	f.t.Helper()
	_, err := by.Spawn(f.Context(), in, nil)
	must(f.t, err)
	return f.running(in.Name)
}

// running waits for an agent of [fleet.script] to hand its token over.
func (f fleet) running(name string) agent {
	f.t.Helper()
	var token []byte
	f.Eventually("the token of "+name, func() bool {
		token, _ = os.ReadFile(f.Path(name + ".token"))
		return bytes.HasSuffix(token, []byte("\n"))
	})
	a := agent{name: name, token: strings.TrimSpace(string(token))}
	a.Client = f.Server.Client(a.token)
	row, err := a.Agent(f.Context(), name, nil)
	must(f.t, err)
	a.id = row.ID
	return a
}

func (f fleet) question(of agent) string {
	f.t.Helper()
	a, err := f.Client.WaitUntil(f.Context(), of.id, events.ActivityBlocked)
	must(f.t, err)
	return a.Activity.Question.ID
}

// echoedSearch is how a list repeats its ?q=. That is the caller's own text, so it is left out of replies.
var echoedSearch = regexp.MustCompile(`,"q":"[^"]*"`)

// call makes one request, and returns the reply with its code of refusal, if it has one.
func call(w *rig.Workspace, token, request, body string) (string, fault.Code) {
	w.T.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(w.Context(), method, w.Server.URL+path, strings.NewReader(body))
	must(w.T, err)
	req.Header.Set("Authorization", "Bearer "+token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	must(w.T, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	must(w.T, err)
	var envelope api.Envelope[json.RawMessage]
	if json.Unmarshal(reply, &envelope) != nil || envelope.Error == nil {
		return echoedSearch.ReplaceAllString(string(reply), ""), ""
	}
	return string(reply), envelope.Error.Code
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

// reads returns a request for each GET route, with each of the names in its last wildcard.
func reads(names ...string) []string {
	patterns := []string{
		"GET /v1/workspace/events", "GET /v1/agents/presence", "GET /v1/channels/general/members", "GET /v1/agents?status=exited",
		"GET /v1/agents/{agent}?include_exited=true", "GET /v1/events?limit=1000", "GET /v1/events?agent={agent}", "GET /v1/usage?by=team",
		"GET /v1/invocations?agent={agent}", "GET /v1/jobs?group={group}", "GET /v1/jobs?workflow={workflow}",
		"GET /v1/agents?status=any&q={word}", "GET /v1/invocations?q={word}", "GET /v1/jobs?q={word}",
	}
	for _, route := range httpapi.Routes() {
		patterns = append(patterns, route.Pattern)
	}
	var requests []string
	for _, pattern := range patterns {
		pattern = strings.NewReplacer("{repo}", "app", "{action}/invocations", "spawn/invocations").Replace(pattern)
		switch {
		case !strings.HasPrefix(pattern, "GET "):
		case !wildcard.MatchString(pattern):
			requests = append(requests, pattern)
		default:
			for _, name := range names {
				requests = append(requests, wildcard.ReplaceAllLiteralString(pattern, name))
			}
		}
	}
	return requests
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want fault.Code) {
	t.Helper()
	if err == nil || fault.From(err).Code != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
