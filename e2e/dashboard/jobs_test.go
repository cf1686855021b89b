package dashboard_test

import (
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestAWorkflowIsFollowedRetriedApprovedAndCancelled(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t)
	job := func(key, script string, needs ...string) api.JobInput {
		return api.JobInput{Key: key, Spawn: rig.Script("", script), Needs: needs}
	}
	tests, merge := job("test", "echo 2 tests failed; test -e "+f.Path("mended"), "build"), job("merge", "exec sleep 600", "test", "review", "build", "lint")
	tests.Attempts, tests.BackoffMs, merge.Approval = 2, new(int64(1)), true
	p.Visit("workflows")
	p.Sees("main", "No workflows yet")
	_, err := f.Client.SubmitWorkflow(f.Context(), api.WorkflowInput{Key: "T12", Name: "ticket", Jobs: []api.JobInput{
		job("build", "true"), tests, job("review", `echo looks right >"$MUSTER_RESULT"`, "build"), job("lint", "true"), merge,
	}})
	f.check(err)
	p.Sees("tr", "T12", "Failed", "3 completed, 1 failed, 1 skipped")
	p.Inspect("workflows")

	p.Activate("tr a", "T12")
	p.Sees(".tile[aria-pressed=true]", "test", "Failed", "attempt 2")
	p.Sees(".turns li", "Attempt 2", "Failed", "on alpha")
	p.Sees(".log", "2 tests failed")
	// merge needs build too, and that follows from its other needs. The edge from lint has a place of its own in the middle layer.
	if shape := p.Eval("[...document.querySelectorAll('.layer')].map(l => l.children.length) + ' ' + document.querySelectorAll('.edges path').length"); shape != "2,3,1 6" {
		t.Errorf("the graph's layers and edges are %s", shape)
	}
	p.Inspect("workflow")
	p.Click(".tile strong", "review")
	p.Sees(".result", "looks right")

	f.WriteFile("mended", "")
	p.Click(".heading button", "Retry")
	p.Activate("dialog .primary")
	p.Sees(".tile", "merge", "Needs approval")
	approval := f.onlyQuestion()
	p.Sees(cardOf(approval), "T12/merge", "exec sleep 600", "looks right")
	p.Inspect("workflow-approval")
	pressOn(p, approval, "allow")
	p.Sees(".tile", "merge", "Running")

	p.Click(".heading button", "Cancel")
	p.Fill("dialog [name=reason]", "not today")
	p.Activate("dialog .danger")
	p.Sees("h1", "T12", "Cancelled")
	p.Visit("jobs")
	p.Sees("tr", "T12/merge", "Cancelled", "not today")
	p.Inspect("jobs")
	p.Activate("tr a", "T12/test")
	p.Sees(".turns li", "Attempt 3", "Completed")
	p.Sees(".steps", "was opened again")
	p.Inspect("job")
}

func TestAKeyIsOfferedRetryAndCancelByItsScopes(t *testing.T) {
	t.Parallel()
	w, p := open(t)
	w.Node("alpha")
	for _, job := range []api.JobInput{{Key: "broken", Spawn: rig.Script("", "exit 7")}, {Key: "gate", Approval: true, Spawn: rig.Script("", "true")}} {
		_, err := w.Client.SubmitJob(w.Context(), job)
		must(t, err)
	}
	for scope, offered := range map[string]string{api.ScopeSpawn: "Retry", api.ScopeRelease: "Cancel"} {
		key, err := w.Client.CreateKey(w.Context(), api.NewKey{Name: offered, Scopes: []string{api.ScopeActivity, scope}})
		must(t, err)
		p.SignIn(key.Token)
		p.Visit("jobs")
		p.Sees("tr", "broken", "Failed")
		if got := p.Eval("[...document.querySelectorAll('tr button')].map(button => button.textContent)"); got != offered {
			t.Errorf("a key with %s is offered %q", scope, got)
		}
		p.Activate("button", "Sign out")
	}
}

func TestAPastMomentShowsWhatWaitedThenAndOffersNothing(t *testing.T) {
	t.Parallel()
	f, p := openTalkers(t, "w1")
	_, err := f.Client.SubmitWorkflow(f.Context(), api.WorkflowInput{Key: "T1", Jobs: []api.JobInput{{Key: "merge", Approval: true, Spawn: rig.Script("", "true")}}})
	f.check(err)
	question := f.block("w1", "run make deploy")
	asked := f.Events(events.TypeAgentActivityChanged)
	at := "?at=" + asked[len(asked)-1].Time.UTC().Format(time.RFC3339Nano)
	p.Visit("needs")
	pressOn(p, question, "deny")
	f.lastResult("w1")
	pressOn(p, f.onlyQuestion(), "allow")
	p.Until("!document.title.startsWith('(')")

	const controls = "main :is(button:not(.tile, .switch), textarea, .screen)"
	p.Visit("needs" + at)
	p.Sees(cardOf(question)+":not(.over)", "make deploy")
	p.Sees(".question", "T1/merge")
	p.Lacks(controls)
	p.Activate(".question a", "w1")
	p.Sees("h1", "w1", "Blocked")
	p.Sees(".turns li", "Prompt", "Open")
	p.Lacks(".turns li", "Turn 1")
	p.Lacks(controls)
	p.Inspect("agent-past")
	p.Visit("workflows/T1" + at)
	p.Sees(".tile", "merge", "Needs approval")
	p.Lacks(controls)
}
