package dashboard_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/browser"
	"github.com/muster/muster/internal/testing/rig"
)

const doubt = "may still be running"

func TestDoubtLastsUntilANodeProvesTheStop(t *testing.T) {
	t.Parallel()
	w, p := open(t, "--offline-after", "1s", "--restart-grace", "1s", "--outage-hold", "1ms")
	network := w.Proxy(strings.TrimPrefix(w.Server.URL, "http://"))
	w.NodeVia(network.URL, "patient", "--lost-after", "never")
	w.Spawn("forced", "exec sleep 600")
	w.NodeVia(network.URL, "hasty", "--lost-after", "1s")
	lost := rig.Script("abandoned", "exec sleep 600")
	lost.Node = "hasty"
	_, err := w.Client.Spawn(w.Context(), lost, nil)
	must(t, err)
	p.SignIn(w.Key)
	p.Visit("agents?q=forced")
	p.Sees("tr", "forced", "Active")

	network.Cut()
	p.Activate("[data-key^=release]")
	p.Click("[name=force]")
	p.Activate("dialog .danger")
	p.Sees(".outcome.warn", doubt)
	p.Fill("#filter", "")
	p.Sees("tr", "forced", doubt, "owes a stop")
	p.Sees("tr", "abandoned", doubt, "owes a stop")

	network.Heal()
	p.Sees(".outcome.good", "The process is gone")
	p.Sees("tr", "forced", "proved that it is gone")
	p.Sees("tr", "abandoned", "proved that it is gone")
	p.Lacks("body", doubt)
}

func TestADialogSaysWhatIsTrueNow(t *testing.T) {
	t.Parallel()
	browser.Require(t)
	w := rig.Start(t)
	w.Node("alpha")
	var loseReply atomic.Bool
	proxy := forwardTo(func() string { return w.Server.URL })
	p := browser.Open(t, serve(t, func(out http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && loseReply.Swap(false) {
			out.WriteHeader(http.StatusBadGateway)
			out = httptest.NewRecorder()
		}
		proxy.ServeHTTP(out, r)
	}))
	p.SignIn(w.Key)
	p.Visit("agents")

	t.Log("A short job ends after its spawn has completed.")
	fillSpawn(p, "short", "until [ -e "+w.Path("go")+" ]; do sleep 0.05; done; echo no licence; exit 7")
	p.Click("[name=short]")
	p.Activate("dialog .primary")
	p.Sees(".outcome.good", "short started")
	w.WriteFile("go", "")
	p.Sees(".outcome.bad", "has ended", "Exit status 7", "no licence")
	closeDialog(p)

	t.Log("A retry gets the old invocation, whose process has died since.")
	loseReply.Store(true)
	before := w.Now()
	fillSpawn(p, "retried", "exec sleep 600")
	p.Click("[name=short]")
	p.Activate("dialog .primary")
	p.Sees(".outcome.warn", "Outcome unknown")
	w.KillPID(w.AwaitType(events.TypeAgentStarted, before).Data.(*events.AgentStarted).PID)
	w.AwaitExit("retried")
	p.Activate("dialog .primary:enabled")
	p.Sees(".outcome.bad", "has ended", "KILL")
	closeDialog(p)
	if spawns := len(w.Events(events.TypeInvocationRequested)); spawns != 2 {
		t.Errorf("two dialogs made %d spawns", spawns)
	}

	t.Log("The name is reused while the dialog of its release is open.")
	first := w.Spawn("reused", "exec sleep 600")
	p.Activate("[data-key='release " + first.AgentID + "']")
	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "reused"}, nil)
	must(t, err)
	second := w.Spawn("reused", "exec sleep 600")
	p.Activate("dialog .danger")
	p.Sees(".outcome", "The process is gone", "belongs to a later launch")
	p.Lacks(".outcome", "is free")
	closeDialog(p)

	t.Log("Its story leads to the earlier launch.")
	p.Visit("why/reused")
	p.Sees(".heading", second.AgentID, "Active")
	p.Activate(".launches a")
	p.Sees(".heading", first.AgentID, "Released")
	p.Sees(".verdict", "a later launch has its name")
}

func TestThePageIsLiveOrSaysThatItPolls(t *testing.T) {
	t.Parallel()
	w, p := open(t, "--offline-after", "1s", "--restart-grace", "1s", "--lost-after", "never")
	node := w.Node("alpha")
	w.Spawn("w1", "exec sleep 600")
	// Whether an agent can be reached is told by its node's events, which this token is not sent.
	p.SignIn(observer(t, w, api.ScopeAgents, api.ScopeStream))
	p.Visit("agents")
	p.Sees("tr", "w1", "Active")
	p.Sees("#status", "Polling")
	full := browser.Open(t, w.Server.URL)
	full.SignIn(observer(t, w, api.ScopeAgents, api.ScopeNodes, api.ScopeActivity, api.ScopeStream))
	full.Visit("agents")
	full.Sees("#status", "Live")

	node.Kill()
	p.Sees("tr", "w1", "Unreachable")
	full.Sees("tr", "w1", "Unreachable")
	p.Lacks("#status", "Live")
}

func TestARestartMendsNothing(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	endpoint := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	w, p := open(t, "--webhook-allow", "127.0.0.1", "--webhook-retries", "10ms", "--restart-grace", "10m")
	hook, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: endpoint, Event: "node.enrolled", Format: api.FormatCloudEvents})
	must(t, err)
	node := w.Node("alpha")
	w.AwaitType(events.TypeWebhookDeliveryFailed, events.Cursor{})
	p.SignIn(w.Key)
	p.Sees("tr", "alpha", "Ready")

	w.Server.Stop()
	node.Kill()
	w.Server.Start()
	p.Sees("tr", "alpha", "Not linked yet")
	p.Sees(".totals", "Ready0", "1 not linked yet")
	p.Sees(".tabs", "Ready0", "Not ready1")
	if nodes := w.Muster("nodes").Run(); !strings.Contains(nodes.Stdout, "not linked yet") {
		t.Errorf("muster nodes says %+v", nodes)
	}
	node.Start()
	p.Sees("tr", "alpha", "Ready")
	p.Visit("webhooks")
	p.Sees("tr", endpoint, "Failing", "500")
	p.Inspect("webhooks")
	p.Fill("#filter", "agent.exited")
	p.Sees("main", "No webhooks match")

	t.Log("A replay waits while the webhook is disabled, and a double click asks for one.")
	p.Visit("webhooks/" + hook.ID + "?show=Dead+letters")
	told := p.Toasts()
	p.Activate("[data-key=switch]", "Disable")
	told("The webhook is disabled")
	p.Sees("h1", "Disabled")
	doubleClick(p, "tr button", func() { told("will wait until the webhook is enabled") })
	p.Sees(".heading", "1 replay waits")
	p.Inspect("webhook")
	mended.Store(true)
	p.Activate("[data-key=switch]", "Enable")
	p.Activate("[data-key=Attempts]")
	p.Sees("tr", "node.enrolled", "Delivered", "replay")
	p.Sees("h1", "Active")
	if replays := len(w.Events(events.TypeWebhookReplayRequested)); replays != 1 {
		t.Errorf("a double click asked for %d replays", replays)
	}
}

// doubleClick makes a double click whose first half has had its effect, which between waits for, before the second.
func doubleClick(p *browser.Page, selector string, between func()) {
	x, y := p.Point(selector)
	p.ClickAt(x, y, 1)
	between()
	p.ClickAt(x, y, 2)
}
