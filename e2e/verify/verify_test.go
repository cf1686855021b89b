// Package verify_test runs `muster verify` and `muster qualify` against real fleets, good and bad.
package verify_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

func wantRun(t *testing.T, p *rig.Process, status int, says ...string) {
	t.Helper()
	run := p.Run()
	for _, text := range says {
		if run.Status != status || !strings.Contains(run.Stdout+run.Stderr, text) {
			t.Errorf("%s: want status %d and %q, got %+v", p, status, text, run)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestVerifyPassesWhileTheWorkspaceIsBusy(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	var (
		wg   sync.WaitGroup
		done atomic.Bool
	)
	for i := range 3 {
		wg.Go(func() {
			for name := fmt.Sprint("w", i); !done.Load(); {
				_, spawnErr := w.Client.Spawn(w.Context(), rig.Script(name, "exec sleep 600"), nil)
				if _, err := w.Client.Release(w.Context(), api.ReleaseInput{Name: name}, nil); spawnErr != nil || err != nil {
					t.Error(spawnErr, err)
					return
				}
			}
		})
	}
	for range 10 {
		wantRun(t, w.Muster("verify", "--json"), 0, `{"ok":true,`)
	}
	done.Store(true)
	wg.Wait()

	observer, err := w.Client.CreateObserverToken(w.Context(), api.NewObserverToken{Name: "o", Scopes: []string{api.ScopeStream, api.ScopeNodes, api.ScopeAgents, api.ScopeActivity}})
	check(t, err)
	p := w.Muster("verify")
	p.Env = append(p.Env, "MUSTER_TOKEN="+observer.Token)
	wantRun(t, p, 1, "use the workspace key")
}

// stopped returns a workspace that has one live agent, with its server stopped.
func stopped(t *testing.T) *rig.Workspace {
	w := rig.Start(t)
	w.Server.Workspace("other")
	w.Node("alpha")
	w.Spawn("precious", "exec sleep 600")
	wantRun(t, w.Command("verify", "--data", w.Server.Data), 1, "in use by another muster server")
	w.Server.Stop()
	return w
}

// eachFile visits the files under dir, and returns a digest of each.
func eachFile(t *testing.T, dir string, visit func(path string, content []byte)) map[string][32]byte {
	digests := map[string][32]byte{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		digests[path] = sha256.Sum256(content)
		visit(path, content)
		return err
	}))
	return digests
}

// verifyData checks a data directory, and that doing so leaves it as it was.
func verifyData(t *testing.T, w *rig.Workspace, status int, says ...string) {
	t.Helper()
	digests := func() map[string][32]byte { return eachFile(t, w.Server.Data, func(string, []byte) {}) }
	before := digests()
	wantRun(t, w.Command("verify", "--data", w.Server.Data), status, says...)
	if !maps.Equal(before, digests()) {
		t.Error("the data directory has changed")
	}
}

func TestVerifyFindsReadModelsThatDifferFromTheLog(t *testing.T) {
	t.Parallel()
	w := stopped(t)
	verifyData(t, w, 0, "test: ok", "other: ok")

	models := filepath.Join(w.Server.Data, "projections", w.ID)
	db, err := pebble.Open(models, &pebble.Options{})
	check(t, err)
	rows, err := db.NewIter(nil)
	check(t, err)
	for ok := rows.First(); ok; ok = rows.Next() {
		switch key, value := rows.Key(), rows.Value(); {
		case bytes.Contains(value, []byte(`"pid":`)):
			check(t, db.Set(key, bytes.ReplaceAll(value, []byte(`"pid":`), []byte(`"pid":1`)), nil))
		case bytes.Contains(key, []byte("idempotency")):
			check(t, db.Delete(key, nil))
		}
	}
	check(t, rows.Close())
	check(t, db.Set([]byte("zz"), nil, nil))
	check(t, db.Close())

	verifyData(t, w, 1, "test: FAILED", "differs from the log's", "is missing", `"zz" is not in the log`, "other: ok")
	w.Server.Start()
	wantRun(t, w.Muster("verify"), 1, "the roster entry agt_", "is not served as the log has it")

	w.Server.Stop()
	check(t, os.RemoveAll(models))
	verifyData(t, w, 0, "test: ok", " 0 rows")
}

func TestVerifyFindsADamagedLog(t *testing.T) {
	t.Parallel()
	w := stopped(t)
	w.Unreadable = true
	eachFile(t, filepath.Join(w.Server.Data, "log"), func(path string, content []byte) {
		check(t, os.WriteFile(path, bytes.Replace(content, []byte("precious"), []byte("previous"), 1), 0o600))
	})
	verifyData(t, w, 1, "test: FAILED", "other: ok")
	wantRun(t, w.Command("verify", "--data", w.Path("nowhere")), 1, "has no log directory")
}
