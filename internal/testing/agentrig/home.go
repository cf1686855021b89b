package agentrig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/muster/muster/internal/testing/rig"
)

// Home is a scratch home directory in which each agent is set up as a user would have it after a first run.
type Home struct {
	// Work is a git repository with one commit, which all three agents trust. They trust no other folder.
	Work string
	// Variables put the agents and muster on the PATH, and give the agents their dummy keys.
	Variables []string
}

// The settings below send each program to the stub, turn off what calls out, and keep its permission dialogs on.
const (
	claudeState    = `{"hasCompletedOnboarding": true, "hasSeenAutoDefaultNudge": true, "projects": {%q: {"hasTrustDialogAccepted": true}}}`
	claudeSettings = `{
  "permissions": {"defaultMode": "default"},
  "env": {
    "DISABLE_TELEMETRY": "1", "DISABLE_AUTOUPDATER": "1", "DISABLE_ERROR_REPORTING": "1", "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1"
  }
}`
	codexConfig = `model = "stub"
model_provider = "stub"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = { plugins = false, apps = false, daemon_updates = false }

[model_providers.stub]
name = "stub"
base_url = "%s/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects.%q]
trust_level = "trusted"
`
	codexLogin     = `{"auth_mode": "apikey", "OPENAI_API_KEY": "dummy"}`
	geminiSettings = `{
  "model": {"name": "gemini-2.5-flash"},
  "security": {"auth": {"selectedType": "gemini-api-key"}},
  "privacy": {"usageStatisticsEnabled": false},
  "telemetry": {"enabled": false},
  "general": {"enableAutoUpdate": false}
}`
	geminiTrust = `{%q: "TRUST_FOLDER"}`
	gitConfig   = "[user]\nname = muster\nemail = muster@example.com\n[init]\ndefaultBranch = main\n"
)

// NewHome fills dir. It refuses to do so where the agents could reach a network.
func NewHome(dir, programs, muster, modelURL string) (Home, error) {
	if err := checkIsolated(); err != nil {
		return Home{}, err
	}
	work, bin := filepath.Join(dir, "work"), filepath.Join(dir, "bin")
	for name, content := range map[string]string{
		".claude.json":                fmt.Sprintf(claudeState, work),
		".claude/settings.json":       claudeSettings,
		".codex/config.toml":          fmt.Sprintf(codexConfig, modelURL, work),
		".codex/auth.json":            codexLogin,
		".gemini/settings.json":       geminiSettings,
		".gemini/trustedFolders.json": fmt.Sprintf(geminiTrust, work),
		".gitconfig":                  gitConfig,
		"tmp/.keep":                   "",
		"work/README.md":              "A project for an agent to work on.\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return Home{}, err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return Home{}, err
		}
	}
	if err := linkPrograms(bin, programs, muster); err != nil {
		return Home{}, err
	}
	git := exec.Command("sh", "-c", "git init -q && git add . && git commit -qm 'Start the project'")
	git.Dir, git.Env = work, []string{"HOME=" + dir, "PATH=" + rig.ToolPath()}
	if out, err := git.CombinedOutput(); err != nil {
		return Home{}, fmt.Errorf("making a repository: %w: %s", err, out)
	}
	return Home{Work: work, Variables: []string{
		"PATH=" + bin + ":" + rig.ToolPath(),
		"TMPDIR=" + filepath.Join(dir, "tmp"), // Codex will not keep its helper programs in a home that is under TMPDIR.
		"ANTHROPIC_BASE_URL=" + modelURL, "ANTHROPIC_AUTH_TOKEN=dummy",
		"GOOGLE_GEMINI_BASE_URL=" + modelURL, "GEMINI_API_KEY=dummy",
	}}, nil
}

func linkPrograms(bin, programs, muster string) error {
	if err := os.MkdirAll(bin, 0o700); err != nil {
		return err
	}
	for _, name := range rig.AgentPrograms {
		installed := filepath.Join(programs, "node_modules", ".bin", name)
		if _, err := os.Stat(installed); err != nil || !filepath.IsAbs(installed) {
			return fmt.Errorf("%s is not installed: set %s=$(e2e/agents/install)", installed, ProgramsVariable)
		}
		if err := os.Symlink(installed, filepath.Join(bin, name)); err != nil {
			return err
		}
	}
	return os.Symlink(muster, filepath.Join(bin, "muster"))
}
