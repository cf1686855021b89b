package screen

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func drawn(t testing.TB, output string) (s *Screen, replies chan string, statuses *[]Status) {
	replies, statuses = make(chan string, 1<<10), new([]Status)
	s = New(func(reply []byte) {
		select {
		case replies <- string(reply):
		default:
		}
	}, func(status Status) { *statuses = append(*statuses, status) })
	t.Cleanup(s.Close)
	for i := range len(output) { // A sequence may be cut anywhere.
		s.Write([]byte{output[i]})
	}
	return s, replies, statuses
}

func TestText(t *testing.T) {
	for output, want := range map[string]string{
		"loading\r\x1b[2K> ":                        "> ",
		"a\x1b]0;✳ A title\ab":                      "ab",
		"a\x1b[s\r\nb\x1b[uc":                       "ac\nb",
		"kept\x1b[3J":                               "kept",
		"main 日本\x1b[?1049h\x1b[Hother":             "other",
		"main 日本\x1b[?1049h\x1b[Hother\x1b[?1049l!": "main 日本!",
	} {
		if s, _, _ := drawn(t, output); s.Text() != want {
			t.Errorf("%q shows %q, want %q", output, s.Text(), want)
		}
	}
}

func TestQueriesAreAnswered(t *testing.T) {
	for query, want := range map[string]string{
		"\r\nab\x1b[6n": "\x1b[2;3R", "\x1b[5n": "\x1b[0n", "\x1b[c": "\x1b[?62;1;6;22c", "\x1b]7501;?\a": "\x1b]7501;?\x1b\\",
	} {
		if _, replies, _ := drawn(t, query); <-replies != want {
			t.Errorf("%q is not answered with %q", query, want)
		}
	}
}

func TestStatus(t *testing.T) {
	_, _, got := drawn(t, "\x1b]7501;state=blocked:kind=auth:id=a/b:msg=QXBwbHk/\x1b\\\x1b]7501;state=new\a\x1b]7501;msg=*:state=blocked\a")
	if want := []Status{{State: StatusBlocked, Kind: "auth", ID: "a/b", Message: "Apply?"}, {State: StatusBlocked}}; !slices.Equal(*got, want) {
		t.Errorf("got %+v", *got)
	}
}

func TestAMirrorEndsUpLikeItsScreen(t *testing.T) {
	s, _, _ := drawn(t, "\x1b]52;c;c2VjcmV0\a\x1b[?2004h"+strings.Repeat("\x1b[1;31mred\x1b[m 日本 \x1b[44m plain \x1b[m\r\n", 60)+"> ")
	viewer, _, _ := drawn(t, "")
	var mirror Mirror
	const limit = 700
	for update := mirror.Update(s, limit); update != nil; update = mirror.Update(s, limit) {
		if len(update) > limit || strings.Contains(string(update), "\x1b]") {
			t.Fatalf("update = %q", update)
		}
		viewer.Write(update)
	}
	if got, want := viewer.Snapshot(true), s.Snapshot(true); !viewer.Pastes() || *got.Cursor != *want.Cursor || !slices.EqualFunc(got.Lines, want.Lines, slices.Equal) {
		t.Errorf("the viewer has %+v\nwant %+v", got, want)
	}
}

func TestTranscript(t *testing.T) {
	long := strings.Repeat("0123456789", 100)
	for output, want := range map[string]string{
		long + "\n\ttab\r\n":                              long + "\n\ttab\n",
		"10%\r20%\r\x1b[Kdone\nnext\n":                    "done\nnext\n",
		"a: 1\nb: 1\n\x1b[2Aa: 2\nb: 2\n":                 "a: 2\nb: 2\n",
		"\x1b[H" + strings.Repeat("row\r\n", 120):         strings.Repeat("row\n", 120),
		"\x1b[?1049h\x1b[Hfatal\x1b[?1049l\r\n":           "fatal\n",
		"\x1b[Hone\x1b]7501;state=done\a\x1b[Htwo\r\n":    "one\ntwo\n",
		"\x1b]0;✳ A title\aloading\r\x1b[2Ktype here\r\n": "type here\n",
	} {
		if got := Render([]byte(output)); got != want {
			t.Errorf("Render(%.60q) = %.80q, want %.80q", output, got, want)
		}
		// Read in pieces, lines may come before they are drawn over. The end is the same.
		var transcript Transcript
		got := ""
		for piece := range slices.Chunk([]byte(output), 3) {
			got += transcript.Write(piece)
		}
		if got += transcript.Flush(); !strings.HasSuffix(got, want) {
			t.Errorf("%.60q in pieces = %.80q, want %.80q", output, got, want)
		}
	}
}

func FuzzAnyOutputGivesPrintableText(f *testing.F) {
	f.Add([]byte("\x1b[?69h\x1b[3;9s日\x1b[999999999b\x1b[5L\x1b[?1049h\xc2\x9b\x1b]7501;msg=Gw==:state=idle\a"), 7)
	f.Fuzz(func(t *testing.T, output []byte, size int) {
		s, _, statuses := drawn(t, string(output))
		s.Resize(size, size/2)
		s.Write(output)
		texts := []string{s.Text(), s.BeforeCursor(), s.Snapshot(true).Text, Render(output)}
		for _, status := range *statuses {
			texts = append(texts, status.Message)
		}
		new(Mirror).Update(s, 1<<16)
		for _, text := range texts {
			if !utf8.ValidString(text) || Printable(text) != text {
				t.Errorf("%q gives %q", output, text)
			}
		}
	})
}
