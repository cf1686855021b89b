// Package harness describes the commands that a node's operator allows, and
// turns a caller's input into one command line. A caller never chooses the program.
package harness

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mattn/go-shellwords"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/driver"
	"github.com/muster/muster/internal/node/driver/acp"
	"github.com/muster/muster/internal/node/driver/oneshot"
)

// Harness is a [harness.NAME] table of the node's config. docs/nodes.md describes each key.
type Harness struct {
	Command Words `toml:"command"`
	// BaseArgs follow Command. They are apart so that an operator can change a preset's program and keep them.
	BaseArgs Words `toml:"base_args"`
	// Preset names the harness that this one starts from.
	Preset string `toml:"preset"`
	About  string `toml:"about"`

	Terminal bool `toml:"terminal"`
	// Protocol is what the agent speaks on its pipes: acp.Name, oneshot.Name or nothing.
	Protocol string `toml:"protocol"`
	// ACPMode is the session's mode, if it is not to be the agent's own choice.
	ACPMode string `toml:"acp_mode"`
	// Output says how to read the lines of oneshot.Name.
	Output []driver.Hook `toml:"output"`
	driver.Rules
	// Ready is ReadyAlive, ReadyNotify, ReadyActivity, or a pattern for the output.
	Ready string `toml:"ready"`
	// Mail is MailOff to leave the agent's mail in its mailbox.
	Mail string `toml:"mail"`
	// Rights are the most that its agents' tokens may have.
	Rights events.Rights `toml:"rights"`
	// MCP gives the agent `muster mcp`: through the protocol if that is ACP, and otherwise by MCPArgs.
	MCP     bool  `toml:"mcp"`
	MCPArgs Words `toml:"mcp_args"`

	// Check keeps spawns away while it fails. LoginCheck is run only by Diagnose.
	Check       Words  `toml:"check"`
	LoginCheck  Words  `toml:"login_check"`
	InstallHint string `toml:"install_hint"`
	LoginHint   string `toml:"login_hint"`

	// An agent gets TrustArgs within the folders of Trust, and UntrustedArgs anywhere else.
	Trust         []string `toml:"trust"`
	TrustArgs     Words    `toml:"trust_args"`
	UntrustedArgs Words    `toml:"untrusted_args"`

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
	ReadyAlive    = "alive"
	ReadyNotify   = "notify"
	ReadyActivity = "activity"
)

// The values of Mail.
const (
	MailOn  = "on"
	MailOff = "off"
)

// Interactive reports whether an agent stays after its turn, and is known to have ended it.
func (h Harness) Interactive() bool {
	return h.Protocol == acp.Name || h.Protocol == "" && h.HasSource() && !h.CloseStdin
}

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

// Parse reads the short form: a preset's name, or NAME=COMMAND.
func Parse(short string) (name string, h Harness, err error) {
	name, line, ok := strings.Cut(short, "=")
	name = strings.TrimSpace(name)
	if !ok {
		if h, err = Preset(name); err != nil {
			err = fault.New(fault.InvalidRequest, "harness %q: write it as NAME=COMMAND, or name a preset: %s", short, strings.Join(PresetNames(), ", "))
		}
		return name, h, err
	}
	argv, err := split(line)
	if err != nil {
		return "", h, fault.New(fault.InvalidRequest, "harness %q: %v", name, err)
	}
	h = Plain(argv...)
	return name, h, h.Validate(name)
}

