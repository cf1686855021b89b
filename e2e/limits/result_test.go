package limits_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/internal/testing/webhooktest"
)

func TestALongResultArrivesWholeAndOutlivesItsNode(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--webhook-allow=127.0.0.1")
	endpoint := webhooktest.Start(t, nil)
	_, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: endpoint.URL, Event: "agent.exited", Format: api.FormatCloudEvents})
	must(t, err)
	node := w.Node("alpha")
	want := strings.Repeat("<a> \"é\"\t\x1b[1m\\\r\n世", 3200) // 60,800 bytes
	w.WriteFile("review", want)
	before := w.Now()
	w.Spawn("w", `cp "$HOME/review" "$MUSTER_RESULT"`)
	fed := w.AwaitType(events.TypeAgentExited, before)
	node.Kill()
	w.Server.Kill()
	w.Server.Start()

	printed := w.Muster("wait", "w", "--result").Run()
	for where, got := range map[string]string{
		"the feed":    fed.Data.(*events.AgentExited).Result,
		"the webhook": endpoint.AwaitEvent(fed.ID).Event.Data.(*events.AgentExited).Result,
		"the client":  w.AwaitExit("w").Result,
		"muster wait": printed.Stdout,
	} {
		if got != want {
			t.Errorf("%s has %d bytes that start %.40q, want %d", where, len(got), got, len(want))
		}
	}
}

func TestWaitSaysThatAResultWasCut(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Spawn("w", `yes | head -c 70000 >"$MUSTER_RESULT"`)
	if got := w.Muster("wait", "w", "--result").Run(); got.Status != 0 || len(got.Stdout) != api.MaxResultBytes || !strings.Contains(got.Stderr, "cut at 64 KiB") {
		t.Errorf("got status %d, %d bytes and %q", got.Status, len(got.Stdout), got.Stderr)
	}
}
