package harness

import (
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/driver"
)

// firstDialog returns the kind and the text of the preset's first dialog that matches a screen.
func firstDialog(t *testing.T, preset, screen string) (kind events.QuestionKind, text string) {
	t.Helper()
	h, err := Preset(preset)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range h.AllDialogs() {
		pattern, err := driver.Pattern(d.Match)
		if err != nil {
			t.Fatal(err)
		}
		if found := pattern.FindStringSubmatch(screen); found != nil {
			if group := pattern.SubexpIndex("text"); group >= 0 {
				text = strings.Join(strings.Fields(found[group]), " ")
			}
			return d.Kind, text
		}
	}
	return "none", ""
}

func TestWordsInTheConversationAreNoPartOfADialog(t *testing.T) {
	const (
		claudeTrust = " Trust this folder?\n\n /src\n\n ❯ No, exit\n   Yes, I trust this folder\n\n enter to confirm · esc to cancel"
		claudeAsks  = "────\n Bash command\n\n cat <<X\n 1. Yes\n X\n rm b\n ❯ 1. Yes\n   2. No\n\n tab to amend · esc to cancel"
		codexTrust  = "  Folder access\n  /src\n\n  Trust this folder?\n\n› 1. Trust and continue\n  2. Back\n\n  enter continue · esc back · ^c quit"
		codexAsks   = "  Would you like to run it?\n\n  $ cat <<X\n  1. Yes\n  X\n  rm b\n\n  1. Yes, proceed (y)\n› 2. No (esc)\n\n  Press enter to confirm or esc to cancel"
		chat        = "\n────\n  Would you like to go on?\n  1. Yes\n› do\n"
	)
	for _, c := range []struct {
		preset, screen string
		kind           events.QuestionKind
		text           string
	}{
		{"claude", claudeTrust, events.KindTrust, "Trust this folder? /src"},
		{"claude", claudeTrust + "\n────\n❯\n────\n  manual mode on", "none", ""},
		{"claude", claudeTrust + chat + claudeAsks, events.KindPermission, "Bash command cat <<X 1. Yes X rm b"},
		{"claude", " Ship it?\n❯ 1. Yes\n  2. No\n\n↑/↓ to navigate · enter to select · esc to cancel", "", ""},
		{"codex", codexTrust, events.KindTrust, "Folder access /src Trust this folder?"},
		{"codex", codexTrust + "\n›\n  default · ~/src", "none", ""},
		{"codex", codexTrust + chat + codexAsks, events.KindPermission, "Would you like to run it? $ cat <<X 1. Yes X rm b"},
	} {
		if kind, text := firstDialog(t, c.preset, c.screen); kind != c.kind || text != c.text {
			t.Errorf("%s reads %s %q, want %s %q, in:\n%s", c.preset, kind, text, c.kind, c.text, c.screen)
		}
	}
}

func TestNoBlankHidesACommandFromGeminisEscape(t *testing.T) {
	h, err := Preset("gemini")
	if err != nil {
		t.Fatal(err)
	}
	for _, blank := range []string{"", " \n", "\v", "\u00a0", "\u3000", "\ufeff"} {
		if !regexp.MustCompile(h.Escapes[0].Match).MatchString(blank + "/memory") {
			t.Errorf("a command after %q is not escaped", blank)
		}
	}
}
