package manual_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

func TestMain(m *testing.M) { agentrig.Main(m) }

// section returns the part of a page under a heading.
func section(t *testing.T, page, heading string) string {
	t.Helper()
	_, text, ok := strings.Cut(read(t, filepath.Join(root, page)), "\n## "+heading+"\n")
	if !ok {
		t.Fatalf("%s has no section %q", page, heading)
	}
	text, _, _ = strings.Cut(text, "\n## ")
	return text
}

// walk runs every command of a text in one shell, as a newcomer would, and looks for what they should print.
func walk(t *testing.T, r *rig.Rig, dir, text string, wanted ...string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, "node.toml"), []byte(strings.Join(blocks("toml", text), "")), 0o600))
	script := ""
	for _, block := range blocks("sh", text) {
		switch {
		case strings.HasPrefix(block, "go "): // these build the checkout; e2e/cli runs the same dev command
		case strings.HasPrefix(block, "muster dev"):
			script += fmt.Sprintf("unset MUSTER_URL\n(%s) &\nuntil muster nodes | grep -q 'local.*online'; do sleep 0.2; done\n", block)
		case strings.Contains(block, "# leave this running"):
			script += fmt.Sprintf("(%s) &\nuntil [ -s data/admin-token ]; do sleep 0.05; done\n", block)
		default:
			script += strings.ReplaceAll(block, "qst_…", `"$(muster questions | grep -o '^qst_[0-9A-Z]*')"`)
		}
	}
	output, err := os.Create(r.Path("output")) // a pipe would stay open in what is left running
	check(t, err)
	defer output.Close()
	address := r.FreeAddress()
	shell := exec.CommandContext(r.Context(), "sh", "-exc", script)
	shell.Dir, shell.Stdout, shell.Stderr = dir, output, output
	shell.Env = append(r.Environ(), "MUSTER_LISTEN="+address, "MUSTER_URL=http://"+address, "MUSTER_NATS_LISTEN="+r.FreeAddress())
	err = shell.Run()
	for _, want := range wanted {
		if printed := read(t, output.Name()); err != nil || !strings.Contains(printed, want) {
			t.Fatalf("%v, and %q is wanted in:\n%s", err, want, printed)
		}
	}
}

func TestWalkThroughWithAShell(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	check(t, os.Symlink(rig.Binary(t), r.Path("muster")))
	r.Env = []string{"PATH=" + r.Dir + ":" + rig.ToolPath()}
	walk(t, r, r.Dir, section(t, "README.md", "Use it"), "w1 was released")
}

func TestWalkThroughsWithRealClaude(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{"README": section(t, "README.md", "Try it"), "getting started": read(t, root+"/docs/getting-started.md")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, home, model := agentrig.New(t)
			model.Script(func(req modelstub.Request) modelstub.Reply {
				if len(req.Said) > 0 && strings.Contains(req.Prompt(), "Fix the failing test") {
					return modelstub.Shell("touch fixed")
				}
				return modelstub.Obey(req)
			})
			walk(t, r, home.Work, text, "touch fixed", "You said: What did you change?", "fixer was released")
			_, err := os.Stat(filepath.Join(home.Work, "fixed"))
			check(t, err)
		})
	}
}
