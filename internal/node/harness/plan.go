package harness

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver/acp"
	"github.com/muster/muster/internal/wire"
)

const (
	taskPlaceholder    = "{task}"
	modelPlaceholder   = "{model}"
	sessionPlaceholder = "{session_ref}"
)

var anyPlaceholder = regexp.MustCompile(`\{[a-z_]+\}`)

// Env is an environment.
type Env map[string]string

// List returns the entries as NAME=VALUE, sorted.
func (e Env) List() []string {
	list := make([]string, 0, len(e))
	for _, name := range slices.Sorted(maps.Keys(e)) {
		list = append(list, name+"="+e[name])
	}
	return list
}

// Plan is a harness with a caller's input applied.
type Plan struct {
	// Argv starts with a name to find on the node's PATH, or with an absolute path.
	Argv []string
	Env  Env
	Cwd  string
	// Input is the task, if it goes to the agent's input.
	Input string
}

// Plan applies every field of a launch, or says which one it cannot.
func (h Harness) Plan(in wire.Launch) (Plan, *fault.Error) {
	if err := h.admit(in); err != nil {
		return Plan{}, err
	}
	env, err := h.env()
	if err != nil {
		return Plan{}, fault.New(fault.SpawnFailed, "harness %q: %v", in.Harness, err)
	}
	maps.Copy(env, in.Env)
	env["MUSTER_LABELS"] = "{}"
	if len(in.Labels) > 0 {
		env["MUSTER_LABELS"] = string(wire.JSON(in.Labels))
	}
	plan := Plan{Argv: append(h.argv(h.Command), h.BaseArgs...), Env: env}
	if plan.Cwd, err = h.workingDir(in.Cwd); err != nil {
		return Plan{}, fault.New(fault.SpawnFailed, "%v", err)
	}
	plan.Argv = append(plan.Argv, h.trustArgs(plan.Cwd)...)
	if h.MCP {
		plan.Argv = append(plan.Argv, h.MCPArgs...)
	}
	if in.SessionRef != "" {
		env["MUSTER_SESSION_REF"] = in.SessionRef
		plan.Argv = append(plan.Argv, fill(h.ResumeArgs, sessionPlaceholder, in.SessionRef)...)
	}
	if in.Model != "" {
		env["MUSTER_MODEL"] = in.Model
		plan.Argv = append(plan.Argv, fill(h.ModelArgs, modelPlaceholder, in.Model)...)
	}
	plan.Argv = append(plan.Argv, in.Args...)
	switch {
	case h.TaskVia != TaskArg:
		plan.Input = in.Task
	case in.Task != "" && len(h.TaskArgs) == 0:
		plan.Argv = append(plan.Argv, in.Task)
	case in.Task != "":
		plan.Argv = append(plan.Argv, fill(h.TaskArgs, taskPlaceholder, in.Task)...)
	}
	if slices.ContainsFunc(slices.Concat(plan.Argv, env.List()), func(s string) bool { return strings.Contains(s, "\x00") }) {
		return Plan{}, fault.New(fault.InputNotAllowed, "an argument or a variable holds a NUL character, which no process can be given")
	}
	return plan, nil
}

// admit refuses what the operator has not allowed.
func (h Harness) admit(in wire.Launch) *fault.Error {
	refuse := func(format string, args ...any) *fault.Error {
		return fault.New(fault.InputNotAllowed, "harness %q %s", in.Harness, fmt.Sprintf(format, args...))
	}
	switch {
	case len(in.Args) > 0 && !h.AllowArgs:
		return refuse("takes no args: its allow_args is off")
	case in.Cwd != "" && h.FixedCwd:
		return refuse("takes no cwd: its fixed_cwd is on")
	case in.Task != "" && h.TaskVia == "" && h.Protocol != acp.Name:
		return refuse("takes no task: it has no task_via")
	case h.TaskVia == TaskArg && strings.HasPrefix(in.Task, "-") && !h.AllowArgs && h.taskCanBeAnOption():
		return refuse(`would read a task that starts with "-" as an option: reword it, or set task_args = ["--", "{task}"]`)
	case len(h.ModelArgs) > 0 && strings.HasPrefix(in.Model, "-"):
		return refuse(`would read a model that starts with "-" as an option`)
	case len(h.ResumeArgs) > 0 && strings.HasPrefix(in.SessionRef, "-"):
		return refuse(`would read a session_ref that starts with "-" as an option`)
	}
	if what := wire.AboveHighest(in.Limits, h.highest()); what != "" {
		return refuse("does not take %s", what)
	}
	for _, name := range slices.Sorted(maps.Keys(in.Env)) {
		switch {
		case name == "" || strings.Contains(name, "=") || !matches(h.AllowEnv, name):
			return refuse("does not take the variable %q: its allow_env is %q", name, h.AllowEnv)
		case slices.Contains(ownEnv, name):
			return refuse("does not take the variable %q: the node sets it", name)
		}
	}
	return nil
}

