package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/internal/testing/rig"
)

// patience is how long one step may take on a busy machine.
const patience = 90 * time.Second

func findChromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("CI") != "" {
		t.Fatal("CI must test the dashboard, and chromium is not on PATH")
	}
	t.Skip("the dashboard is tested in Chromium, which is not on PATH")
	return ""
}

// page is the dashboard in a headless browser.
type page struct {
	t   *testing.T
	ctx context.Context
}

// open starts a server and a browser, and shows the server's root in the browser.
func open(t *testing.T, serveFlags ...string) (*rig.Workspace, page) {
	t.Helper()
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1400, 900), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // as root it will not start otherwise
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
	})
	w := rig.Start(t, serveFlags...)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	// The browser lives as long as the context of its first action.
	if err := chromedp.Do(ctx, chromedp.Navigate(w.Server.URL)); err != nil {
		t.Fatal(err)
	}
	return w, page{t, ctx}
}

func (p page) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		p.t.Fatalf("%s: %v\nThe page says:\n%s", what, err, p.eval("document.body.innerText"))
	}
}

// eval returns a JavaScript expression's value as a string.
func (p page) eval(expression string) string {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// until waits for a JavaScript expression to be true. The page's policy forbids
// chromedp.Poll, which compiles its expression in the page.
func (p page) until(expression string) {
	p.t.Helper()
	promise := "new Promise(function check(done) { (" + expression + ") ? done(true) : setTimeout(check, 25, done) })"
	p.do("waiting for "+expression, chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := chromedp.Evaluate[bool](promise, chromedp.EvalAwaitPromise)(ctx, target)
		return err
	}))
}

// sees waits for an element that fits the selector and holds all the texts.
func (p page) sees(selector string, texts ...string) {
	p.t.Helper()
	wanted, err := json.Marshal(append([]string{""}, texts...))
	if err != nil {
		p.t.Fatal(err)
	}
	p.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => %s.every(text => e.textContent.includes(text)))", selector, wanted))
}

// press types into whatever has the focus.
func (p page) press(keys string) {
	p.t.Helper()
	p.do("typing "+keys, chromedp.KeyEvent(keys))
}

// activate gives a control the focus and presses Enter.
func (p page) activate(selector string) {
	p.t.Helper()
	p.sees(selector)
	p.eval(fmt.Sprintf("document.querySelector(%q).focus()", selector))
	p.press(kb.Enter)
}

// fill sets a field as pasting would.
func (p page) fill(selector, value string) {
	p.t.Helper()
	p.sees(selector)
	p.eval(fmt.Sprintf("document.querySelector(%q).value = %q", selector, value))
}

func (p page) signIn(token string) {
	p.t.Helper()
	p.fill("#token", token)
	p.activate("#token")
}

func (p page) spawn(name, script string) {
	p.t.Helper()
	p.press("s")
	p.fill("[name=name]", name)
	p.fill("[name=cli]", "sh")
	p.fill("[name=args]", "-c\n"+script)
	p.activate("dialog .primary")
}

func (p page) closeDialog() {
	p.t.Helper()
	p.press(kb.Escape)
	p.until("!document.querySelector('dialog')")
}

func (p page) lacks(selector string) {
	p.t.Helper()
	if found := p.eval(fmt.Sprintf("document.querySelector(%q)?.outerHTML ?? ''", selector)); found != "" {
		p.t.Errorf("the page has %s: %s", selector, found)
	}
}
