// Package manual_test holds the README and the docs to the program.
package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

const root = "../.."

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	docs, err := filepath.Glob(root + "/docs/*.md")
	check(t, err)
	return append(docs, root+"/README.md")
}

// found returns the first group of each match.
func found(pattern, text string) (all []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, m[1])
	}
	return all
}

func blocks(language, page string) []string { return found("(?s)```"+language+"\n(.*?)```", page) }

// TestWalkThroughs runs every command of the pages that a newcomer follows, in one shell, with a stand-in for claude.
func TestWalkThroughs(t *testing.T) {
	t.Parallel()
	for page, wanted := range map[string]string{"README.md": "w1 was released", "docs/getting-started.md": "fixer was released"} {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			r, text := rig.New(t), read(t, filepath.Join(root, page))
			check(t, os.Symlink(rig.Binary(t), r.Path("muster")))
			check(t, os.Chmod(r.WriteFile("claude", "#!/bin/sh\n[ \"$1\" = --version ] && exit\necho '? for shortcuts'\nexec cat\n"), 0o700))
			r.WriteFile("node.toml", strings.Join(blocks("toml", text), ""))
			script := ""
			for _, block := range blocks("sh", text) {
				switch {
				case strings.HasPrefix(block, "go "): // these build the checkout; e2e/cli runs the same dev command
				case strings.Contains(block, "# leave this running"):
					script += fmt.Sprintf("(%s) &\nuntil [ -s data/admin-token ]; do sleep 0.05; done\n", block)
				default:
					script += block
				}
			}
			output, err := os.Create(r.Path("output")) // a pipe would stay open in what is left running
			check(t, err)
			defer output.Close()
			address := r.FreeAddress()
			shell := exec.CommandContext(r.Context(), "sh", "-exc", script)
			shell.Dir, shell.Stdout, shell.Stderr = r.Dir, output, output
			shell.Env = append(r.Environ(), "PATH="+r.Dir+":"+rig.ToolPath(),
				"MUSTER_LISTEN="+address, "MUSTER_URL=http://"+address, "MUSTER_NATS_LISTEN="+r.FreeAddress())
			if err := shell.Run(); err != nil || !strings.Contains(read(t, output.Name()), wanted) {
				t.Errorf("%v, and %q is wanted in:\n%s", err, wanted, read(t, output.Name()))
			}
		})
	}
}

// TestEveryCommandAndFlagExists has muster parse each command that any page shows.
func TestEveryCommandAndFlagExists(t *testing.T) {
	t.Parallel()
	r, help := rig.New(t), map[string]string{}
	for _, page := range pages(t) {
		script := strings.ReplaceAll(strings.Join(blocks("sh", read(t, page)), ""), "\\\n", " ")
		script = regexp.MustCompile(`'[^'\n]*'|"[^"\n]*"|#.*`).ReplaceAllString(script, "X")
		for _, line := range found(`(?m)(?:^|[ (])muster ([a-z][^\n)|&;]*)`, script) {
			line, _, _ = strings.Cut(line, " -- ")
			command := found(`^([a-z]+(?: [a-z]+\b)?)`, line)[0]
			if help[command] == "" {
				help[command] = r.Command(append(strings.Fields(command), "--help")...).Run().Stdout
			}
			if first, _, _ := strings.Cut(command, " "); !strings.Contains(help[command], "muster "+first+" ") {
				t.Errorf("%s: muster has no command %q", page, first)
			}
			for _, flag := range found(`(?: )(--[a-z-]+)`, line) {
				if !strings.Contains(help[command], flag+" ") {
					t.Errorf("%s: muster %s has no flag %s", page, command, flag)
				}
			}
		}
	}
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, target := range found(`\]\(([^)#:]+)[)#]`, read(t, page)) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), target)); err != nil {
				t.Errorf("%s links to %s, which is not there", page, target)
			}
		}
	}
}

func TestEveryGuaranteeNamesTestsThatExist(t *testing.T) {
	exists := map[string]bool{}
	check(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if scenario, ok := strings.CutSuffix(path, ".txt"); ok {
			exists[filepath.Base(scenario)] = true
		} else if err == nil && strings.HasSuffix(entry.Name(), "_test.go") {
			for _, name := range found(`(?m)^func (Test\w+)`, read(t, path)) {
				exists[name] = true
			}
		}
		return err
	}))
	for _, heldBy := range found(`(?s)Held by (.*?)\.\n`, read(t, root+"/docs/guarantees.md")) {
		for _, name := range found("`(\\w+)`", heldBy) {
			if !exists[name] {
				t.Errorf("there is no test or scenario %s", name)
			}
		}
	}
}
