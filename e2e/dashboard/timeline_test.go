package dashboard_test

import (
	"fmt"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/muster/muster/internal/testing/browser"
)

func TestTheTimelineShowsActivityAndLeadsToThePast(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	p.SignIn(w.Key)
	p.Visit("timeline?last=5+minutes")
	w.Spawn("busy", `for state in working idle "blocked --question Which?"; do
		"$MUSTER_BIN" report $state; until [ -e "`+w.Dir+`/${state%% *}" ]; do sleep 0.05; done; done`)
	p.Sees(".bar .span.working")
	w.WriteFile("working", "")
	p.Sees(".bar .span.idle")
	idle := time.Now()
	p.Until(fmt.Sprintf("Date.now() > %d", idle.UnixMilli()+1))
	w.WriteFile("idle", "")
	p.Sees(".bar:has(.working ~ .idle ~ .blocked)", "busy")
	w.Spawn("later", "exec sleep 600")
	p.Visit("agents")
	p.Sees("tr", "busy", "Blocked")

	t.Log("Every view shows the chosen moment, and offers nothing to do.")
	p.Visit("timeline?at=" + idle.UTC().Format("2006-01-02T15:04:05.000Z"))
	p.Sees(".moment", "looking at the past")
	p.Sees(".bar:has(.idle)", "busy")
	p.Lacks(".bar .blocked")
	p.Activate("nav a", "Agents")
	p.Sees("tr", "busy", "Idle")
	p.Lacks("tr", "later")
	p.Lacks("#spawn, tr button")
	p.Sees("#status", "Past")
	p.Inspect("past")
	p.Activate("nav a", "Nodes")
	p.Sees(".totals", "Agents1")
	p.Lacks("tr button")
	p.Activate("nav a", "Webhooks")
	p.Sees("main", "not kept for the past")
	p.Activate("[data-key=present]")
	p.Sees("#spawn")

	t.Log("A click on the axis chooses a moment. One from before the workspace is refused with the cause.")
	p.Visit("timeline?last=24+hours")
	p.Click(".ruler")
	p.Sees(".moment")
	p.Sees("main", "This cannot be shown")
	if hours := number(t, p, "(Date.now() - Date.parse(new URLSearchParams(location.hash).get('at'))) / 3600e3"); hours < 11.9 || hours > 12.1 {
		t.Errorf("the middle of 24 hours is %.2f hours ago", hours)
	}
}

func TestATypedMomentThatIsNotOneIsRefused(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	p.Zone("Europe/Berlin")
	p.SignIn(w.Key)
	p.Visit("timeline")
	told := p.Toasts()
	for typed, cause := range map[string]string{"2025-10-26T02:30": "came twice", "2025-03-30T02:30": "never came", "2999-01-01T00:00": "not come yet"} {
		p.Fill("#moment", typed)
		p.Activate(".when-form button")
		told(cause)
		p.Lacks(".moment")
	}
	p.Fill("#moment", "2025-10-26T01:30:15")
	p.Activate(".when-form button")
	p.Until("new URLSearchParams(location.hash.split('?')[1]).get('at') === '2025-10-25T23:30:15.000Z'")
	p.Sees("main", "before the workspace was made")
}

func TestAStoryOfAnotherDaySaysWhich(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	p.Eval("(now => Date.now = () => now() + 3 * 86400e3)(Date.now), 0")
	p.SignIn(w.Key)
	p.Visit("why/alpha")
	p.Sees(".steps li:first-child time small")
	p.Inspect("why-node")
}

func TestABarEndsAtTheExitAndNotAtItsReport(t *testing.T) {
	t.Parallel()
	w, p := open(t, "--lost-after", "never")
	node := w.Node("alpha")
	began := time.Now()
	agent := w.Spawn("brief", "exec sleep 600")
	node.Signal(syscall.SIGSTOP)
	w.KillPID(agent.PID)
	atMost := time.Since(began).Seconds()
	p.SignIn(w.Key)
	p.Visit("timeline?last=5+minutes")
	// Its bar goes on growing while the node cannot report the exit.
	const seconds = "parseFloat(document.querySelector('.bar .life')?.style.width) * 3"
	p.Until(fmt.Sprint(seconds, " > ", atMost+1))
	node.Signal(syscall.SIGCONT)
	ran := float64(w.AwaitExit(agent.AgentID).RanMs) / 1000
	p.Sees(".bar.bad", "brief")
	if drawn := number(t, p, seconds); drawn > ran+0.01 {
		t.Errorf("the bar is %.2f s long, and the process ran for %.2f s", drawn, ran)
	}
}

func number(t *testing.T, p *browser.Page, expression string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(p.Eval(expression), 64)
	must(t, err)
	return n
}
