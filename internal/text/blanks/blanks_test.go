package blanks_test

import (
	"strings"
	"testing"

	"github.com/muster/muster/internal/text/blanks"
)

func always(value string) func(string) string { return func(string) string { return value } }

func TestWhatIsABlank(t *testing.T) {
	for text, want := range map[string]string{
		"Fix {{inputs.ticket}}.":                  "Fix I.",
		"{{ inputs.a }}{{\tjobs.b-1.result\n}}":   "IR",
		"{{\u00a0inputs.größe\u00a0}}":            "I",
		"{{{inputs.a}}}":                          "{I}",
		`style={{color: 1}} {{name}} {{ .Go }}`:   `style={{color: 1}} {{name}} {{ .Go }}`,
		`{{"{{"}} github.ref }} {{"{{"}}jobs.a}}`: `{{ github.ref }} {{jobs.a}}`,
	} {
		parsed, err := blanks.Parse(text)
		if got := parsed.Fill(blanks.Input, always("I")).Fill(blanks.Result, always("R")).Plain(); err != nil || got != want {
			t.Errorf("%q gave %q (%v), want %q", text, got, err, want)
		}
	}
}

func TestASlipIsRefused(t *testing.T) {
	for _, text := range []string{"{{input.ticket}}", "{{jobs.a}}", "{{jobs.a.output}}", "{{inputs.a.b}}", "{{Inputs.a}}"} {
		if _, err := blanks.Parse("see " + text); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

// FuzzTwoPassesAreOne holds the package's invariant: an input cannot smuggle in a blank.
func FuzzTwoPassesAreOne(f *testing.F) {
	f.Add("{{inputs.a}} {{jobs.b.result}}", "{{jobs.secret.result}}", "{{inputs.a}}")
	f.Add("{{inputs.a}}{jobs.b.result}}{{{jobs.b.result}}", "{", "")
	f.Add(`{{{inputs.a}}{{"{{"}}`, `{"{{"}}`, "x")
	f.Fuzz(func(t *testing.T, text, input, result string) {
		parsed, err := blanks.Parse(text)
		if err != nil {
			return
		}
		first := parsed.Fill(blanks.Input, always(input))
		stored, err := blanks.Parse(first.String())
		want := first.Fill(blanks.Result, always(result)).Plain()
		if got := stored.Fill(blanks.Result, always(result)).Plain(); err != nil || got != want {
			t.Errorf("stored as %q, it gave %q (%v), want %q", first.String(), got, err, want)
		}
	})
}
