package backup_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/backup"
)

func sample(t testing.TB) (file []byte, text string) {
	file, err := os.ReadFile("testdata/format-1/muster.bak")
	check(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(file))
	check(t, err)
	raw, err := io.ReadAll(unpacked)
	check(t, err)
	return file, string(raw)
}

func pack(text string) io.Reader {
	var file bytes.Buffer
	w, _ := gzip.NewWriterLevel(&file, gzip.NoCompression)
	_, _ = io.WriteString(w, text)
	w.Close()
	return &file
}

func TestAFileThatIsNotASoundBackupIsRefused(t *testing.T) {
	file, text := sample(t)
	lines := slices.Collect(strings.Lines(text))
	edited := func(old, with string) io.Reader { return pack(strings.Replace(text, old, with, 1)) }
	for want, tc := range map[string]struct {
		file io.Reader
		code fault.Code
	}{
		"backup has format 2":   {edited(`"backup":{"format":1,"version":"`, `"backup":{"format":2,"version":[],"x":"`), fault.NotSupported},
		"a log of format 91":    {edited(`é","format":`, `é","format":9`), fault.NotSupported},
		"rows have format 9":    {edited(`"rows_format":`, `"rows_format":9`), fault.NotSupported},
		"has been unpacked":     {strings.NewReader(text), fault.InvalidRequest},
		"no header":             {pack("{}\n"), fault.InvalidRequest},
		"cut short":             {pack(strings.Join(lines[:len(lines)-1], "")), fault.InvalidRequest},
		"unexpected EOF":        {bytes.NewReader(file[:len(file)/2]), fault.InvalidRequest},
		"checksum":              {edited("crashes", "crashed"), fault.InvalidRequest},
		"line 6: it is not":     {edited(lines[5], ""), fault.InvalidRequest},
		"does not end properly": {pack(text + text), fault.InvalidRequest},
		"lacks an id":           {edited(`"id":"ws_`, `"id":"../ws_`), fault.InvalidRequest},
		"the server's reason":   {edited(lines[5], `{"error":{"code":"log_damaged","message":"the server's reason"}}`+"\n"), fault.LogDamaged},
	} {
		if _, err := backup.Check(tc.file); !errors.Is(err, tc.code) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s with %q", err, tc.code, want)
		}
	}
}

// failsLater is a file that can be checked, and fails near its end when it is read again.
type failsLater struct {
	io.Reader
	file []byte
}

func (f *failsLater) Seek(int64, int) (int64, error) {
	f.Reader = bytes.NewReader(f.file[:len(f.file)-200])
	return 0, nil
}

func TestAnInterruptedRestoreIsNotServedAndCanBeRunAgain(t *testing.T) {
	file, _ := sample(t)
	cfg := server.Config{DataDir: filepath.Join(t.TempDir(), "data"), Listen: "127.0.0.1:0", SealKey: fixtureKey, Log: zerolog.Nop()}
	var done []string
	note := func(w backup.Extent) { done = append(done, w.Name) }
	if _, err := server.Restore(t.Context(), cfg, &failsLater{bytes.NewReader(file), file}, note); err == nil || len(done) != 1 {
		t.Fatalf("restored %v, with %v", done, err)
	}
	if _, err := server.Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "has not ended") {
		t.Fatalf("the server's start gave %v", err)
	}
	_, err := server.Restore(t.Context(), cfg, bytes.NewReader(file), note)
	if want := []string{"whole é", "trimmed"}; err != nil || !slices.Equal(done, want) {
		t.Fatalf("restored %v (%v), want %v", done, err, want)
	}
	s, err := server.Start(t.Context(), cfg)
	check(t, err)
	check(t, s.Stop())
}

func FuzzCheck(f *testing.F) {
	_, text := sample(f)
	f.Add(strings.Join(slices.Collect(strings.Lines(text))[:5], ""))
	f.Add(`{"backup":{"format":1,"seal_check":"x"}}` + "\n" + `{"end":{"sha256":""}}`)
	f.Fuzz(func(t *testing.T, text string) {
		summary, err := backup.Check(pack(text))
		if _, typed := errors.AsType[*fault.Error](err); err != nil && !typed || (err == nil) != (summary.SHA256 != "") {
			t.Errorf("%+v, %v", summary, err)
		}
	})
}
