// Package manual_test holds the README and the docs to the program.
package manual_test

import (
	"io/fs"
	"os"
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
