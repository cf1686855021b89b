// Package dashboard_test uses the dashboard in Chromium, by keyboard, against real servers and nodes.
package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster/muster/api"
)

func TestAKilledAgentExitsOnThePage(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	p.SignIn("rk_live_wrong")
	p.Sees(".problem:not(:empty)")
	p.SignIn(" " + w.Key + " ")
	p.Sees("main", "No nodes yet")
	p.Eval("window.neverReloaded = true")
	w.Node("alpha")
	p.Sees("tr", "alpha", "Ready")

	p.Visit("agents")
	p.Sees("main", "No agents yet")
	spawn(p, "w1", "exec sleep 600")
	p.Sees(".outcome.good", "w1 started on alpha")
	closeDialog(p)
	p.Sees("tr", "w1", "Active")
	agent, err := w.Client.Agent(w.Context(), "w1", nil)
	if err != nil {
		t.Fatal(err)
	}
	w.KillPID(agent.PID)
	p.Sees("tr", "w1", "Crashed", "KILL")
	p.Visit("timeline")
	p.Sees(".lane .bar.bad", "w1")

	// On a busy machine even this script could outlive the usual 2 seconds, so its one request asks for more.
	p.Eval(`(fetch => window.fetch = (url, options) => {
		if (options.method !== "POST") return fetch(url, options);
		window.fetch = fetch;
		return fetch(url, {...options, body: JSON.stringify({...JSON.parse(options.body), stable_ms: 60000})});
	})(window.fetch)`)
	spawn(p, "w2", "echo no licence; exit 7")
	p.Sees(".outcome.bad", "no licence")
	p.Fill("[name=args]", "-c\nexec sleep 600")
	p.Activate("dialog .primary")
	p.Sees(".outcome.good", "w2 started")
	closeDialog(p)
	p.Visit("agents")
	p.Activate("[data-key^=release]")
	p.Activate("dialog .danger")
	p.Sees(".outcome.good", "The process is gone")
	closeDialog(p)
	p.Sees("tr", "w2", "Released")

	p.Visit("nodes")
	told := p.Toasts()
	p.Activate("[data-key^=drain]")
	told("takes no new agents") // The feed may outrun the reply, and until that has come the button takes no press.
	p.Sees("tr", "alpha", "Drained", "Undrain")
	p.Activate(":focus") // the row was redrawn, and its button has kept the focus
	p.Sees("tr", "alpha", "Ready")

	if p.Eval("window.neverReloaded") != "true" {
		t.Error("the page was reloaded")
	}
	for url := range strings.SplitSeq(p.Eval("[location.href, ...performance.getEntriesByType('resource').map(r => r.name)].join(' ')"), " ") {
		if !strings.HasPrefix(url, w.Server.URL+"/") || strings.Contains(url, w.Key) {
			t.Errorf("the page used the address %s", url)
		}
	}
}

func TestMarkupAndEscapesStayText(t *testing.T) {
	t.Parallel()
	const node, name, markup = "<i>alpha", "<img src=x onerror=alert(1)>", "<b>bold</b><script>alert(1)</script>"
	const elements = "main :is(img, i, b, script), dialog :is(img, i, b, script)"
	w, p := open(t)
	w.Node(node)
	p.SignIn(w.Key)
	p.Sees("tr", node)
	spawn(p, name, `printf '\033[31m`+markup+`\033[0m\342\200\256\a'; exit 3`)
	p.Sees(".outcome.bad .log", markup)
	p.Lacks(elements)
	closeDialog(p)

	for _, view := range []struct{ title, row string }{{"Timeline", ".lane"}, {"Invocations", "tr"}, {"Agents", "tr"}} {
		p.Visit(strings.ToLower(view.title))
		p.Sees("h1", view.title)
		p.Sees(view.row, name, node)
		p.Lacks(elements)
	}
	p.Press("j")
	p.Activate(":focus")
	p.Sees("h1", name)
	p.Sees(".log", markup)
	p.Lacks(elements)
	if text := p.Eval("document.body.textContent"); strings.ContainsAny(text, "\x1b\a\u202e") {
		t.Errorf("the page holds control characters: %q", text)
	}

	// A node strips escapes from a log's tail. A release's reason reaches the page as it was given.
	w.Spawn("w2", "exec sleep 600")
	if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "w2", Reason: "\x1b[2J\u202e" + markup}, nil); err != nil {
		t.Fatal(err)
	}
	p.Visit("agents")
	p.Sees("tr", "w2", `␛[2J\u202e`+markup)
	p.Lacks(elements)
}

func TestAnObserverWatchesThroughARestart(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	enrol := func(name string) {
		if _, err := w.Client.EnrolNode(w.Context(), api.NewNode{Name: name}); err != nil {
			t.Fatal(err)
		}
	}
	for i := range 60 {
		enrol(fmt.Sprintf("node-%02d", i))
	}
	wall, err := w.Client.CreateObserverToken(w.Context(), api.NewObserverToken{Name: "wall", Scopes: []string{api.ScopeNodes, api.ScopeStream}})
	if err != nil {
		t.Fatal(err)
	}
	p.SignIn(wall.Token)
	p.Visit("nodes")
	p.Sees(".card > footer", "1–50 of 60")
	p.Lacks("#spawn, tr button")
	p.Activate("[data-key=Next]")
	p.Sees(".card > footer", "51–60 of 60")
	p.Visit("agents")
	p.Sees("main", "This cannot be shown", api.ScopeAgents)
	p.Visit("nodes")
	p.Sees("tr", "node-00")
	p.Press("/")
	p.Fill("#filter:focus", "") // chromedp types a key even when the page has taken it as a shortcut
	p.Press("CAFE")
	p.Sees("main", "No nodes match")

	w.Server.Stop()
	p.Sees(".banner", "may be out of date")
	w.Server.Start()
	p.Gone(".banner")
	enrol("café")
	p.Sees("tr", "café")

	if err := w.Client.RevokeObserverToken(w.Context(), wall.ID); err != nil {
		t.Fatal(err)
	}
	p.Sees(".login .problem:not(:empty)")
	if kept := p.Eval("sessionStorage.length + localStorage.length + document.cookie.length"); kept != "0" {
		t.Error("the browser has kept the token")
	}
}
