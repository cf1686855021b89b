package compat_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[\w-]+)`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][\w-]*) `)
	tomlKey     = regexp.MustCompile(`toml:"(\w+)`)
)

// commandHeadings are the sections of a help text that list commands.
var commandHeadings = []string{"Available Commands:", "Additional Commands:", "Work with agents:", "See what is happening:", "Run and manage a fleet:"}

// commands lists a command, its flags and all the commands under it, from its help.
func commands(t *testing.T, binary string, words ...string) []string {
	cmd := exec.CommandContext(t.Context(), binary, words...)
	cmd.Args, cmd.Env = append(cmd.Args, "--help"), []string{"HOME=" + t.TempDir()}
	out, err := cmd.Output()
	must(t, err)
	_, help, _ := strings.Cut(string(out), "\nUsage:\n")
	help, _, _ = strings.Cut(help, "\nGlobal Flags:\n") // Those are listed for the command that has them.

	name := strings.TrimSpace("command muster " + strings.Join(words, " "))
	lines := []string{name}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		lines = append(lines, name+" "+flag[2])
		if flag[1] != "" {
			lines = append(lines, name+" "+flag[2]+" "+flag[1])
		}
	}
	for section := range strings.SplitSeq(help, "\n\n") {
		if heading, _, _ := strings.Cut(section, "\n"); !slices.Contains(commandHeadings, heading) {
			continue
		}
		for _, sub := range helpCommand.FindAllStringSubmatch(section, -1) {
			lines = append(lines, commands(t, binary, append(slices.Clip(words), sub[1])...)...)
		}
	}
	return lines
}

// configKeys lists the keys of the TOML files that muster reads.
func configKeys(t *testing.T, source string) (lines []string) {
	must(t, filepath.WalkDir(filepath.Join(source, "internal"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		code, err := os.ReadFile(path)
		for _, key := range tomlKey.FindAllSubmatch(code, -1) {
			lines = append(lines, "config "+string(key[1]))
		}
		return err
	}))
	return lines
}
