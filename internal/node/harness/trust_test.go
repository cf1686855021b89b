package harness

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/muster/muster/internal/wire"
)

func TestOnlyAListedFolderIsTrusted(t *testing.T) {
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	const odd = `src/a"={x=1},"<é>\`
	for _, dir := range []string{"src/app", "src-other", "elsewhere/deep", odd} {
		if err := os.MkdirAll(filepath.Join(root, dir), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for link, target := range map[string]string{"src/out": "elsewhere/deep", "in": "src/app"} {
		if err := os.Symlink(filepath.Join(root, target), filepath.Join(root, link)); err != nil {
			t.Fatal(err)
		}
	}
	h := Harness{Command: Words{"agent"}, Trust: []string{root + "/src"}, TrustArgs: Words{"{cwd_json} = true"}, UntrustedArgs: Words{""}}
	for cwd, want := range map[string]string{
		"src": "src", "src/app": "src/app", "in": "src/app", odd: odd,
		".": "", "src-other": "", "src/../elsewhere": "", "src/out": "", "src/out/..": "",
	} {
		plan, failure := h.Plan(wire.Launch{Cwd: root + "/" + cwd})
		if failure != nil {
			t.Fatal(failure)
		}
		var trusted map[string]bool
		if _, err := toml.Decode(plan.Argv[1], &trusted); err != nil || len(trusted) > 1 || (len(trusted) == 1) != (want != "") || want != "" && !trusted[root+"/"+want] {
			t.Errorf("%s: got %q, %v", cwd, plan.Argv, err)
		}
	}
}

func TestAWorktreeIsTrustedBeforeItExists(t *testing.T) {
	h := Harness{Command: Words{"agent"}, TrustArgs: Words{"trusted"}}.InWorktree(filepath.Join(t.TempDir(), "trees", "fix"))
	if plan, failure := h.Plan(wire.Launch{Cwd: "sub"}); failure != nil || !slices.Contains(plan.Argv, "trusted") {
		t.Errorf("got %q, %v", plan.Argv, failure)
	}
}

func TestCodexsTitleIsNoResult(t *testing.T) {
	h, err := Preset("codex")
	if err != nil {
		t.Fatal(err)
	}
	for prompt, isTurn := range map[string]bool{"Generate a test": true, "Generate a concise, single-line task title of at most 36": false} {
		report, err := h.FromHook([]byte(`{"type":"agent-turn-complete","input-messages":["` + prompt + `"],"last-assistant-message":"words"}`))
		if err != nil || (report.Turn != nil) != isTurn {
			t.Errorf("%q: got %+v, %v", prompt, report, err)
		}
	}
}

func TestNoPresetLowersAGuard(t *testing.T) {
	guard := regexp.MustCompile(`(?i)danger|bypass|yolo|skip|trust|approv|permission|sandbox|full-auto|allowed`)
	for _, name := range PresetNames() {
		h, err := Preset(name)
		if err != nil {
			t.Fatal(err)
		}
		plan, failure := h.Plan(wire.Launch{Task: "a task"})
		if failure != nil || h.AllowArgs || len(h.AllowEnv) > 0 || h.ACPMode != "" || slices.ContainsFunc(plan.Argv, guard.MatchString) {
			t.Errorf("%s: %v, with the command line %s", name, failure, strings.Join(plan.Argv, " "))
		}
	}
}
