package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// Page is one tab. A step that fails, or waits too long, ends the test.
type Page struct {
	t   testing.TB
	ctx context.Context
}

// Do runs steps of chromedp.
func (p *Page) Do(what string, steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, what, chromedp.Steps(steps...))
}

func run[T any](p *Page, what string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	if err != nil {
		ctx, cancel := context.WithTimeout(p.ctx, patience)
		defer cancel()
		says, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("location.hash + '\\n' + document.body.innerText.slice(0, 4000)"))
		p.t.Fatalf("%s: %v\nThe page says:\n%s", what, err, says)
	}
	return value
}

// command makes a step of a command of the browser's protocol.
func command[P, R any](c cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, target *chromedp.Target) error {
		_, err := cdp.Call(ctx, target, c, params)
		return err
	})
}

// literal writes a value as JavaScript.
func literal[T string | []string](value T) string {
	text, _ := json.Marshal(value) // strings always encode
	return string(text)
}

// Eval returns a JavaScript expression's value as a string. It waits for a promise.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	return run(p, fmt.Sprintf("%.300s", expression), chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
}

// Until waits for a JavaScript expression to be true. The page's policy forbids
// chromedp.Poll, which compiles its expression in the page.
func (p *Page) Until(expression string) {
	p.t.Helper()
	promise := "new Promise(function check(done) { (" + expression + ") ? done(true) : setTimeout(check, 25, done) })"
	run(p, "waiting for "+expression, chromedp.Evaluate[bool](promise, chromedp.EvalAwaitPromise))
}

// find is an expression for the first element that fits the selector and holds all the texts.
func find(selector string, texts []string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%s)].find(e => %s.every(text => e.textContent.includes(text)))",
		literal(selector), literal(append([]string{}, texts...)))
}

// Sees waits for an element that fits the selector and holds all the texts.
func (p *Page) Sees(selector string, texts ...string) {
	p.t.Helper()
	p.Until(find(selector, texts))
}

// Gone waits until there is no such element.
func (p *Page) Gone(selector string, texts ...string) {
	p.t.Helper()
	p.Until("!" + find(selector, texts))
}

// Lacks fails the test if there is such an element now.
func (p *Page) Lacks(selector string, texts ...string) {
	p.t.Helper()
	if found := p.Eval(find(selector, texts) + "?.outerHTML ?? ''"); found != "" {
		p.t.Errorf("the page has %s %q: %.1000s", selector, texts, found)
	}
}

// with waits for an element, and then gives it to a JavaScript function before the page can redraw.
func (p *Page) with(selector string, texts []string, function string) string {
	p.t.Helper()
	return p.Eval(fmt.Sprintf("new Promise(function check(done) { const e = %s; e ? done((%s)(e)) : setTimeout(check, 25, done) })", find(selector, texts), function))
}

// Press types into whatever has the focus.
func (p *Page) Press(keys string) {
	p.t.Helper()
	p.Do("typing "+keys, chromedp.KeyEvent(keys))
}

// Activate gives a control the focus and presses Enter.
func (p *Page) Activate(selector string, texts ...string) {
	p.t.Helper()
	// With its text, one event both presses the key and types it, so the page cannot redraw between the two.
	keys := kb.Encode('\r')
	down, up := *keys[0], *keys[len(keys)-1]
	down.Text = kb.Enter
	p.untilHit("keydown", selector, texts, func() {
		p.with(selector, texts, "e => e.focus()")
		p.Do("pressing Enter", chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
			_, downErr := cdp.Call(ctx, t, input.DispatchKeyEvent, down)
			_, upErr := cdp.Call(ctx, t, input.DispatchKeyEvent, up)
			return errors.Join(downErr, upErr)
		}))
	})
}

// Fill sets a field as pasting would.
func (p *Page) Fill(selector, value string) {
	p.t.Helper()
	p.with(selector, nil, "e => { e.value = "+literal(value)+"; e.dispatchEvent(new Event('input', {bubbles: true})) }")
}

// Point moves the mouse to the middle of an element, and returns where that is.
func (p *Page) Point(selector string, texts ...string) (x, y float64) {
	p.t.Helper()
	at := p.with(selector, texts, `e => {
		e.scrollIntoView({block: "nearest"});
		const box = e.getBoundingClientRect();
		return (box.x + box.width / 2) + " " + (box.y + box.height / 2);
	}`)
	if _, err := fmt.Sscan(at, &x, &y); err != nil {
		p.t.Fatal(err)
	}
	p.MoveMouse(x, y)
	return x, y
}

// MoveMouse moves the mouse to a point of the window.
func (p *Page) MoveMouse(x, y float64) {
	p.t.Helper()
	p.Do("moving the mouse", chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, x, y))
}

// Click clicks an element with the mouse, which then stays there.
func (p *Page) Click(selector string, texts ...string) {
	p.t.Helper()
	p.untilHit("click", selector, texts, func() {
		x, y := p.Point(selector, texts...)
		p.ClickAt(x, y, 1)
	})
}

// untilHit repeats an act until its event reaches the element. The page may move or redraw between the aim and the
// act, and an event that misses is kept from it.
func (p *Page) untilHit(event, selector string, texts []string, act func()) {
	p.t.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		p.Eval(`addEventListener(` + literal(event) + `, (window.hit = false, window.judge = event => {
			if (hit ||= ` + find(selector, texts) + `?.contains(event.target)) return;
			event.preventDefault();
			event.stopImmediatePropagation();
		}), true)`)
		act()
		if p.Eval(`(removeEventListener(`+literal(event)+`, judge, true), hit)`) == "true" {
			return
		}
	}
	p.t.Fatalf("no %s reached %s %q", event, selector, texts)
}

// Toasts notes the toasts from now on, and returns a function that waits until one has held a text.
// A toast leaves after a few seconds, so Sees could miss it.
func (p *Page) Toasts() (told func(text string)) {
	p.t.Helper()
	p.with("#toasts", nil, `e => {
		const texts = window.toldTexts = [];
		new MutationObserver(changes => changes.forEach(c => c.addedNodes.forEach(n => texts.push(n.textContent)))).observe(e, {childList: true});
	}`)
	return func(text string) {
		p.t.Helper()
		p.Until("toldTexts.some(text => text.includes(" + literal(text) + "))")
	}
}

// ClickAt clicks a point of the window. nth is 2 for the second click of a double click.
func (p *Page) ClickAt(x, y float64, nth int) {
	p.t.Helper()
	p.Do("clicking", chromedp.MouseClickXY(x, y, chromedp.ClickCount(nth)))
}

// SignIn gives the sign-in form a token. It does not wait for the answer.
func (p *Page) SignIn(token string) {
	p.t.Helper()
	p.Fill("#token", token)
	p.Activate("#token")
}

// Visit goes to an address within the page, such as "agents?show=Exited", once it has signed in.
func (p *Page) Visit(address string) {
	p.t.Helper()
	p.Sees("nav a")
	p.Eval(fmt.Sprintf(`new Promise(done => {
		const before = location.href;
		addEventListener("hashchange", done, {once: true});
		location.hash = %s;
		if (location.href === before) done();
	})`, literal("#/"+address)))
}
