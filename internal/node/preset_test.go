package node

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/internal/node/harness"
)

func loadText(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadConfig(path)
}

func TestAPrintedPresetIsAConfigForTheSameHarness(t *testing.T) {
	equal(t, "presets", strings.Join(harness.PresetNames(), " "), "claude claude-once codex codex-once gemini")
	for _, name := range harness.PresetNames() {
		text, err := harness.PresetText(name)
		must(t, err)
		cfg, err := loadText(t, text)
		must(t, err)
		_, want, err := harness.Parse(name)
		must(t, err)
		equal(t, name+" is interactive", want.Interactive(), !strings.HasSuffix(name, "-once"))
		if want.Preset = ""; !reflect.DeepEqual(cfg.Harnesses[name], want) {
			t.Errorf("%s: got %+v, want %+v", name, cfg.Harnesses[name], want)
		}
	}
}

func TestAKeyReplacesOnlyThatOfItsPreset(t *testing.T) {
	cfg, err := loadText(t, `
[harness.mine]
Command = "/opt/claude --effort low"
preset = "claude"
check = []
reports_result = false
[[harness.mine.dialog]]
match = "Sure"
[harness.plain]
preset = "claude"
`)
	must(t, err)
	want, err := harness.Preset("claude")
	must(t, err)
	if !reflect.DeepEqual(cfg.Harnesses["plain"], want) {
		t.Errorf("the other harness changed: %+v", cfg.Harnesses["plain"])
	}
	got := cfg.Harnesses["mine"]
	if len(got.Dialogs) != 1 || got.Dialogs[0].Match != "Sure" || got.Dialogs[0].Kind != "" {
		t.Errorf("dialogs: %+v", got.Dialogs)
	}
	want.Command, want.Check, want.ReportsResult, want.Dialogs = harness.Words{"/opt/claude", "--effort", "low"}, nil, false, got.Dialogs
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestABadUseOfAPresetNamesItsFault(t *testing.T) {
	const plain = "[harness.w]\ncommand = 'w'\n"
	for text, want := range map[string]string{
		"[harness.w]\npreset = 'clod'":                                     "the presets are claude, ",
		"[harness.claude]\ncwd = '.'":                                      `add preset = "claude"`,
		"[harness.w]\npreset = 'gemini'\nterminal = true\nready = 'alive'": "set terminal = false",
		"[harness.w]\npreset = 'gemini'\nclose_stdin = true":               "needs its input",
		"[harness.w]\npreset = 'codex'\ntrust = ['']":                      "empty entry",
		"[harness.w]\npreset = 'codex'\ntrust_args = ['{cwd}']":            "write {cwd_json}",
		plain + "protocol = 'ACP'":                                         `must be "acp" or "json"`,
		plain + "protocol = 'json'\nclose_stdin = true":                    "go together",
		plain + "acp_mode = 'plan'":                                        "needs protocol",
		plain + "mail = 'no'":                                              `must be "on" or "off"`,
		plain + "idel = 'x'":                                               `did you mean "idle"`,
		plain + "[[harness.w.dialog]]\nmach = 'x'":                         `did you mean "match"`,
		plain + "[[harness.w.dialog]]\nmatch = 'x'\ncwd = '.'":             "belongs right under [harness.w]",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheFirstReleasesExampleStillLoads(t *testing.T) {
	cfg, err := LoadConfig("../../e2e/agents/testdata/first-release-node.toml")
	must(t, err)
	equal(t, "its claude is not the preset", slices.Equal(cfg.Harnesses["claude"].Command, []string{"claude"}) && cfg.Harnesses["claude"].BaseArgs == nil, true)
}
