package relaycast_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/server/relaycast"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/testing/webhooktest"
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

func TestASubscriptionWithNoFormatGetsRelaycasts(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t, func(cfg *server.Config) { cfg.Webhooks.Allow = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")} }).Workspace("a")
	endpoint := webhooktest.Start(t, nil)
	if r := w.Post("/v1/subscriptions", `{"events":["agent.*","action.completed"],"secret":"s3cret","url":"`+endpoint.URL+`"}`); !r.OK {
		t.Fatal(r.Body)
	}
	n := w.Node("alpha")
	n.Exit(w.Spawn(n, "w1").AgentID, 7)
	want := map[string]string{"agent.exited": `"exit_code":7`, "action.completed": `"completed_at":"2`, "agent.status.active": `"agent_name":"w1"`}
	for _, r := range endpoint.Await(len(want)) {
		kind, body := r.Header.Get("X-Relay-Event"), string(r.Body)
		mac := hmac.New(sha256.New, []byte("s3cret"))
		mac.Write(r.Body)
		if want[kind] == "" || !strings.HasPrefix(body, `{"type":"`+kind+`","workspace_id":"`+w.Writer().ID()+`","timestamp":"`) ||
			!strings.Contains(body, want[kind]) || r.Header.Get("X-Relay-Signature") != "sha256="+hex.EncodeToString(mac.Sum(nil)) {
			t.Errorf("got %s with %v", body, r.Header)
		}
		delete(want, kind)
	}
}
