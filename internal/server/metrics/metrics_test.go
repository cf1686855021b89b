package metrics_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/testing/servertest"
)

func scrape(t *testing.T, s *servertest.Server) string {
	t.Helper()
	resp := s.As("").Open(http.MethodGet, "/metrics", "")
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("%d, %v: %s", resp.StatusCode, err, text)
	}
	return string(text)
}

func TestMetricsCountALifeAndNameNobody(t *testing.T) {
	s := servertest.Start(t)
	w := s.Workspace("private-space")
	n := w.Node("private-node")
	n.Exit(w.Spawn(n, "private-1").AgentID, 7)
	w.Spawn(n, "private-2")
	servertest.Data[api.Invocation](w.Post("/v1/agents/spawn", api.SpawnInput{Name: "private-3", Harness: servertest.Harness}))
	w.Get("/v1/agents/private-4")
	w.Get("/private-5")

	got := scrape(t, s)
	for _, line := range []string{
		`muster_agent_exits_total{reason="crashed"} 1`,
		`muster_invocations_total{action="spawn",outcome="completed"} 2`,
		`muster_open_invocations{status="dispatched"} 1`,
		`muster_nodes{readiness="ready",status="online"} 1`,
		`muster_agents{node_status="online"} 1`,
		`muster_node_links 1`,
		`muster_http_requests_total{route="GET /v1/agents/{agent}",status="404"} 1`,
		`muster_http_requests_total{route="/",status="404"} 1`,
	} {
		if !strings.Contains(got, "\n"+line+"\n") {
			t.Errorf("no %s in:\n%s", line, got)
		}
	}
	if leak := regexp.MustCompile(`.*(private-|_[0-9A-Z]{26}).*`).FindString(got); leak != "" {
		t.Errorf("a name or an id is in %s", leak)
	}
}

func TestAlertsAndDocsNameRealMetrics(t *testing.T) {
	s := servertest.Start(t)
	s.Workspace("a")
	got := scrape(t, s)
	for _, path := range []string{"../../../deploy/prometheus/alerts.yml", "../../../docs/observability.md"} {
		text, err := os.ReadFile(path)
		names := regexp.MustCompile(`\bmuster_\w+`).FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric (%v)", path, err)
		}
		for _, name := range names {
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[ {]`).MatchString(got) {
				t.Errorf("%s: there is no metric %s", path, name)
			}
		}
	}
}

func TestATraceFollowsItsAgentToTheExit(t *testing.T) {
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	agent := w.With("Traceparent", trace).With("X-Request-Id", "mine").Spawn(n, "w1").AgentID
	n.Exit(agent, 7)

	life := w.Events(client.EventQuery{Agent: agent})
	if len(life) != 6 {
		t.Fatalf("got %d events, from the request to the exit", len(life))
	}
	for _, e := range life {
		if e.Cause.TraceParent != trace {
			t.Errorf("%s has the trace %q", e.Type(), e.Cause.TraceParent)
		}
	}
	line := regexp.MustCompile(`.*"agent.exited".*`).FindString(s.Log())
	for _, id := range []string{w.ID, n.ID, agent, life[0].Refs().InvocationID, `"mine"`, trace} {
		if !strings.Contains(line, id) {
			t.Errorf("%s is not in the server's log of the exit: %s", id, line)
		}
	}
}
