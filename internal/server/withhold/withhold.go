// Package withhold keeps what agents wrote from tokens that have scopes and lack the scope logs:read.
//
// The rules go by type, and apply wherever a value of that type lies in a reply
// or an event. So a new route needs nothing of its own, and a new field that
// holds an agent's words needs one line here.
package withhold

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Notice stands in for a text that is withheld, so that it cannot be taken for an empty one.
const Notice = "[withheld: needs " + api.ScopeLogs + "]"

// Applies reports whether output is withheld from a reader. A nil one holds no token.
func Applies(reader *projections.Principal) bool {
	return reader != nil && !reader.Has(api.ScopeLogs)
}

// From returns v as a reader of this store may see it. It never changes v, which others may share.
func From[T any](reader *projections.Principal, store *projections.Store, v T) T {
	if !Applies(reader) {
		return v
	}
	shown := v // This keeps v itself off the heap for other readers.
	censor{store}.walk(reflect.ValueOf(&shown).Elem())
	return shown
}

// FromRefusal is [From] for the refusal of a request, which may be nil.
func FromRefusal(reader *projections.Principal, refusal *fault.Error) *fault.Error {
	// These two quote an agent only as an invocation's failure. As refusals they say what the caller got wrong.
	if refusal == nil || refusal.Code == fault.InvalidRequest || refusal.Code == fault.QuestionGone {
		return refusal
	}
	return From(reader, nil, refusal)
}

type censor struct{ store *projections.Store }

// walk makes v a deep copy of itself, and hides the output in each struct of the copy.
func (c censor) walk(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanSet() {
				c.walk(field)
			}
		}
		c.hide(v.Addr().Interface())
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(c.copyOf(v.Elem()).Addr())
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(c.copyOf(v.Elem()))
		}
	case reflect.Slice:
		if v.Len() > 0 && v.Type().Elem().Kind() != reflect.Uint8 {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
			for i := range v.Len() {
				c.walk(v.Index(i))
			}
		}
	case reflect.Map:
		if v.Len() > 0 {
			entries := reflect.MakeMapWithSize(v.Type(), v.Len())
			for key, value := range v.Seq2() {
				entries.SetMapIndex(key, c.copyOf(value))
			}
			v.Set(entries)
		}
	default:
	}
}

func (c censor) copyOf(v reflect.Value) reflect.Value {
	out := reflect.New(v.Type()).Elem()
	out.Set(v)
	c.walk(out)
	return out
}

// quoting are the failures whose message may quote an agent: its question, its error or its result.
var quoting = []fault.Code{
	fault.SpawnFailed, fault.SpawnNotReady, fault.TurnFailed, fault.TurnTimeout, fault.AttemptFailed,
	fault.InputNotTaken, fault.InvalidAnswer, fault.QuestionGone, fault.InvalidRequest,
}

// hide applies the rule for one struct, whose fields have had theirs.
func (c censor) hide(pointer any) {
	switch v := pointer.(type) {
	case *fault.Error:
		if blank(&v.LogTail); slices.Contains(quoting, v.Code) {
			blank(&v.Message)
		}
	case *events.AgentExited:
		// The detail of a limit is muster's own. Any other may say what the agent asked or answered.
		if blank(&v.LogTail, &v.Result); v.Reason != events.ExitTimedOut && v.Reason != events.ExitOutOfMemory {
			blank(&v.Detail)
		}
	case *events.Turn:
		blank(&v.Result, &v.Detail)
	case *events.Question:
		blank(&v.Text)
		v.Options = nil
	case *events.JobEnded:
		blank(&v.Result)
	case *api.AgentJob:
		blank(&v.Result)
	case *events.InvocationRequested:
		if v.Spawn != nil && v.Spawn.JobID != "" {
			v.Input = withoutTask(v.Input)
		}
	case *events.InvocationCompleted:
		v.Output = c.output(v.Action, v.Output)
	case *api.Invocation:
		if v.Output = c.output(v.Action, v.Output); v.Failure != nil {
			v.Error = new(v.Failure.Error())
		}
		if v.Action == events.ActionSpawn && c.mayBeAttempt(v.ID) {
			v.Input = withoutTask(v.Input)
		}
	}
}

func blank(texts ...*string) {
	for _, text := range texts {
		if *text != "" {
			*text = Notice
		}
	}
}

// output hides the turn in a prompt's output. No other action's has an agent's output in it.
func (c censor) output(action string, output json.RawMessage) json.RawMessage {
	if action != events.ActionPrompt || len(output) == 0 || string(output) == "null" {
		return output
	}
	var prompt api.PromptOutput
	if json.Unmarshal(output, &prompt) != nil {
		return nil
	}
	c.hide(&prompt.Turn)
	return wire.JSON(prompt)
}

// mayBeAttempt reports whether a spawn is a job's attempt, or cannot be shown not to be.
func (c censor) mayBeAttempt(invocationID string) bool {
	v, err := c.store.Invocation(invocationID)
	return err != nil || v.Spawn != nil && v.Spawn.JobID != ""
}

// withoutTask hides the task of a job's attempt, which may have the results of other jobs filled in.
func withoutTask(input json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) != nil {
		return nil
	}
	if fields["task"] != nil {
		fields["task"] = wire.JSON(Notice)
	}
	return wire.JSON(fields)
}