// validName is compiled on first use. It takes 2 MiB, which every shim and command would otherwise hold.
var validName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]{0,63}$`) })

// Validate says what is wrong with a harness, if anything.
func (h Harness) Validate(name string) error {
	refuse := func(format string, args ...any) error {
		return fault.New(fault.InvalidRequest, "harness %q: %s", name, fmt.Sprintf(format, args...))
	}
	switch {
	case !validName().MatchString(name):
		return refuse("a name is 1 to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit")
	case len(h.Command) == 0 && h.Preset == "" && slices.Contains(PresetNames(), name):
		return refuse("command is empty: for the preset of this name, add preset = %q", name)
	case len(h.Command) == 0 || h.Command[0] == "":
		return refuse("command is empty")
	case h.Terminal && h.Ready == "":
		return refuse("a terminal harness must set ready to a pattern, %q, %q or %q, because a login prompt also stays alive", ReadyActivity, ReadyNotify, ReadyAlive)
	case !slices.Contains([]string{"", TaskArg, TaskStdin, TaskTyped}, h.TaskVia):
		return refuse("task_via is %q, and must be %q, %q or %q", h.TaskVia, TaskArg, TaskStdin, TaskTyped)
	case len(h.TaskArgs) > 0 && h.TaskVia != TaskArg:
		return refuse("task_args needs task_via = %q", TaskArg)
	case h.Terminal && h.CloseStdin:
		return refuse("close_stdin is for pipes: a terminal's input cannot be closed")
	case slices.Contains(h.Trust, ""):
		return refuse(`trust has an empty entry: name each folder, or write "." for this one`)
	case !slices.Contains([]string{"", MailOn, MailOff}, h.Mail):
		return refuse("mail is %q, and must be %q or %q", h.Mail, MailOn, MailOff)
	case !slices.Contains([]events.Rights{"", events.RightsOwn, events.RightsWorkspace}, h.Rights):
		return refuse("rights is %q, and must be %q or %q", h.Rights, events.RightsOwn, events.RightsWorkspace)
	}
	if err := cmp.Or(h.validateProtocol(), h.Rules.Validate()); err != nil {
		return refuse("%v", err)
	}
	for _, placeholder := range []string{taskPlaceholder, modelPlaceholder, sessionPlaceholder} {
		if slices.Contains(slices.Concat(h.Command, h.BaseArgs), placeholder) {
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
	for placeholder, args := range map[string]Words{taskPlaceholder: h.TaskArgs, modelPlaceholder: h.ModelArgs, sessionPlaceholder: h.ResumeArgs, cwdPlaceholder: h.TrustArgs} {
		for _, found := range anyPlaceholder.FindAllString(strings.Join(args, " "), -1) {
			if found != placeholder {
				return refuse("%s is not filled in here: write %s", found, placeholder)
			}
		}
	}
	return nil
}

func (h Harness) validateProtocol() error {
	switch isACP, oneShot := h.Protocol == acp.Name, h.Protocol == oneshot.Name; {
	case h.Protocol != "" && !isACP && !oneShot:
		return fmt.Errorf("protocol is %q, and must be %q or %q", h.Protocol, acp.Name, oneshot.Name)
	case h.Protocol != "" && h.Terminal:
		return errors.New("a protocol is spoken on pipes: set terminal = false")
	case isACP && (h.CloseStdin || h.TaskVia == TaskArg):
		return fmt.Errorf("the protocol %q carries the task and needs its input: it goes with neither close_stdin nor task_via = %q", acp.Name, TaskArg)
	case oneShot && !h.CloseStdin:
		return fmt.Errorf("the protocol %q is for a program that does one task: set close_stdin = true", oneshot.Name)
	case oneShot != (len(h.Output) > 0):
		return fmt.Errorf("protocol = %q and [[output]] tables go together", oneshot.Name)
	case h.MCP && !isACP && len(h.MCPArgs) == 0:
		return fmt.Errorf("mcp needs mcp_args, which tell the program of the server, or protocol = %q", acp.Name)
	case h.ACPMode != "" && !isACP:
		return fmt.Errorf("acp_mode needs protocol = %q", acp.Name)
	}
	if err := (driver.Rules{Hooks: h.Output}).Validate(); err != nil {
		return errors.New(strings.Replace(err.Error(), "hook.", "output.", 1))
	}
	return nil
}
