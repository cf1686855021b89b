package confinement_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

const printers = `
[harness.pipes]
command = ["sh"]
allow_args = true
allow_env = ["SECRET"]

[harness.terminal]
command = ["sh"]
allow_args = true
allow_env = ["SECRET"]
terminal = true
ready = "activity"
reports = true
`

// marker is longer than a terminal is wide, so a screen must break it. Any copy of it has a whole `part`.
var marker = strings.Repeat(part, 30)

const part = "MARKER7391"

func TestASecretThatAnAgentPrintsIsOnlyInItsOwnOutput(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--log-level", "debug")
	node := w.Node("alpha", "--config", w.WriteFile("node.toml", printers))
	ctx := w.Context()
	printer := func(name, harness, script string) api.SpawnInput {
		in := rig.Script(name, `say() { echo "$1 $SECRET $MUSTER_TOKEN"; }; report() { "$MUSTER_BIN" report "$@"; }; `+script)
		in.Harness, in.Env = harness, map[string]string{"SECRET": marker}
		return in
	}

	_, err := w.Client.Spawn(ctx, printer("talker", "terminal",
		`report idle; read -r _; report working; say screen; report idle --result "$(say turn)"
		read -r _; report working; report blocked --kind permission --question "$(say question)"; sleep 600`), nil)
	must(t, err)
	prompted, err := w.Client.Prompt(ctx, "talker", api.PromptInput{Text: "go"}, nil)
	must(t, err)
	_, err = w.Client.StartPrompt(ctx, "talker", api.PromptInput{Text: "ask"}, nil)
	must(t, err)
	blocked, err := w.Client.WaitUntil(ctx, "talker", events.ActivityBlocked)
	must(t, err)

	job, err := w.Client.RunJob(ctx, api.JobInput{Spawn: printer("crasher", "pipes", `say tail >&2; say result >"$MUSTER_RESULT"; exit 3`)})
	refused(t, err, fault.AttemptFailed)
	_, err = w.Client.Spawn(ctx, printer("early", "terminal", `say early; exit 1`), nil)
	refused(t, err, fault.SpawnFailed)
	unready := printer("unready", "terminal", `say unready; sleep 600`)
	unready.DeadlineMs = 3000
	if _, err = w.Client.Spawn(ctx, unready, nil); err == nil {
		t.Error("an agent that never became ready was confirmed")
	}

	observer := func(name string, more ...string) string {
		token, err := w.Client.CreateObserverToken(ctx, api.NewObserverToken{
			Name: name, Scopes: append(more, api.ScopeNodes, api.ScopeAgents, api.ScopeActivity, api.ScopeStream),
		})
		must(t, err)
		return token.Token
	}
	narrowKey := func(name string, more ...string) string {
		key, err := w.Client.CreateKey(ctx, api.NewKey{
			Name: name, Scopes: append(more, api.ScopeNodes, api.ScopeAgents, api.ScopeActivity, api.ScopeStream, api.ScopeSteer),
		})
		must(t, err)
		return key.Token
	}
	blind := narrowKey("blind")
	readers := []struct {
		who, token string
		output     bool
	}{
		{"the key", w.Key, true},
		{"an observer with logs:read", observer("with", api.ScopeLogs), true},
		{"an observer", observer("without"), false},
		{"a narrow key with logs:read", narrowKey("sighted", api.ScopeLogs), true},
		{"a narrow key", blind, false},
	}
	requests := reads("talker", "crasher", "early", "unready", "alpha", job.ID, prompted.Invocation.ID)
	for _, r := range readers {
		var ownOutput, others string
		for _, request := range requests {
			reply, _ := call(w, r.token, request, "")
			if strings.HasSuffix(request, "/logs") || strings.HasSuffix(request, "/screen") {
				ownOutput += reply
				continue
			}
			if others += reply; hasSecret(reply) {
				t.Errorf("%s gives %s a secret: %.600s", request, r.who, reply)
			}
		}
		if strings.Contains(ownOutput, part) != r.output {
			t.Errorf("%s reads the marker in the agents' own output: got %t", r.who, !r.output)
		}
		for _, place := range []string{"turn", "question", "tail", "result", "early"} {
			if strings.Contains(others, place+" [masked] [masked]") != r.output {
				t.Errorf("%s reads the masked %s: got %t", r.who, place, !r.output)
			}
		}
	}

	// The refusal of an answer lists the question's options, which are the agent's words.
	if reply, code := call(w, blind, "POST /v1/questions/"+blocked.Activity.Question.ID+"/answer", `{"answer":"what"}`); code != fault.InvalidAnswer || !strings.Contains(reply, "[withheld") {
		t.Errorf("a wrong answer without logs:read gets %s", reply)
	}

	var backup bytes.Buffer
	must(t, w.Server.Client(w.Server.AdminToken).Backup(w.Context(), &backup))
	unzipped, err := gzip.NewReader(&backup)
	must(t, err)
	saved, err := io.ReadAll(unzipped)
	must(t, err)
	if !bytes.Contains(saved, []byte("[masked]")) {
		t.Error("the backup cannot be searched as text, so it proves nothing")
	}
	kept := map[string]string{"the backup": string(saved), "the server's log": w.Server.Stdout() + w.Server.Stderr(), "the node's log": node.Stdout() + node.Stderr()}
	must(t, filepath.WalkDir(w.Server.Data, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path) // A folder has none, and the server may remove a file meanwhile.
		kept[path] = string(content)
		return nil
	}))
	for where, text := range kept {
		if hasSecret(text) {
			t.Errorf("%s has a secret", where)
		}
	}
}

func hasSecret(text string) bool {
	return strings.Contains(text, part) || strings.Contains(text, "at_live_")
}
