package relaycast_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/relaycast"
	"github.com/muster/muster/internal/server/servertest"
	"github.com/muster/muster/internal/webhooks"
)

func TestAWebhookIsSignedAsRelaycastSignsIt(t *testing.T) {
	body := `{"type":"agent.exited","workspace_id":"100","timestamp":"2026-01-01T00:00:00.000Z","data":{"agent_name":"w1"}}`
	h := http.Header{}
	if err := relaycast.WebhookFormat().Sign(h, webhooks.Message{Type: "agent.exited", Body: []byte(body)}, []string{"s3cret", "older"}, time.Unix(1, 0)); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"X-Relay-Signature": "sha256=3b872a4e20d92ef1482f416087247b2d7bf790b57aa1a2646b24a68fe315ebeb",
		"X-Relay-Event":     "agent.exited",
		"X-Relay-Timestamp": "1970-01-01T00:00:01.000Z",
	} {
		if got := h.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestAWebhookHasRelaycastsBody(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	n := w.Node("alpha")
	n.Exit(w.Spawn(n, "w1").AgentID, 7)
	bodies := map[string]string{}
	for _, e := range w.Events(client.EventQuery{}) {
		messages, err := relaycast.WebhookFormat().Render(w.Writer().Store(), e)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range messages {
			bodies[m.Type] = string(m.Body)
		}
	}
	for kind, part := range map[string]string{"agent.exited": `"exit_code":7`, "action.completed": `"completed_at":"2`, "agent.status.active": `"agent_name":"w1"`} {
		if body := bodies[kind]; !strings.HasPrefix(body, `{"type":"`+kind+`","workspace_id":"`+w.Writer().ID()+`","timestamp":"`) || !strings.Contains(body, part) {
			t.Errorf("no %s in %s", part, body)
		}
	}
}
