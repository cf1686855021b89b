package verify_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/wire"
)

type changed = events.AgentActivityChanged

func idle(report uint64, previous events.ActivityState) *changed {
	return &changed{AgentRef: ref("a"), Activity: events.Activity{State: events.ActivityIdle, Source: events.SourceTerminal}, Previous: previous, Report: report}
}

// asks has the agent a ask its first question, qst_1, in dialog 1.
func asks() *changed {
	return with(idle(1, events.ActivityUnknown), func(d *changed) {
		d.State, d.Dialog, d.Question = events.ActivityBlocked, 1, &events.Question{ID: "qst_1", Kind: events.KindPermission}
	})
}

func asksAgain(questionID string, dialog uint64) *changed {
	return with(asks(), func(d *changed) {
		d.Previous, d.Report, d.Question.ID, d.Dialog = events.ActivityBlocked, 2, questionID, dialog
	})
}

func steer(id, action string) *requested {
	about := events.InvocationRef{InvocationID: id, Action: action, AgentID: "agt_a", AgentName: "a", NodeID: n1.NodeID}
	return &requested{InvocationRef: about, DeadlineMs: 30_000, Steer: &events.SteerTerms{}}
}

func answer(id, text string) *requested {
	return with(steer(id, events.ActionAnswer), func(r *requested) {
		r.Input, r.Steer = wire.JSON(api.AnswerInput{Answer: text}), &events.SteerTerms{QuestionID: "qst_1", Dialog: 1}
	})
}

func turn(promptID, result string) *events.AgentTurnEnded {
	return &events.AgentTurnEnded{AgentRef: ref("a"), Turn: events.Turn{Outcome: events.TurnCompleted, Result: result}, PromptID: promptID, Report: 1}
}

func prompted(result string) *events.InvocationCompleted {
	return &events.InvocationCompleted{InvocationRef: steer("p", events.ActionPrompt).InvocationRef, Output: wire.JSON(turn("", result).Turn)}
}

func TestSteeringThatKeepsThePromisesHasNoFindings(t *testing.T) {
	by := func(caller string) func(*requested) { return func(r *requested) { r.CallerID = caller } }
	family := newLog().running("top")
	for _, child := range [][2]string{{"middle", "agt_top"}, {"a", "agt_middle"}} {
		family.commit(with(spawn(child[0]), by(child[1])), dispatched(child[0])).commit(registered(child[0]))
	}
	family.wait(2*time.Second).commit(started("middle"), spawned("middle"), exited("middle", events.ExitCrashed))

	for name, l := range map[string]*log{
		"a turn and a state in one report": newLog().running("a").commit(steer("p", events.ActionPrompt)).commit(turn("p", "x"), prompted("x"), idle(1, events.ActivityUnknown)),
		"fuller text":                      newLog().running("a").commit(asks()).commit(asksAgain("qst_1", 1)).commit(answer("x", api.Allow)),
		"a grandparent's answer":           family.commit(asks()).commit(with(answer("x", api.Deny), by("agt_top"))),
	} {
		if r := l.check(); len(r.Findings) > 0 {
			t.Errorf("%s: %v", name, r.Findings)
		}
	}
}

func TestEachFaultOfSteeringIsFound(t *testing.T) {
	running := func() *log { return newLog().running("a") }
	asking := func() *log { return running().commit(asks()) }
	prompting := func() *log { return running().commit(steer("p", events.ActionPrompt)) }
	for _, c := range []struct {
		check verify.Check
		says  string
		log   *log
	}{
		{verify.Activity, "no source says so", running().commit(with(asks(), func(d *changed) { d.Source = "" }))},
		{verify.Activity, "has a question", running().commit(with(asks(), func(d *changed) { d.Question = nil }))},
		{verify.Activity, "was blocked, not unknown", asking().commit(idle(2, events.ActivityUnknown))},
		{verify.Activity, "recorded twice", asking().commit(idle(1, events.ActivityBlocked))},
		{verify.Activity, "recorded twice", running().commit(turn("", "x")).commit(turn("", "x"))},
		{verify.Activity, "is both qst_1 and qst_2", asking().commit(asksAgain("qst_2", 1))},
		{verify.Activity, "node is offline", running().commit(offline()).commit(asks())},
		{verify.Activity, "has exited already", running().commit(exited("a", events.ExitCrashed)).commit(asks())},
		{verify.Activity, "is no prompt", running().commit(turn("p", "x"))},
		{verify.Activity, "not with a turn of its own", prompting().commit(prompted("x"))},
		{verify.Activity, "not with a turn of its own", prompting().commit(turn("p", "x"), prompted("y"))},
		{verify.EndsOnce, "stays open", prompting().commit(turn("p", "x"))},
		{verify.Answers, "passed from dialog 1 to dialog 2", asking().commit(asksAgain("qst_1", 2))},
		{verify.Answers, "is not asking", asking().commit(asksAgain("qst_2", 2)).commit(answer("x", api.Allow))},
		{verify.Answers, "which x is answering", asking().commit(answer("x", api.Allow), answer("y", api.Deny))},
		{verify.Answers, "is free text", asking().commit(answer("x", "No, do not"))},
		{verify.Answers, "not its ancestor", asking().commit(with(answer("x", api.Allow), func(r *requested) { r.CallerID = "agt_a" }))},
		{verify.Answers, "not its ancestor", running().running("b").commit(&events.AgentAttached{AgentRef: ref("a"), CallerID: "agt_b"})},
	} {
		if found := c.log.check().Findings; len(found) != 1 || found[0].Check != c.check || !strings.Contains(found[0].Message, c.says) {
			t.Errorf("want one finding of %s that says %q, got %v", c.check, c.says, found)
		}
	}
}
