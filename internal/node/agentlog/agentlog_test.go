package agentlog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestOffsetsOutlastRotation(t *testing.T) {
	const capBytes = 100
	random := rand.New(rand.NewPCG(1, 2))
	dir := t.TempDir()
	w, err := Create(dir, capBytes)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	var all []byte
	for range 200 {
		piece := make([]byte, 1+random.IntN(70))
		for i := range piece {
			piece[i] = byte(random.Uint32())
		}
		if _, err := w.Write(piece); err != nil {
			t.Fatal(err)
		}
		all = append(all, piece...)
		end, kept := int64(len(all)), Size(dir)
		if kept > capBytes || kept < min(end, capBytes/2) {
			t.Fatalf("%d of %d bytes are kept", kept, end)
		}
		offset, limit := end-random.Int64N(min(end, 150)+1), 1+random.IntN(120)
		from := max(offset, end-kept)
		to := min(from+int64(limit), end)
		if offset < end && random.IntN(2) == 0 {
			offset -= end
		}
		chunk, err := Read(dir, offset, limit)
		if err != nil || chunk.Offset != from || !bytes.Equal(chunk.Data, all[from:to]) || chunk.Last != (to == end) {
			t.Fatalf("Read(%d, %d) of %d = %+v, %v", offset, limit, end, chunk, err)
		}
		if newest, err := os.ReadFile(Path(dir)); err != nil || len(newest) == 0 || !bytes.HasSuffix(all, newest) {
			t.Fatalf("output.log = %q, %v", newest, err)
		}
	}
}

func TestText(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31mred\x1b[0m\r\n":          "red\n",
		"\x1b]0;title\aa\x1b[1Cb\x1b[2;1Hc": "a b\nc",
		"é\xff\a":                           "é\uFFFD",
	} {
		if got := Text([]byte(output)); got != want {
			t.Errorf("Text(%q) = %q, want %q", output, got, want)
		}
	}
}

func FuzzTextIsPrintable(f *testing.F) {
	f.Add([]byte("\x1b[\xc2\x9b1m\x1bPé\x00"))
	f.Fuzz(func(t *testing.T, output []byte) {
		text := Text(output)
		if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("Text(%q) = %q", output, text)
		}
	})
}
