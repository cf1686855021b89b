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
)

// The states that an agent can report.
const (
	Idle    = "idle"
	Working = "working"
	Blocked = "blocked"
)

var (
	states   = []string{Idle, Working, Blocked}
	kinds    = []string{KindPermission, KindQuestion, KindTrust, KindAuth}
	outcomes = []string{Completed, Interrupted, Failed}
)

// Report is what an agent or its hook says through `muster report`.
type Report struct {
	// State is empty in a report that only adds to the turn.
	State string `json:"state,omitempty"`
	// Question goes with Blocked.
	Question Question `json:"question,omitzero"`
	// Turn is what is known of the turn that is ending.
	Turn Turn `json:"turn,omitzero"`
}

// Validate says what is wrong with a report, if anything.
func (r Report) Validate() error {
	asks := r.Question.Kind != "" || r.Question.Text != "" || len(r.Question.Options) > 0
	switch usage := r.Turn.Usage; {
	case asks && r.State != Blocked:
		return errors.New("a question goes with the state blocked")
	case usage.InputTokens < 0 || usage.OutputTokens < 0 || !(usage.CostUSD >= 0 && usage.CostUSD <= maxCostUSD):
		return fmt.Errorf("tokens are 0 or more, and a cost is from 0 to %d", maxCostUSD)
	}
	return cmp.Or(oneOf(r.State, states), oneOf(r.Question.Kind, kinds), oneOf(r.Turn.Outcome, outcomes))
}

// maxCostUSD keeps sums of costs finite, which JSON needs.
const maxCostUSD = 1_000_000

// FromHook maps a hook's JSON to a report. If no Hook fits, the report is empty.
func (r Rules) FromHook(input []byte) (Report, error) {
	var object map[string]json.RawMessage
	if err := json.Unmarshal(input, &object); err != nil {
		return Report{}, fmt.Errorf("a hook's input must be a JSON object: %w", err)
	}
	for _, h := range r.Hooks {
		if h.fits(input) {
			report := h.apply(input)
			return report, report.Validate()
		}
	}
	return Report{}, nil
}

func (h Hook) fits(input []byte) bool {
	for path, want := range h.When {
		if valueAt(input, path) != want {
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

func (h Hook) apply(input []byte) Report {
	fill := func(template string) string {
		return placeholder.ReplaceAllStringFunc(template, func(paths string) (value string) {
			for path := range strings.SplitSeq(strings.Trim(paths, "{}"), "|") {
				value = cmp.Or(value, valueAt(input, path))
			}
			return value
		})
	}
	number := func(template string) float64 {
		n, _ := strconv.ParseFloat(fill(template), 64) // A figure that is missing counts as 0.
		return n
	}
	return Report{
		State:    fill(h.State),
		Question: Question{Kind: fill(h.Kind), Text: fill(h.Question)},
		Turn: Turn{Outcome: fill(h.Outcome), Result: fill(h.Result), Usage: Usage{
			InputTokens: int64(number(h.InputTokens)), OutputTokens: int64(number(h.OutputTokens)), CostUSD: number(h.CostUSD),
		}},
	}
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
