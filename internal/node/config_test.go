package node

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
)

func load(t *testing.T, dir, text string) (Config, error) {
	path := filepath.Join(dir, "node.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadConfig(path)
}

func TestExampleConfigLoads(t *testing.T) {
	cfg, err := LoadConfig("../../examples/node.toml")
	must(t, err)
	_, err = cfg.complete()
	must(t, err)
	equal(t, "both are on a terminal", cfg.Harnesses["claude"].Terminal && cfg.Harnesses["codex"].Terminal, true)
}

func TestConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	const clean = `name = "büro"
url = "http://a:1 http://b:1"
data = "state"
lost_after = "never"
stop_after = "10m"
log_cap_mb = 2
[harness.w]
command = "./run.sh 'two words'"
env_file = "/etc/w.env"
`
	dir := t.TempDir()
	want := Config{
		Name: "büro", URLs: []string{"http://a:1", "http://b:1"}, DataDir: filepath.Join(dir, "state"),
		LostAfter: Never, StopAfter: 10 * time.Minute, LogCapBytes: 2 << 20,
		Harnesses: map[string]harness.Harness{"w": {Command: harness.Words{filepath.Join(dir, "run.sh"), "two words"}, EnvFile: "/etc/w.env"}},
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	must(t, err)
	for _, text := range []string{clean, "\uFEFF" + crlf, utf16} {
		got, err := load(t, dir, text)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.20q gives %+v, %v", text, got, err)
		}
	}
}

func TestBadConfigNamesItsFault(t *testing.T) {
	const h = "[harness.w]\ncommand = ['cat']\n"
	for text, want := range map[string]string{
		"max_agent = 1":                       `did you mean "max_agents"`,
		"[harnesses.w]\ncommand = ['cat']":    `did you mean "harness"`,
		h + "termnal = true":                  `"harness.w.termnal": did you mean "terminal"`,
		h + "tags = ['a']":                    "belongs above",
		h + "colour = 1":                      "the keys here are command",
		h + "terminal = true":                 "must set ready",
		h + "ready = '('":                     "ready: error parsing regexp",
		h + "task_via = 'pigeon'":             `task_via is "pigeon"`,
		h + "model_args = ['{modle}']":        "write {model}",
		h + "pass_env = ['KEY=value']":        "values go in env_file",
		"[harness.w]\ncommand = 'a | b'":      "sh -c",
		"[harness.w]\ncommand = ['sleep', 1]": "put it in quotes",
		"[harness.w]":                         "command is empty",
		"heartbeat = 5":                       "not a duration",
		"token = 'x'":                         "MUSTER_TOKEN",
		"name = ":                             "line 1",
	} {
		_, err := load(t, t.TempDir(), text)
		if !errors.Is(err, fault.InvalidRequest) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func TestBadSettingsStopTheNodeAtOnce(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"MUSTER_URL":           func(c *Config) { c.URLs = nil },
		"tags":                 func(c *Config) { c.Tags = []string{"a\x1b"} },
		"http://HOST:PORT":     func(c *Config) { c.URLs = []string{"localhost:80"} },
		"cannot be negative":   func(c *Config) { c.MaxAgents = -1 },
		"must be shorter than": func(c *Config) { c.StopAfter, c.LostAfter = time.Hour, time.Minute },
		"has not enrolled":     func(*Config) {},
	} {
		cfg := Config{URLs: []string{"http://node.invalid"}, DataDir: t.TempDir()}
		change(&cfg)
		if err := Run(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
