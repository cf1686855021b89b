package harness

import (
	"maps"
	"strings"
	"testing"
)

var goodEnvFiles = map[string]Env{
	"A=1\n\n  # note\nexport B = two words \nset C=3": {"A": "1", "B": "two words", "C": "3"},
	"A=1\r# note\rB=2\r":                              {"A": "1", "B": "2"},
	"A= # fill me in\nB=ab#cd # note\nC=#fff":         {"A": "", "B": "ab#cd", "C": "#fff"},
	`A=C:\Users\tom\new`:                              {"A": `C:\Users\tom\new`},
	`A={"k": "it's"}`:                                 {"A": `{"k": "it's"}`},
	`A='pa$SWORD \n # "x"' # note`:                    {"A": `pa$SWORD \n # "x"`},
	"A=\" é \"\nB=5$\nset=1":                          {"A": " é ", "B": "5$", "set": "1"},
	"KEY='one\ntwo'\nB=2":                             {"KEY": "one\ntwo", "B": "2"},
}

var badEnvFiles = map[string]string{
	"A='x\ny'\nhunter2":        "line 3 is not NAME=VALUE",
	"A-B=hunter2":              "line 1 is not NAME=VALUE",
	"\nA=\"hunter2\nB=\"2\"":   "line 2 has an open quote",
	"A='hunter2'x":             "line 1 has an open quote",
	"A=“hunter2”":              "line 1 has a curly quote",
	"A=hunter2$SWORD":          "line 1 has a $",
	`A="${HOME}/hunter2"`:      "line 1 has a $",
	`A="C:\Users\hunter2\new"`: "line 1 has a $ or \\",
}

func TestAnEnvFileIsReadAsTypedOrRefusedByLine(t *testing.T) {
	for text, want := range goodEnvFiles {
		if got, err := parseEnv(text); err != nil || !maps.Equal(got, want) {
			t.Errorf("%q gives %q (%v), want %q", text, got, err, want)
		}
	}
	for text, want := range badEnvFiles {
		if _, err := parseEnv(text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzEnvFile(f *testing.F) {
	for text := range goodEnvFiles {
		f.Add(text)
	}
	for text := range badEnvFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		env, _ := parseEnv(text)
		for name, value := range env {
			if name == "" || strings.ContainsAny(name, "= \n") || !strings.Contains(strings.ReplaceAll(text, "\r", "\n"), value) {
				t.Errorf("%q gives %q=%q, which it does not hold", text, name, value)
			}
		}
	})
}
