package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

// withCodex returns a rig whose only coding agent is a stand-in for a Codex that is logged out.
func withCodex(t *testing.T) *rig.Rig {
	t.Parallel()
	r := rig.New(t)
	if err := os.Chmod(r.WriteFile("codex", "#!/bin/sh\necho 'Not logged in'; exit 1\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	r.Env = []string{"PATH=" + r.Dir + ":" + rig.ToolPath()}
	return r
}

func TestDevOffersThePresetsThatAreInstalled(t *testing.T) {
	dev := withCodex(t).Command("dev", "--listen", "127.0.0.1:0").Start()
	dev.AwaitOutput("with the harnesses: codex, codex-once, sh.")
	dev.AwaitOutput("spawn codex --name w1")
	dev.Stop()
}

func TestDoctorSaysWhatToDo(t *testing.T) {
	r := withCodex(t)
	survey := r.Command("node", "doctor").Run()
	for _, want := range []string{"claude: not installed", "To fix it: npm install", "codex: not logged in", "To fix it: run `codex login`"} {
		if survey.Status != 1 || !strings.Contains(survey.Stdout, want) {
			t.Errorf("got status %d, want 1 and %q", survey.Status, want)
		}
	}
	config := r.WriteFile("node.toml", "[harness.mine]\npreset = 'codex'\nlogin_check = []\n")
	if got := r.Command("node", "doctor", "--config", config).Run(); got.Status != 0 || got.Stdout != "mine: installed, at "+r.Path("codex")+"\n" {
		t.Errorf("with no login check: %+v", got)
	}
	if got := r.Command("node", "doctor", "--config", config, "--harness", "gemini", "--json").Run(); got.Status != 1 || !strings.Contains(got.Stdout, `"finding":"not installed"`) {
		t.Errorf("with one harness missing: %+v", got)
	}
}

func TestAPrintedPresetCanBeLoaded(t *testing.T) {
	r := withCodex(t)
	config := r.WriteFile("node.toml", r.Command("node", "presets", "codex").Run().Stdout)
	if got := r.Command("node", "doctor", "--config", config).Run(); !strings.HasPrefix(got.Stdout, "codex: not logged in") {
		t.Errorf("got %+v", got)
	}
	if got := r.Command("node", "presets", "codx").Run(); got.Status != 2 || !strings.Contains(got.Stderr, "the presets are claude") {
		t.Errorf("an unknown preset: %+v", got)
	}
}
