package reconciler

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/steering"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// observed records what a node has seen one of its agents do. The node sends an
// observation until it is answered, so one that the log already has is dropped.
func (r *Reconciler) observed(n *projections.Node, f *wire.Observed) *fault.Error {
	a := r.tx.Agent(f.AgentID)
	switch {
	case a == nil:
		return projections.NoSuchAgent(f.AgentID)
	case a.NodeID != n.ID:
		return fault.New(fault.NodeIDMismatch, "%s is not an agent of node %s", a.ID, n.Name)
	case len(f.Observations) > wire.MaxObservations:
		return fault.New(fault.TooLarge, "a frame holds at most %d observations", wire.MaxObservations)
	case !a.OnRoster():
		return nil // nothing is said of an agent after its exit
	}
	for _, seen := range f.Observations {
		if seen.Seq <= r.activity(a.ID).Report {
			continue
		}
		seen = r.tx.MaskObservation(a, seen)
		if seen.Turn != nil {
			r.recordTurn(a, seen)
		}
		if seen.State != "" {
			r.recordState(a, seen)
		}
	}
	return nil
}

func (r *Reconciler) activity(agentID string) steering.Activity {
	if now := r.tx.Agent(agentID).Activity; now != nil {
		return *now
	}
	return steering.Activity{Activity: events.Activity{State: events.ActivityUnknown}}
}

// recordTurn also ends the prompt that began the turn, in the same commit.
func (r *Reconciler) recordTurn(a *projections.Agent, seen wire.Observation) {
	ended := &events.AgentTurnEnded{AgentRef: a.Ref(), Turn: boundedTurn(*seen.Turn), Report: seen.Seq}
	prompt := r.tx.Invocation(seen.PromptID)
	if prompt == nil || prompt.Action != events.ActionPrompt || prompt.AgentID != a.ID {
		r.tx.Emit(a.Cause, ended)
		return
	}
	ended.PromptID = prompt.InvocationID
	r.tx.Emit(prompt.Cause, ended)
	switch {
	case !prompt.Open():
	case ended.Outcome == events.TurnFailed:
		why := cmp.Or(ended.Detail, clip.Head(ended.Result, wire.MaxTextBytes), "it did not say why")
		r.tx.Fail(prompt, fault.New(fault.TurnFailed, "the turn of %s failed: %s", a.Name, why))
	default:
		r.tx.Complete(prompt, wire.JSON(api.PromptOutput{Turn: ended.Turn}))
	}
}

func boundedTurn(t events.Turn) events.Turn {
	t.ResultCut = t.ResultCut || len(t.Result) > api.MaxResultBytes
	t.Result, t.Detail = clip.Head(t.Result, api.MaxResultBytes), clip.Head(t.Detail, wire.MaxTextBytes)
	if t.Outcome != events.TurnCompleted && t.Outcome != events.TurnInterrupted {
		t.Outcome = events.TurnFailed // what is not known to be a success is not shown as one
	}
	return t
}

// recordState emits an event only if the activity differs from the last one recorded.
func (r *Reconciler) recordState(a *projections.Agent, seen wire.Observation) {
	before := r.activity(a.ID)
	changed := &events.AgentActivityChanged{AgentRef: a.Ref(), Activity: evidence(seen), Previous: before.State, Report: seen.Seq}
	same := changed.State == before.State
	if q := changed.Question; q != nil {
		changed.Dialog = seen.Dialog.Number
		if same = same && changed.Dialog == before.Dialog; same {
			q.ID = before.Question.ID
		} else {
			q.ID = r.tx.NewID("qst")
		}
	}
	changed.Since = before.Since
	if !same {
		// The new state must not begin before the previous one did, whatever the node's clock has done.
		age := min(seen.AgeMs, r.tx.Wall.Sub(cmp.Or(before.Since, a.CreatedAt).Time).Milliseconds())
		changed.Since = events.At(r.tx.Wall.Add(-decide.Ms(max(0, age))))
	}
	if !same || changed.Source != before.Source || !reflect.DeepEqual(changed.Question, before.Question) {
		r.tx.Emit(a.Cause, changed)
	}
}

// evidence returns the activity that an observation shows. A state counts only
// with its source, and a blocked agent only with its question.
func evidence(seen wire.Observation) events.Activity {
	known := slices.Contains([]events.ActivityState{events.ActivityWorking, events.ActivityIdle, events.ActivityBlocked}, seen.State)
	if !known || seen.Source == "" || seen.State == events.ActivityBlocked && seen.Dialog == nil {
		return events.Activity{State: events.ActivityUnknown}
	}
	now := events.Activity{State: seen.State, Source: events.ActivitySource(clip.Head(string(seen.Source), api.MaxNameBytes))}
	if seen.State == events.ActivityBlocked {
		now.Question = boundedQuestion(seen.Dialog)
	}
	return now
}

func boundedQuestion(d *wire.Dialog) *events.Question {
	q := &events.Question{Kind: d.Kind, Text: d.Text}
	if !slices.Contains([]events.QuestionKind{events.KindPermission, events.KindTrust, events.KindAuth}, d.Kind) {
		q.Kind = events.KindQuestion // in particular, an agent cannot pass for a job that asks for approval
	}
	// Whoever decides must see that there is more than they were shown.
	const cut = "… [cut]"
	if len(q.Text) > wire.MaxQuestionBytes {
		q.Text = clip.Head(q.Text, wire.MaxQuestionBytes-len(cut)) + cut
	}
	for _, option := range d.Options[:min(len(d.Options), wire.MaxOptions)] {
		q.Options = append(q.Options, clip.Head(option, wire.MaxOptionBytes))
	}
	return q
}
