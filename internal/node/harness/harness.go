// Package harness describes the commands that a node's operator allows, and
// turns a caller's input into one command line. A caller never chooses the program.
package harness

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-shellwords"

	"github.com/muster/muster/fault"
)

// Harness is a [harness.NAME] table of the node's config. docs/nodes.md describes each key.
type Harness struct {
	Command  Words `toml:"command"`
	Terminal bool  `toml:"terminal"`
	// Ready is ReadyAlive, ReadyNotify, or a pattern for the output.
	Ready string `toml:"ready"`
	Check Words  `toml:"check"`

	Cwd      string `toml:"cwd"`
	FixedCwd bool   `toml:"fixed_cwd"`

	// TaskVia is empty for a harness that takes no task.
	TaskVia    string `toml:"task_via"`
	TaskArgs   Words  `toml:"task_args"`
	ModelArgs  Words  `toml:"model_args"`
	ResumeArgs Words  `toml:"resume_args"`
	AllowArgs  bool   `toml:"allow_args"`
	CloseStdin bool   `toml:"close_stdin"`

	PassEnv  []string `toml:"pass_env"`
	EnvFile  string   `toml:"env_file"`
	AllowEnv []string `toml:"allow_env"`

	Limits
	// worktree is set by InWorktree.
	worktree string
}

// The values of Ready that are not patterns.
const (
	ReadyAlive  = "alive"
	ReadyNotify = "notify"
)

// The ways in which a task reaches an agent.
const (
	TaskArg   = "arg"
	TaskStdin = "stdin"
	TaskTyped = "typed"
)

// Words is a command line. In TOML it is an array, or a string that is split as a shell would.
type Words []string

// UnmarshalTOML implements toml.Unmarshaler.
func (w *Words) UnmarshalTOML(value any) (err error) {
	switch value := value.(type) {
	case string:
		*w, err = split(value)
		return err
	case []any:
		for _, item := range value {
			word, ok := item.(string)
			if !ok {
				return fmt.Errorf("%v is not a string: put it in quotes", item)
			}
			*w = append(*w, word)
		}
		return nil
	}
	return errors.New("want a string or an array of strings")
}

func split(line string) (Words, error) {
	parser := shellwords.NewParser()
	words, err := parser.Parse(line)
	if err != nil || parser.Position >= 0 {
		return nil, errors.New("the command has an open quote or shell syntax, and no shell runs it: write sh -c '…' to get one")
	}
	return words, nil
}

// Plain is the harness that the short form stands for: pipes, ready when alive,
// the task on standard input, and the caller's arguments appended.
func Plain(argv ...string) Harness {
	return Harness{Command: argv, Ready: ReadyAlive, TaskVia: TaskStdin, AllowArgs: true}
}

// Parse reads the short form, NAME=COMMAND.
func Parse(short string) (name string, h Harness, err error) {
	name, line, ok := strings.Cut(short, "=")
	if !ok {
		return "", h, fault.New(fault.InvalidRequest, "harness %q: write it as NAME=COMMAND", short)
	}
	name = strings.TrimSpace(name)
	argv, err := split(line)
	if err != nil {
		return "", h, fault.New(fault.InvalidRequest, "harness %q: %v", name, err)
	}
	h = Plain(argv...)
	return name, h, h.Validate(name)
}

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]{0,63}$`)

// Validate says what is wrong with a harness, if anything.
func (h Harness) Validate(name string) error {
	refuse := func(format string, args ...any) error {
		return fault.New(fault.InvalidRequest, "harness %q: %s", name, fmt.Sprintf(format, args...))
	}
	switch {
	case !validName.MatchString(name):
		return refuse("a name is 1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	case len(h.Command) == 0 || h.Command[0] == "":
		return refuse("command is empty")
	case h.Terminal && h.Ready == "":
		return refuse("a terminal harness must set ready to a pattern, %q or %q, because a login prompt also stays alive", ReadyNotify, ReadyAlive)
	case !slices.Contains([]string{"", TaskArg, TaskStdin, TaskTyped}, h.TaskVia):
		return refuse("task_via is %q, and must be %q, %q or %q", h.TaskVia, TaskArg, TaskStdin, TaskTyped)
	case len(h.TaskArgs) > 0 && h.TaskVia != TaskArg:
		return refuse("task_args needs task_via = %q", TaskArg)
	case h.Terminal && h.CloseStdin:
		return refuse("close_stdin is for pipes: a terminal's input cannot be closed")
	}
	for _, placeholder := range []string{taskPlaceholder, modelPlaceholder, sessionPlaceholder} {
		if slices.Contains(h.Command, placeholder) {
			return refuse("%s is not filled in within command: put it in task_args, model_args or resume_args", placeholder)
		}
	}
	if err := h.validateLimits(); err != nil {
		return refuse("%v", err)
	}
	if _, err := regexp.Compile(h.Ready); err != nil {
		return refuse("ready: %v", err)
	}
	for _, pattern := range slices.Concat(h.PassEnv, h.AllowEnv) {
		if _, err := path.Match(pattern, ""); err != nil || strings.Contains(pattern, "=") {
			name, _, _ := strings.Cut(pattern, "=")
			return refuse("pass_env and allow_env take names or patterns such as APP_*, and the entry for %q is neither; values go in env_file", name)
		}
	}
	for placeholder, args := range map[string]Words{taskPlaceholder: h.TaskArgs, modelPlaceholder: h.ModelArgs, sessionPlaceholder: h.ResumeArgs} {
		for _, found := range anyPlaceholder.FindAllString(strings.Join(args, " "), -1) {
			if found != placeholder {
				return refuse("%s is not filled in here: write %s", found, placeholder)
			}
		}
	}
	return nil
}
