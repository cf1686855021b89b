// Package dashboard_test uses the dashboard in Chromium, by keyboard, against real servers and nodes.
package dashboard_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/muster/muster/api"
)

func TestAKilledAgentExitsOnThePage(t *testing.T) {
	w, p := open(t)
	p.signIn("rk_live_wrong")
	p.sees(".problem:not(:empty)")
	p.signIn(" " + w.Key + " ")
	p.sees("main", "No nodes yet")
	p.eval("window.neverReloaded = true")
	w.Node("alpha")
	p.sees("tr", "alpha", "Ready")

	p.press("2")
	p.sees("main", "No agents yet")
	p.spawn("w1", "exec sleep 600")
	p.sees(".outcome.good", "w1 started on alpha")
	p.closeDialog()
	p.sees("tr", "w1", "Active")
	agent, err := w.Client.Agent(w.Context(), "w1", nil)
	if err != nil {
		t.Fatal(err)
	}
	w.KillPID(agent.PID)
	p.sees("tr", "w1", "Crashed", "KILL")
	p.press("4")
	p.sees(".lane .bar.bad", "w1")

	p.spawn("w2", "echo no licence; exit 7")
	p.sees(".outcome.bad", "no licence")
	p.fill("[name=args]", "-c\nexec sleep 600")
	p.activate("dialog .primary")
	p.sees(".outcome.good", "w2 started")
	p.closeDialog()
	p.press("2")
	p.activate("[data-key^=release]")
	p.activate("dialog .danger")
	p.sees(".outcome.good", "The process is gone")
	p.closeDialog()
	p.sees("tr", "w2", "Released")

	p.press("1")
	p.activate("[data-key^=drain]")
	p.sees("tr", "alpha", "Drained", "Undrain")
	p.activate(":focus") // the row was redrawn, and its button has kept the focus
	p.sees("tr", "alpha", "Ready")

	if p.eval("window.neverReloaded") != "true" {
		t.Error("the page was reloaded")
	}
	for url := range strings.SplitSeq(p.eval("[location.href, ...performance.getEntriesByType('resource').map(r => r.name)].join(' ')"), " ") {
		if !strings.HasPrefix(url, w.Server.URL+"/") || strings.Contains(url, w.Key) {
			t.Errorf("the page used the address %s", url)
		}
	}
}

func TestMarkupAndEscapesStayText(t *testing.T) {
	const node, name, markup = "<i>alpha", "<img src=x onerror=alert(1)>", "<b>bold</b><script>alert(1)</script>"
	const elements = "main :is(img, i, b, script), dialog :is(img, i, b, script)"
	w, p := open(t)
	w.Node(node)
	p.signIn(w.Key)
	p.sees("tr", node)
	p.spawn(name, `printf '\033[31m`+markup+`\033[0m\342\200\256\a'; exit 3`)
	p.sees(".outcome.bad .log", markup)
	p.lacks(elements)
	p.closeDialog()

	for _, view := range []struct{ key, title, row string }{{"4", "Timeline", ".lane"}, {"3", "Invocations", "tr"}, {"2", "Agents", "tr"}} {
		p.press(view.key)
		p.sees("h1", view.title)
		p.sees(view.row, name, node)
		p.lacks(elements)
	}
	p.press("j")
	p.activate(":focus")
	p.sees("h1", name)
	p.sees(".log", markup)
	p.lacks(elements)
	if text := p.eval("document.body.textContent"); strings.ContainsAny(text, "\x1b\a\u202e") {
		t.Errorf("the page holds control characters: %q", text)
	}

	// A node strips escapes from a log's tail. A release's reason reaches the page as it was given.
	w.Spawn("w2", "exec sleep 600")
	if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "w2", Reason: "\x1b[2J\u202e" + markup}, nil); err != nil {
		t.Fatal(err)
	}
	p.press("2")
	p.sees("tr", "w2", `␛[2J\u202e`+markup)
	p.lacks(elements)
}

func TestAnObserverWatchesThroughARestart(t *testing.T) {
	w, p := open(t)
	enrol := func(name string) {
		if _, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 60 {
		enrol(fmt.Sprintf("node-%02d", i))
	}
	observer, err := w.Client.CreateObserverToken(w.Context(), api.NewObserverToken{Name: "wall", Scopes: []string{api.ScopeNodes, api.ScopeStream}})
	if err != nil {
		t.Fatal(err)
	}
	p.signIn(observer.Token)
	p.sees(".card > footer", "1–50 of 60")
	p.lacks("#spawn, tr button")
	p.activate("[data-key=Next]")
	p.sees(".card > footer", "51–60 of 60")
	p.press("2")
	p.sees("main", "This cannot be shown", api.ScopeAgents)
	p.press("1")
	p.sees("tr", "node-00")
	p.press("/")
	p.fill("#filter:focus", "") // chromedp types a key even when the page has taken it as a shortcut
	p.press("CAFE")
	p.sees("main", "No nodes match")

	w.Server.Stop()
	p.sees(".banner", "may be out of date")
	w.Server.Start()
	p.sees("#status", "Live")
	p.lacks(".banner")
	enrol("café")
	p.sees("tr", "café")

	if err := w.Client.RevokeObserverToken(w.Context(), observer.ID); err != nil {
		t.Fatal(err)
	}
	p.sees(".login .problem:not(:empty)")
	if kept := p.eval("sessionStorage.length + localStorage.length + document.cookie.length"); kept != "0" {
		t.Error("the browser has kept the token")
	}
}

func TestADeadLetterIsReplayed(t *testing.T) {
	var mended atomic.Bool
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer endpoint.Close()
	w, p := open(t, "--webhook-allow", "127.0.0.1", "--webhook-retries", "10ms")
	_, err := w.Client.CreateSubscription(w.Context(), api.NewSubscription{URL: endpoint.URL, Event: "node.status.online", Format: api.FormatCloudEvents})
	if err != nil {
		t.Fatal(err)
	}
	w.Node("alpha")
	p.signIn(w.Key)
	p.sees("nav")
	p.press("5")
	p.sees("tr", endpoint.URL, "Failing")
	p.activate("tr a")
	p.sees("tr", "node.status.online", "Failed", "500")
	p.sees("button", "Replay 1 dead letter")
	mended.Store(true)
	p.activate("[data-key=dead]")
	p.sees("tr", "node.status.online", "Delivered", "replay")
}
