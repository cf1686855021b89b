package harness

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

func TestShortForm(t *testing.T) {
	name, h, err := Parse(` w = sh -c 'echo "$A=1"; cat' ""`)
	if want := (Words{"sh", "-c", `echo "$A=1"; cat`, ""}); err != nil || name != "w" || !slices.Equal(h.Command, want) {
		t.Errorf("got %q, %q, %v", name, h.Command, err)
	}
	for _, bad := range []string{"cat", "=cat", "w=", "w=echo 'open", "w=a && b", "w=a > b", "a b=cat", "w=echo {task}"} {
		if _, _, err := Parse(bad); !errors.Is(err, fault.InvalidRequest) {
			t.Errorf("Parse(%q): %v", bad, err)
		}
	}
}

func TestArgumentsComeInOrderAndStayWhole(t *testing.T) {
	h := Harness{
		Command: Words{"agent"}, AllowArgs: true, TaskVia: TaskArg,
		TaskArgs: Words{"--", "{task}"}, ModelArgs: Words{"--model={model}"}, ResumeArgs: Words{"resume"},
	}
	plan, err := h.Plan(wire.Launch{Task: "- a; $(b) {task}", Model: "m", SessionRef: "s", Args: []string{"-v"}})
	want := []string{"agent", "resume", "s", "--model=m", "-v", "--", "- a; $(b) {task}"}
	if err != nil || !slices.Equal(plan.Argv, want) || plan.Input != "" || plan.Env["MUSTER_SESSION_REF"] != "s" {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestCallersCwdCannotSwapTheProgram(t *testing.T) {
	home, theirs := t.TempDir(), t.TempDir()
	plan, err := Harness{Command: Words{"./run"}, Cwd: home}.Plan(wire.Launch{Cwd: theirs})
	if err != nil || plan.Argv[0] != filepath.Join(home, "run") || plan.Cwd != theirs {
		t.Errorf("got %+v, %v", plan, err)
	}
}

func TestInputThatCannotBeAppliedIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		h  Harness
		in wire.Launch
	}{
		"no args":          {in: wire.Launch{Args: []string{"x"}}},
		"no task":          {in: wire.Launch{Task: "x"}},
		"no cwd":           {Harness{FixedCwd: true}, wire.Launch{Cwd: "/"}},
		`"PATH"`:           {Harness{AllowEnv: []string{"APP_*"}}, wire.Launch{Env: Env{"APP_A": "", "PATH": ""}}},
		"the node sets it": {Harness{AllowEnv: []string{"*"}}, wire.Launch{Env: Env{"MUSTER_URL": ""}}},
		"read a task":      {Harness{TaskVia: TaskArg}, wire.Launch{Task: "--unsafe"}},
		"set task_args":    {Harness{TaskVia: TaskArg, TaskArgs: Words{"-p", "{task}"}}, wire.Launch{Task: "--unsafe"}},
		"read a model":     {Harness{ModelArgs: Words{"-m"}}, wire.Launch{Model: "--unsafe"}},
		"read a session":   {Harness{ResumeArgs: Words{"-r"}}, wire.Launch{SessionRef: "--unsafe"}},
		"NUL":              {in: wire.Launch{Model: "a\x00"}},
	} {
		c.h.Command = Words{"agent"}
		if _, err := c.h.Plan(c.in); err == nil || err.Code != fault.InputNotAllowed || !strings.Contains(err.Message, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEnvironmentIsOnlyWhatWasPassed(t *testing.T) {
	for _, name := range []string{"LANG", "API_KEY", "OTHER", "MUSTER_TOKEN", "MUSTER_ADMIN_TOKEN"} {
		t.Setenv(name, "node")
	}
	h := Harness{Command: Words{"agent"}, PassEnv: []string{"API_*", "M*", "MUSTER_TOKEN"}, AllowEnv: []string{"B"}, EnvFile: filepath.Join(t.TempDir(), "env")}
	write := func(text string) {
		if err := os.WriteFile(h.EnvFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("\uFEFFA = 'é $1'\r\n# note\r\nexport B=file\r\n")
	plan, err := h.Plan(wire.Launch{Env: Env{"B": "caller"}})
	for name, want := range (Env{"LANG": "node", "API_KEY": "node", "A": "é $1", "B": "caller", "OTHER": "", "MUSTER_TOKEN": "", "MUSTER_ADMIN_TOKEN": ""}) {
		if plan.Env[name] != want {
			t.Errorf("%s = %q, want %q (%v)", name, plan.Env[name], want, err)
		}
	}
	for _, bad := range []string{`A="hunter2`, "hunter2", "A=caf\xe9\n"} {
		write(bad)
		if _, err := h.Plan(wire.Launch{}); err == nil || strings.Contains(err.Message, "hunter2") {
			t.Errorf("env_file %q gives %v", bad, err)
		}
	}
}