// taskCanBeAnOption reports whether the task starts an argument that no "--" comes before.
func (h Harness) taskCanBeAnOption() bool {
	words := slices.Concat(h.Command, h.BaseArgs, h.TaskArgs)
	at := slices.IndexFunc(words, func(word string) bool { return strings.Contains(word, taskPlaceholder) })
	if at < 0 {
		return words[len(words)-1] != "--"
	}
	return strings.HasPrefix(words[at], taskPlaceholder) && !slices.Contains(words[:at], "--")
}

// fill puts value in place of the placeholder, or after args if they have none.
func fill(args Words, placeholder, value string) []string {
	if len(args) > 0 && !strings.Contains(strings.Join(args, " "), placeholder) {
		return append(slices.Clone(args), value)
	}
	return replace(args, placeholder, value)
}

func replace(args Words, placeholder, value string) []string {
	filled := make([]string, len(args))
	for i, arg := range args {
		filled[i] = strings.ReplaceAll(arg, placeholder, value)
	}
	return filled
}

// argv pins a relative program to the harness's directory, so that a caller's cwd cannot swap it.
func (h Harness) argv(command Words) []string {
	argv := slices.Clone(command)
	if strings.Contains(argv[0], "/") && !filepath.IsAbs(argv[0]) {
		if abs, err := filepath.Abs(filepath.Join(h.Cwd, argv[0])); err == nil {
			argv[0] = abs
		}
	}
	return argv
}

// Program finds the file that the harness runs.
func (h Harness) Program() (string, error) { return exec.LookPath(h.argv(h.Command)[0]) }

func checkDir(dir string) error {
	info, err := os.Stat(cmp.Or(dir, "."))
	if err != nil {
		return fmt.Errorf("cwd: %w", err)
	}
	if !info.IsDir() {
		return fmt.Errorf("cwd: %s is not a directory", dir)
	}
	return nil
}

var (
	// baseEnv is what every agent inherits from the node.
	baseEnv = []string{
		"HOME", "PATH", "USER", "LANG", "TERM", "TMPDIR",
		// An agent reaches its server in the way that the node does.
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR",
	}
	// ownEnv is set by the node alone. No pattern passes it on, so the node's own token stays behind.
	ownEnv = []string{
		"MUSTER_URL", "MUSTER_TOKEN", "MUSTER_AGENT_NAME", "MUSTER_AGENT_ID", "MUSTER_LABELS", "MUSTER_MODEL", "MUSTER_SESSION_REF",
		"MUSTER_LAUNCH", "RELAY_AGENT_NAME", "RELAY_AGENT_TOKEN", "RELAY_BASE_URL", "NOTIFY_SOCKET", "MUSTER_SHIM", "MUSTER_BIN",
		"MUSTER_RESULT", "MUSTER_NEEDS", "MUSTER_REPO", "MUSTER_WORKTREE",
	}
)

// Identify tells the agent who it is and where its server is, under muster's names and Relay's.
func (e Env) Identify(url string, grant wire.Grant) {
	e["MUSTER_AGENT_ID"] = grant.AgentID
	e["MUSTER_AGENT_NAME"], e["RELAY_AGENT_NAME"] = grant.Name, grant.Name
	e["MUSTER_TOKEN"], e["RELAY_AGENT_TOKEN"] = grant.Token, grant.Token
	e["MUSTER_URL"], e["RELAY_BASE_URL"] = url, url
}

// env is what the node's side gives. The file is read anew each time, so a key can be rotated.
func (h Harness) env() (Env, error) {
	env := Env{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		// muster's own settings hold secrets, so they pass only by their full name.
		passed := slices.Contains(h.PassEnv, name) || matches(h.PassEnv, name) && !strings.HasPrefix(name, "MUSTER_")
		if slices.Contains(baseEnv, name) || passed && !slices.Contains(ownEnv, name) {
			env[name] = value
		}
	}
	if h.Terminal && (env["TERM"] == "" || env["TERM"] == "dumb") {
		env["TERM"] = "xterm-256color"
	}
	if h.EnvFile == "" {
		return env, nil
	}
	fromFile, err := readEnvFile(h.EnvFile)
	if err != nil {
		return nil, fmt.Errorf("env_file: %w", err)
	}
	maps.Copy(env, fromFile)
	return env, nil
}

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // Validate has checked the pattern.
		return ok
	})
}
