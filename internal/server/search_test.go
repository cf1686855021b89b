package server_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/servertest"
)

// namesIn returns the names of the rows of a list, from all of its pages.
func namesIn(t *testing.T, w *servertest.Workspace, path string) string {
	t.Helper()
	var names []string
	for page := getList(t, w, path); ; page = getList(t, w, path+"&before="+url.QueryEscape(page.Next)) {
		for _, item := range page.Data {
			var row struct {
				Name, Key string
				AgentName string `json:"agent_name"`
			}
			if err := json.Unmarshal(item, &row); err != nil || page.Warnings != nil {
				t.Fatal(path, err, page.Warnings)
			}
			names = append(names, row.Name+row.Key+row.AgentName)
		}
		if page.Next == "" {
			return strings.Join(names, " ")
		}
	}
}

func TestListsAreFilteredSearchedAndCountedByTheServer(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("acme")
	box, mini := w.Node("box"), w.Node("mac mini")
	w.Enrol("attic")
	boss := w.Identity("boss")
	spawn := func(by servertest.Caller, n *servertest.Node, name, team string) string {
		servertest.Data[api.Invocation](by.Post("/v1/agents/spawn", api.SpawnInput{Name: name, Harness: servertest.Harness, Node: n.ID, Labels: events.Labels{"team": team}}))
		_, grant := n.Start()
		return grant.AgentID
	}
	first := spawn(w.Caller, box, "w1", "web")
	box.Exit(first, 7)
	mini.Exit(spawn(boss, mini, "Café", "api"), 0)
	spawn(w.Caller, box, "w1", "web")
	spawn(boss, mini, "w2", "api")
	servertest.Data[api.Invocation](w.Post("/v1/agents/spawn", map[string]any{"name": "queued", "cli": "rare", "queue": true}))
	for _, key := range []string{"T1/build", "T2/review"} {
		servertest.Data[api.AgentJob](w.Post("/v1/jobs", api.JobInput{Key: key, Approval: true, Spawn: api.SpawnInput{Harness: servertest.Harness}}))
	}
	servertest.Data[api.AgentJob](w.Post("/v1/jobs/T1%2Fbuild/cancel?wait=60000", nil))
	bossID := servertest.Data[api.Agent](boss.Get("/v1/agent")).ID

	for path, want := range map[string]string{
		"/v1/agents?status=any&limit=1":                    "boss w1 w2 Café w1",
		"/v1/agents?status=any&limit=2&q=W1":               "w1 w1",
		"/v1/agents?status=any&q=cafe+mini":                "Café",
		"/v1/agents?status=any&q=team%3Dweb+crashed":       "w1",
		"/v1/agents?status=any&q=agt_":                     "",
		"/v1/agents?status=any&q=" + first:                 "w1",
		"/v1/agents?status=any&parent=" + bossID:           "w2 Café",
		"/v1/agents?status=any&nodes=attic,mac+mini":       "w2 Café",
		"/v1/agents?status=exited&name=w1":                 "w1",
		"/v1/agents?status=exited&since=1d":                "Café w1",
		"/v1/agents?status=exited&since=2999-01-01T00:00Z": "",
		"/v1/agents?bad=true":                              "w1",
		"/v1/agents?activity=unknown":                      "w1 w2",
		"/v1/invocations?status=open":                      "queued",
		"/v1/invocations?limit=1&q=boss":                   "w2 Café",
		"/v1/jobs?q=t2":                                    "T2/review",
		"/v1/nodes?ready=false":                            "attic",
		"/v1/nodes?bad=true":                               "attic",
		"/v1/nodes?q=MINI":                                 "mac mini",
		"/v1/nodes?label=team=web":                         "box",
	} {
		if got := namesIn(t, w, path); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}

	type by = map[string]int
	for path, want := range map[string]api.Counts{
		"/v1/agents?status=exited":         {Total: 5, Status: by{"active": 3, "exited": 2}, Activity: by{"unknown": 2}, Bad: 1},
		"/v1/agents?label=team=api":        {Total: 2, Status: by{"active": 1, "exited": 1}, Activity: by{"unknown": 1}},
		"/v1/invocations?status=failed":    {Total: 5, Status: by{"completed": 4, "pending": 1}},
		"/v1/invocations?status=open&q=w1": {Total: 2, Status: by{"completed": 2}},
		"/v1/jobs?status=waiting":          {Total: 2, Status: by{"waiting": 1, "cancelled": 1}},
		"/v1/jobs?q=build":                 {Total: 1, Status: by{"cancelled": 1}},
		"/v1/workflows?":                   {Status: by{}},
		"/v1/nodes?status=offline":         {Total: 3, Status: by{"online": 2, "offline": 1}, Ready: 2, Bad: 1, Agents: 2},
	} {
		if got := getList(t, w, path+"&counts&limit=1").Counts; !reflect.DeepEqual(got, &want) {
			t.Errorf("%s counts %+v, want %+v", path, got, want)
		}
	}

	story := servertest.Data[api.Story](w.Get("/v1/why/w1"))
	if len(story.Launches) != 1 || story.Launches[0].AgentID != first {
		t.Errorf("the other launches of w1 are %+v, want %s", story.Launches, first)
	}
	var ofNode anyList
	if err := json.Unmarshal([]byte(box.Get("/v1/invocations?counts&node=mac+mini").Body), &ofNode); err != nil || ofNode.Counts.Total != 0 {
		t.Errorf("a node counts %+v of another's invocations (%v)", ofNode.Counts, err)
	}
	w.Observer("watcher", api.ScopeNodes).Get("/v1/nodes?label=team=web").Refused(fault.InsufficientScope, api.ScopeAgents)
	w.Get("/v1/agents?q="+strings.Repeat("a", api.MaxSearchBytes+1)).Refused(fault.InvalidRequest, fmt.Sprint(api.MaxSearchBytes))
}

func TestANodeIsNotCountedReadyUntilItHasLinked(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("acme")
	w.Node("box")
	w.Enrol("attic")
	servertest.Data[api.Node](w.Post("/v1/nodes/attic/drain", nil))
	s.Restart()
	for query, want := range map[string]string{"ready=true": "", "ready=false": "attic box", "bad=true": "", "ready=true&at=0s": "box"} {
		if got := namesIn(t, w, "/v1/nodes?"+query); got != want {
			t.Errorf("?%s has %q, want %q", query, got, want)
		}
	}
	if got := getList(t, w, "/v1/nodes?counts").Counts; got.Ready != 0 || got.Unlinked != 1 || got.Bad != 0 {
		t.Errorf("the counts are %+v", got)
	}
	if state := servertest.Data[api.Story](w.Get("/v1/why/box")).State; !strings.Contains(state, "has not linked") {
		t.Errorf("its story says %q", state)
	}
}
