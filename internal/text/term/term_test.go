package term

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzPrinterIsInert(f *testing.F) {
	for _, s := range []string{"\x1b[2J", "\x1b]0;title\a", "\u009b31m", "\x9b31m", "a\rb\bc\x7f", "\u202egnp.exe", "\x1b\x1b[m[2J", "é🙂%s", "\x1bP"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var out, asJSON strings.Builder
		p := New(&out)
		p.Linef("%s %s", s, Bad(s))
		p.Quote(s, s)
		p.Table(Row{s, s}, []Row{{Good(s), s}})
		p.Fields(Row{s, s})
		if err := New(&asJSON).JSON(s); err != nil {
			t.Fatal(err)
		}
		all := out.String() + asJSON.String()
		live := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' || r == '\u202e' }
		if !utf8.ValidString(all) || strings.ContainsFunc(all, live) {
			t.Errorf("printed %q", all)
		}
		var back string
		if err := json.Unmarshal([]byte(asJSON.String()), &back); err != nil || utf8.ValidString(s) && back != s {
			t.Errorf("JSON gave back %q, %v", back, err)
		}
	})
}

func TestTableAlignsWideAndColouredText(t *testing.T) {
	var out strings.Builder
	p := &Printer{w: &out, colour: true}
	p.Table(Row{"NAME", "STATUS", "N"}, []Row{{"東京都", Good("ok"), 1}, {"a\nb", "", 20}})
	want := "NAME      STATUS  N\n" +
		"東京都    \x1b[32mok\x1b[0m      1\n" +
		"a\\u000ab  -       20\n"
	if out.String() != want {
		t.Errorf("got\n%q, want\n%q", out.String(), want)
	}
}

func TestQuoteMarksEveryLine(t *testing.T) {
	var out strings.Builder
	New(&out).Quote("| ", "\x1b[31mred\x1b[0m\r\n10%\r99%\n\nend")
	if want := "| red\n| 10%\n| 99%\n| \n| end\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
