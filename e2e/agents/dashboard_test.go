package agents_test

import (
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/browser"
)

// This package's namespace has only loopback, and the browser runs in it too.
func TestClaudeIsDeniedFromAPhoneAndGoesOn(t *testing.T) {
	u := newUser(t)
	p := browser.Open(t, u.Server.URL)
	u.Node("n1", "--harness", "claude")
	u.showScreenOnFailure()
	p.Phone()
	p.SignIn(u.Key)
	p.Visit("needs")
	p.Sees("main", "Nothing needs you")
	p.Eval("window.neverReloaded = true")

	u.spawn("w", "claude", u.Work, "run: touch approved")
	p.Sees(".question", "w asks for permission", "touch approved")
	p.Until("document.title.startsWith('(1) ')")
	const deny = ".answers:not([inert]) [data-key=deny][aria-disabled=false]"
	p.Sees(deny)
	p.Shot("claude-asks")
	for p.Eval("!!document.querySelector('.answers:not([inert])')") == "true" {
		p.Click(deny) // The card refuses a click if the page has just moved.
	}
	p.Sees("main", "Nothing needs you")
	u.until("w", events.ActivityIdle)

	p.Visit("agents/w")
	p.Fill(".prompt textarea", "say: I will find another way")
	p.Click(".prompt button")
	p.Sees(".turns li", "Turn 2", "Completed", "I will find another way")
	p.Sees(".screen", "I will find another way")
	p.Inspect("claude")

	p.Fill(".prompt textarea", "hang:")
	p.Activate(".prompt button")
	u.awaitHeard("hang:")
	p.Sees("h1", "Working")
	p.Activate("[data-key=interrupt]")
	p.Sees(".turns li", "Turn 3", "Interrupted")
	if exists(u.Work, "approved") || p.Eval("window.neverReloaded") != "true" {
		t.Error("the command ran, or the page was reloaded")
	}
}
