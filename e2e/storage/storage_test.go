// Package storage_test backs up, restores, trims, damages and fills the data of real servers.
package storage_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ends runs a command, and fails the test unless it has this status and prints these texts.
func ends(t testing.TB, p *rig.Process, status int, texts ...string) rig.Result {
	t.Helper()
	r := p.Run()
	if r.Status != status {
		t.Fatalf("%s ended with status %d, want %d:\n%s%s", p, r.Status, status, r.Stdout, r.Stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.Stdout+r.Stderr, text) {
			t.Fatalf("%s did not print %q:\n%s%s", p, text, r.Stdout, r.Stderr)
		}
	}
	return r
}

func with(p *rig.Process, env ...string) *rig.Process {
	p.Env = append(p.Env, env...)
	return p
}

func backUp(w *rig.Workspace, args ...string) *rig.Process {
	return with(w.Muster(append([]string{"backup"}, args...)...), "MUSTER_ADMIN_TOKEN="+w.Server.AdminToken)
}

func sealKey(w *rig.Workspace) string {
	key, err := os.ReadFile(filepath.Join(w.Server.Data, "seal-key"))
	check(w.T, err)
	return strings.TrimSpace(string(key))
}

// addIdentities commits one event for each.
func addIdentities(w *rig.Workspace, prefix string, n int) {
	w.T.Helper()
	for i := range n {
		_, err := w.Client.CreateIdentity(w.Context(), api.NewIdentity{Name: fmt.Sprint(prefix, i)})
		check(w.T, err)
	}
}

// ask makes one request, with no retry.
func ask(w *rig.Workspace, method, path, body string) (reply api.Envelope[json.RawMessage]) {
	w.T.Helper()
	req, err := http.NewRequestWithContext(w.Context(), method, w.Server.URL+path, strings.NewReader(body))
	check(w.T, err)
	req.Header.Set("Authorization", "Bearer "+w.Key)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	check(w.T, err)
	defer resp.Body.Close()
	raw, err := io.ReadAll(resp.Body)
	check(w.T, errors.Join(err, json.Unmarshal(raw, &reply)))
	return reply
}

func refused(w *rig.Workspace, path string, code fault.Code, texts ...string) {
	w.T.Helper()
	reply := ask(w, http.MethodGet, path, "")
	if reply.OK || reply.Error.Code != code {
		w.T.Fatalf("GET %s: got %.200s %v, want %s", path, reply.Data, reply.Error, code)
	}
	for _, text := range texts {
		if !strings.Contains(reply.Error.Message, text) {
			w.T.Errorf("GET %s: %q does not mention %q", path, reply.Error.Message, text)
		}
	}
}

// liveUse is an agent's use of resources, which its node measures anew at each heartbeat.
var liveUse = regexp.MustCompile(`,"resources":\{[^}]*\}`)

// answers are what a workspace says of all that does not depend on a live link.
func answers(w *rig.Workspace) string {
	w.T.Helper()
	var all strings.Builder
	for _, path := range []string{"/v1/workspace", "/v1/agents", "/v1/agents?status=exited", "/v1/invocations", "/v1/deliveries", "/v1/observer-tokens"} {
		var reply api.Envelope[json.RawMessage]
		w.Eventually("the workspace to have an owner", func() bool {
			reply = ask(w, http.MethodGet, path, "")
			return reply.OK || !reply.Error.Retryable
		})
		if !reply.OK {
			w.T.Fatalf("GET %s: %v", path, reply.Error)
		}
		fmt.Fprintf(&all, "%s %s\n", path, liveUse.ReplaceAll(reply.Data, nil))
	}
	return all.String()
}

func sameAnswers(w *rig.Workspace, want string) {
	w.T.Helper()
	if got := answers(w); got != want {
		w.T.Fatalf("the answers were\n%s\nand are now\n%s", want, got)
	}
}
