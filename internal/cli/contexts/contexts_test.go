package contexts

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

func TestConcurrentUpdatesAreAllKeptInAPrivateFile(t *testing.T) {
	dir := Dir(t.TempDir())
	if err := os.WriteFile(dir.File(), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	const writers = 8
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			if err := dir.Update(func(s *Saved) error { s.Contexts[fmt.Sprint(i)] = Context{}; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if saved, err := dir.Load(); len(saved.Contexts) != writers {
		t.Errorf("got %+v, %v", saved, err)
	}
	if info, _ := os.Stat(dir.File()); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}
}

func TestAMistakeInTheFileIsNamedAndItsTokenIsNot(t *testing.T) {
	for text, want := range map[string]string{
		"[context.a]\ntoken = secret\n":  "line 2",
		"[context.a]\ntokn = 'secret'\n": "context.a.tokn",
	} {
		dir := Dir(t.TempDir())
		if err := os.WriteFile(dir.File(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := dir.Load(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestDevsAreThoseThatStillRunOldestFirst(t *testing.T) {
	dir := Dir(t.TempDir())
	var withdraw []func()
	for _, url := range []string{"first", "second", "third"} {
		w, err := dir.Announce(Context{URL: url})
		if err != nil {
			t.Fatal(err)
		}
		defer w()
		withdraw = append(withdraw, w)
	}
	withdraw[1]()
	killed := filepath.Join(dir.devDir(), "0"+devSuffix)
	if err := writePrivate(killed, Context{URL: "killed"}); err != nil {
		t.Fatal(err)
	}
	if got := dir.Devs(); !slices.Equal(got, []Context{{URL: "first"}, {URL: "third"}}) {
		t.Errorf("got %+v", got)
	}
	if _, err := os.Stat(killed); err == nil {
		t.Error("the file of a killed dev was kept")
	}
}
