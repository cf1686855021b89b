package dashboard_test

import (
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/muster/muster/events"
)

func TestAnAgentIsWatchedPromptedAndTypedToOnItsPage(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t, "lead")
	p.Visit("agents/lead")
	p.Sees("h1", "lead", "Idle")
	p.Sees(".screen", "ready")
	if colour := p.Eval("getComputedStyle(document.querySelector('.cells .row span')).color"); colour != "rgb(255, 128, 0)" {
		t.Errorf("the screen's first word has the colour %s", colour)
	}

	p.Fill(".prompt textarea", "spawn helper")
	p.Click(".prompt button")
	p.Sees(".turns li", "Turn 1", "Completed", "spawn helper", "1,200 tokens in")
	p.Sees(".family li", "helper")
	p.Sees(".screen", "heard [muster] spawn of helper") // Its mail has been typed, and cannot come between the keys below.
	p.Sees("aside", "Memory", "MiB")
	p.Sees(".steps", "ended a turn")

	// Watching is not attaching, and keys go nowhere until the keyboard has been taken.
	p.Click(".screen")
	p.Press("x")
	p.Click("[data-key=keyboard]")
	p.Sees("dialog", "The log records who attached")
	if attached := f.Events(events.TypeAgentAttached); len(attached) > 0 {
		t.Errorf("the page attached before it was told to: %+v", attached)
	}
	p.Activate("dialog .primary")
	p.Sees(".taken input:focus")
	p.Press("say hellx" + kb.Backspace + "o" + kb.Enter)
	p.Sees(".screen", "heard say hello")
	p.Sees(".turns li", "Completed", "heard say hello")
	p.Sees(".log", "heard say hello")
	p.Inspect("agent")
	p.Click("[data-key=keyboard]")
	p.Sees(".terminal", "Watching")
	if attached := f.Events(events.TypeAgentAttached); len(attached) != 1 || attached[0].Data.(*events.AgentAttached).Mode != events.AttachInteractive {
		t.Errorf("the log has %+v", attached)
	}

	p.Activate(".family a", "helper")
	p.Sees("h1", "helper")
	p.Sees(".family li", "lead", "Idle")
}

func TestAFailedAgentsPageHasItsResultAndItsWholeLog(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t)
	failed := f.Spawn("build", `echo the first line; seq 30000; echo the last line; echo half done >"$MUSTER_RESULT"; exit 7`)
	f.AwaitExit(failed.AgentID)
	p.Visit("agents/" + failed.AgentID)
	p.Sees(".verdict", "status 7")
	p.Sees(".result", "half done")
	p.Sees(".log", "the last line")
	p.Lacks(".log", "the first line")
	p.Lacks(".prompt, .screen")
	if p.Eval("document.querySelector('.log pre').getBoundingClientRect().bottom <= document.querySelector('.log').getBoundingClientRect().bottom + 1") != "true" {
		t.Error("the log did not open at its end")
	}
	p.Inspect("agent-failed")
	p.Activate("[data-key=earlier]")
	p.Sees(".log", "the first line", "\n15000\n", "the last line")
}
