package terminal_test

import (
	"io"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (f *fleet) attach(opts client.AttachOptions) *client.Terminal {
	f.t.Helper()
	term, err := f.Client.Attach(f.Context(), "w", &opts)
	f.must(err)
	f.t.Cleanup(func() { term.Close() })
	return term
}

func (f *fleet) readUntil(term io.Reader, want string) {
	f.t.Helper()
	for seen, buf := "", make([]byte, 4096); !strings.Contains(seen, want); {
		n, err := term.Read(buf)
		f.must(err)
		seen += string(buf[:n])
	}
}

func TestAViewerSeesColoursResizesAndIsNotTypedOver(t *testing.T) {
	f := start(t)
	f.spawnAgent("")
	term := f.attach(client.AttachOptions{Size: api.Size{Cols: 80, Rows: 24}})
	f.readUntil(term, "\x1b[31mready")
	f.expectDiary("size 80x24")

	_, err := io.WriteString(term, "half a ")
	f.must(err)
	f.readUntil(term, "> half a")
	f.mail("hello")
	f.must(term.Resize(api.Size{Cols: 100, Rows: 30}))
	f.expectDiary("size 80x24", "size 100x30")
	_, err = io.WriteString(term, "\x1b[200~line\x1b[201~\r")
	f.must(err)
	go io.Copy(io.Discard, term) //nolint:errcheck // It ends with the connection.
	f.expectDiary("size 80x24", "size 100x30", "heard half a line", "hello")

	f.must(term.Close())
	f.expectDiary("size 80x24", "size 100x30", "heard half a line", "hello", "size 200x50")
	screen, err := f.Client.Screen(f.Context(), "w", &client.ScreenOptions{Styled: true})
	f.must(err)
	if run := screen.Lines[0][0]; run.Text != "ready" || run.FG != "#800000" {
		t.Errorf("the first run = %+v", run)
	}
}
