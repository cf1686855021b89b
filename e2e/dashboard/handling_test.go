package dashboard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestControlsHoldStill(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	p.SignIn(w.Key)

	told := p.Toasts()
	doubleClick(p, "[data-key^=drain]", func() { p.Sees("tr button", "Undrain") })
	told("takes no new agents")
	p.Visit("why/alpha")
	p.Sees("h1", "Drained")
	if undone := w.Events(events.TypeNodeUndrained); len(undone) > 0 {
		t.Error("a double click undid its own drain")
	}
	p.Activate("[data-key^=drain]")
	p.Sees("h1", "Ready")

	t.Log("Rows above the pointer leave and arrive.")
	w.Spawn("above", "exec sleep 600")
	target := w.Spawn("target", "exec sleep 600")
	button := fmt.Sprintf("[data-key='release %s']", target.AgentID)
	p.Visit("agents")
	p.Sees("tr", "above")
	x, y := p.Point(button)
	p.Eval(fmt.Sprintf("document.querySelector(%q).focus()", button))
	// A pointer that rests for long lets the rows move, so this one trembles.
	p.Eval(fmt.Sprintf("setInterval(() => document.querySelector(%q)?.dispatchEvent(new PointerEvent('pointermove', {bubbles: true, pointerType: 'mouse'})), 100)", button+":hover"))
	_, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: "above", Reason: strings.Repeat("Its row grows. ", 10)}, nil)
	must(t, err)
	queued := rig.Script("queued", "true")
	queued.Queue, queued.Tags = true, []string{"gpu"}
	_, err = w.Client.StartSpawn(w.Context(), queued, nil)
	must(t, err)
	p.Sees("tr", "above", "Released")
	p.Sees("tr", "queued", "Waiting")
	p.Sees(button + ":focus")
	p.ClickAt(x, y, 1)
	p.Sees("dialog h2", "Release target")
	closeDialog(p)

	t.Log("They take their places once the pointer has left.")
	p.MoveMouse(1, 1)
	p.Sees("tbody tr:first-child", "queued")
	p.Sees("tbody tr:last-child", "above")
	p.Sees(button + ":focus")
}

func TestAQueuedSpawnIsShownAsWaiting(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	p.SignIn(w.Key)
	p.Visit("agents")
	fillSpawn(p, "patient", "true")
	p.Fill("[name=labels]", " team=web  tier=a=b ")
	p.Click("[name=queue]")
	p.Activate("dialog .primary")
	p.Sees(".outcome.busy", "Waiting for")
	p.Inspect("spawn")
	closeDialog(p)
	p.Sees("tr", "patient", "Waiting for", "team=web", "tier=a=b")
	p.Activate(".tabs button", "Waiting1")
	p.Activate("tr button", "Cancel")
	p.Activate("dialog .danger")
	p.Sees(".outcome.good", "Cancelled")
	p.Sees(".tabs button", "Waiting0")
}

func TestPagesAreNumberedByTheRowsThatTheyHad(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	for i := range 51 {
		_, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: fmt.Sprint("person-", i)})
		must(t, err)
	}
	queued := rig.Script("queued", "true")
	queued.Queue = true
	_, err := w.Client.StartSpawn(w.Context(), queued, nil)
	must(t, err)
	p.SignIn(w.Key)
	p.Visit("agents")
	p.Sees(".card > footer", "1–51 of 52")
	p.Activate("[data-key=Next]")
	p.Sees(".card > footer", "52–52 of 52")
	p.Activate("[data-key=Previous]")
	p.Sees(".card > footer", "1–51 of 52")
}

func TestAFollowedLogReadsAsItDoesWhenOpenedLater(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	w.Spawn("drawing", `printf '\033[Hfirst\033[2Hsec'; until [ -e `+w.Path("go")+` ]; do sleep 0.05; done; printf 'ond\033[3Hthird'; exec sleep 600`)
	p.SignIn(w.Key)
	p.Visit("agents/drawing")
	p.Sees(".log", "sec")
	w.WriteFile("go", "")
	p.Sees(".log", "third")
	if text := p.Eval("document.querySelector('.log').textContent"); text != "first\nsecond\nthird\n" {
		t.Errorf("the log is %q", text)
	}
}

func TestALogOpensAtItsEndAndIsWhole(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	w.Spawn("loud", "until [ -e "+w.Path("go")+` ]; do sleep 0.05; done; echo the first line; seq -f "%090g" 2000; echo the last line; exit 3`)
	w.WriteFile("go", "")
	w.AwaitExit("loud")
	p.SignIn(w.Key)
	p.Visit("why/loud")
	p.Sees(".log", "the last line")
	const atEnd = "Math.abs(document.querySelector('.log pre').getBoundingClientRect().bottom - document.querySelector('.log').getBoundingClientRect().bottom) < 30"
	if p.Eval(atEnd) != "true" {
		t.Error("the log does not open at its end")
	}
	p.Activate("[data-key=earlier]")
	p.Sees(".log", "the first line", "the last line")
	if lines := p.Eval("document.querySelector('.log').textContent.trim().split('\\n').length"); lines != "2002" {
		t.Errorf("the log has %s lines, want 2002", lines)
	}
}

func TestAFilterStaysAndMatchesWhatIsShown(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	other := w.Spawn("other", "exec sleep 600")
	labelled := rig.Script("w1", "exec sleep 600")
	labelled.Labels = events.Labels{"team": "web"}
	_, err := w.Client.Spawn(w.Context(), labelled, nil)
	must(t, err)
	p.SignIn(w.Key)
	p.Visit("agents")
	p.Sees("tr", "other")

	p.Press("/")
	p.Fill("#filter:focus", "") // chromedp types a key even when the page has taken it as a shortcut
	p.Press("w1" + kb.Escape)
	p.Sees(".tabs button", "All1")
	p.Sees("main:focus")
	if got := p.Eval("document.querySelector('#filter').value + ' ' + location.hash"); got != "w1 #/agents?q=w1" {
		t.Errorf("after Esc, the box and the address are %q", got)
	}
	p.Fill("#filter", other.AgentID[len(other.AgentID)-6:])
	p.Sees("main", "No agents match")
	p.Fill("#filter", "team=web")
	p.Sees("tr", "w1", "team=web")
	p.Lacks("tr", "other")
}
