package driver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// What an agent may say of itself.
var (
	states   = []events.ActivityState{events.ActivityIdle, events.ActivityWorking, events.ActivityBlocked}
	kinds    = []events.QuestionKind{events.KindPermission, events.KindQuestion, events.KindTrust, events.KindAuth}
	outcomes = []events.TurnOutcome{events.TurnCompleted, events.TurnInterrupted, events.TurnFailed}
)

// CheckReport says what is wrong with a report, if anything. One without a state only adds to the turn.
func CheckReport(r api.Report) error {
	asks, turn := r.Kind != "" || r.Text != "" || len(r.Options) > 0, cmp.Or(r.Turn, &events.Turn{})
	switch usage := turn.Usage; {
	case asks && r.State != events.ActivityBlocked:
		return errors.New("a question goes with the state blocked")
	case usage.InputTokens < 0 || usage.OutputTokens < 0 || !(usage.CostUSD >= 0 && usage.CostUSD <= maxCostUSD):
		return fmt.Errorf("tokens are 0 or more, and a cost is from 0 to %d", maxCostUSD)
	}
	return cmp.Or(oneOf(r.State, states), oneOf(r.Kind, kinds), oneOf(turn.Outcome, outcomes))
}

// maxCostUSD keeps sums of costs finite, which JSON needs.
const maxCostUSD = 1_000_000

// FromHook maps a hook's JSON to a report. If no Hook fits, the report is empty.
func (r Rules) FromHook(input []byte) (api.Report, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(input, &object); err != nil {
		return api.Report{}, fmt.Errorf("a hook's input must be a JSON object: %w", err)
	}
	for _, h := range r.Hooks {
		if h.fits(input) {
			report := h.apply(input)
			return report, CheckReport(report)
		}
	}
	return api.Report{}, nil
}

func (h Hook) fits(input []byte) bool {
	for path, want := range h.When {
		got := valueAt(input, path)
		if start, open := strings.CutSuffix(want, "*"); got != want && (!open || !strings.HasPrefix(got, start)) {
			return false
		}
	}
	return true
}

var placeholder = regexp.MustCompile(`\{[\w.|-]+\}`)

// fixed returns a template if it has no placeholder, and otherwise nothing.
func fixed(template string) string {
	if placeholder.MatchString(template) {
		return ""
	}
	return template
}

func (h Hook) apply(input []byte) api.Report {
	fill := func(template string) string {
		return placeholder.ReplaceAllStringFunc(template, func(paths string) (value string) {
			for path := range strings.SplitSeq(strings.Trim(paths, "{}"), "|") {
				value = cmp.Or(value, valueAt(input, path))
			}
			return value
		})
	}
	number := func(template string) (sum float64) {
		for term := range strings.SplitSeq(template, "+") {
			n, _ := strconv.ParseFloat(strings.TrimSpace(fill(term)), 64) // A figure that is missing counts as 0.
			sum += n
		}
		return sum
	}
	report := api.Report{State: events.ActivityState(fill(h.State)), Kind: events.QuestionKind(fill(h.Kind)), Text: fill(h.Question)}
	if h.Outcome+h.Result+h.Detail+h.InputTokens+h.OutputTokens+h.CostUSD != "" {
		report.Turn = &events.Turn{Outcome: events.TurnOutcome(fill(h.Outcome)), Result: fill(h.Result), Detail: fill(h.Detail), Usage: events.Usage{
			InputTokens: int64(number(h.InputTokens)), OutputTokens: int64(number(h.OutputTokens)), CostUSD: number(h.CostUSD),
		}}
	}
	return report
}

// valueAt follows a path of keys and indexes. It gives a string as its text,
// null or a missing value as nothing, and anything else as JSON.
func valueAt(value json.RawMessage, path string) string {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		var array []json.RawMessage
		if json.Unmarshal(value, &object) == nil {
			value = object[step]
		} else if i, err := strconv.Atoi(step); err == nil && json.Unmarshal(value, &array) == nil && i >= 0 && i < len(array) {
			value = array[i]
		} else {
			return ""
		}
	}
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(bytes.TrimSpace(value))
}
