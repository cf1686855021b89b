package driver

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/muster/muster/events"
)

// Rules say how to read one program and how to type to it. They are keys of a
// harness, which docs/agents.md describes. Patterns match the screen's text,
// where ^ and $ match at each line and \z at the end of the last.
type Rules struct {
	// Reports says that the program tells its state, by OSC 7501 or `muster report`.
	// Input then waits for its first word.
	Reports bool `toml:"reports" json:"reports,omitempty"`
	// ReportsResult says that a report brings each turn's result, so the end of a turn waits a little for it.
	ReportsResult bool `toml:"reports_result" json:"reports_result,omitempty"`

	Idle    string `toml:"idle" json:"idle,omitempty"`
	Working string `toml:"working" json:"working,omitempty"`
	// Blocked is short for a last Dialog that has only a pattern.
	Blocked string   `toml:"blocked" json:"blocked,omitempty"`
	Dialogs []Dialog `toml:"dialog" json:"dialogs,omitempty"`

	// AllowKeys and DenyKeys answer a permission whose Dialog has no keys of its own.
	AllowKeys     Keys `toml:"allow_keys" json:"allow_keys,omitempty"`
	DenyKeys      Keys `toml:"deny_keys" json:"deny_keys,omitempty"`
	InterruptKeys Keys `toml:"interrupt_keys" json:"interrupt_keys,omitempty"`
	// AnswerDelayMs is for a program that ignores keys just after it has drawn a dialog.
	AnswerDelayMs int64 `toml:"answer_delay_ms" json:"answer_delay_ms,omitempty"`
	// ClearKeys empty the input box. They are pressed before text if something may have been left there.
	ClearKeys Keys `toml:"clear_keys" json:"clear_keys,omitempty"`

	// Escapes are applied in order to all text that is typed.
	Escapes []Escape `toml:"escape" json:"escapes,omitempty"`
	// Hooks turn the JSON given to `muster report --hook` into a report. The first that fits is used.
	Hooks []Hook `toml:"hook" json:"hooks,omitempty"`
}

// Dialog is a screen at which the program waits for an answer. The first that matches is used.
type Dialog struct {
	// Match may have a group named text, which is then the question's text.
	Match string `toml:"match" json:"match"`
	// Kind defaults to what the program says, or else to a plain question.
	Kind      events.QuestionKind `toml:"kind" json:"kind,omitempty"`
	AllowKeys Keys                `toml:"allow_keys" json:"allow_keys,omitempty"`
	DenyKeys  Keys                `toml:"deny_keys" json:"deny_keys,omitempty"`
	// TextOption is a pattern for the numbered option that takes an answer in free text.
	TextOption string `toml:"text_option" json:"text_option,omitempty"`
	// TakesText says that the dialog takes free text as it stands.
	TakesText bool `toml:"takes_text" json:"takes_text,omitempty"`
}

// Escape rewrites text that the program would take for a command. Match is a
// pattern for the whole text, and Replace may refer to its groups as ${1}.
type Escape struct {
	Match   string `toml:"match" json:"match"`
	Replace string `toml:"replace" json:"replace"`
}

// Hook maps one kind of JSON object to a report. Every field but When is a
// template in which {a.b} stands for the value at that path, and {a|b} for the first that is there.
// A figure may be a sum, as in {a}+{b}.
type Hook struct {
	// When gives the value that each path must have. One that ends in * gives only its start.
	When         map[string]string `toml:"when" json:"when,omitempty"`
	State        string            `toml:"state" json:"state,omitempty"`
	Kind         string            `toml:"kind" json:"kind,omitempty"`
	Question     string            `toml:"question" json:"question,omitempty"`
	Outcome      string            `toml:"outcome" json:"outcome,omitempty"`
	Result       string            `toml:"result" json:"result,omitempty"`
	Detail       string            `toml:"detail" json:"detail,omitempty"`
	InputTokens  string            `toml:"input_tokens" json:"input_tokens,omitempty"`
	OutputTokens string            `toml:"output_tokens" json:"output_tokens,omitempty"`
	CostUSD      string            `toml:"cost_usd" json:"cost_usd,omitempty"`
}

// Pattern compiles a pattern for the screen. The empty one gives nil.
func Pattern(expr string) (*regexp.Regexp, error) {
	if expr == "" {
		return nil, nil
	}
	return regexp.Compile("(?m)" + expr)
}

// AllDialogs returns Dialogs, and then Blocked as one more.
func (r Rules) AllDialogs() []Dialog {
	if r.Blocked == "" {
		return r.Dialogs
	}
	return append(slices.Clone(r.Dialogs), Dialog{Match: r.Blocked})
}

// HasSource reports whether the rules name any way to learn what the agent is doing.
func (r Rules) HasSource() bool {
	return r.Reports || r.Idle != "" || r.Working != "" || len(r.AllDialogs()) > 0
}

// Validate names the first key that is wrong, if any is.
func (r Rules) Validate() error {
	var problems []error
	check := func(key string, err error) {
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
	}
	pattern := func(key, expr string, required bool) {
		_, err := regexp.Compile(expr)
		if expr == "" && required {
			err = errors.New("it needs a pattern")
		}
		check(key, err)
	}
	pattern("idle", r.Idle, false)
	pattern("working", r.Working, false)
	pattern("blocked", r.Blocked, false)
	check("allow_keys", r.AllowKeys.Validate())
	check("deny_keys", r.DenyKeys.Validate())
	check("interrupt_keys", r.InterruptKeys.Validate())
	check("clear_keys", r.ClearKeys.Validate())
	for _, d := range r.Dialogs {
		pattern("dialog.match", d.Match, true)
		pattern("dialog.text_option", d.TextOption, false)
		check("dialog.kind", oneOf(d.Kind, kinds))
		check("dialog.allow_keys", d.AllowKeys.Validate())
		check("dialog.deny_keys", d.DenyKeys.Validate())
	}
	for _, e := range r.Escapes {
		pattern("escape.match", e.Match, true)
	}
	for _, h := range r.Hooks {
		check("hook.state", oneOf(events.ActivityState(fixed(h.State)), states))
		check("hook.kind", oneOf(events.QuestionKind(fixed(h.Kind)), kinds))
		check("hook.outcome", oneOf(events.TurnOutcome(fixed(h.Outcome)), outcomes))
	}
	if len(problems) > 0 {
		return problems[0]
	}
	return nil
}

// oneOf admits the empty value too.
func oneOf[T ~string](value T, allowed []T) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%.64q is none of %q", value, allowed)
}
