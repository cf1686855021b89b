package storage_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

// halfway submits a workflow, and returns once it has a job in each state: ended, running, and
// waiting for a group, a need and an approval. finish lets it end, and checks its result.
func halfway(w *rig.Workspace) (finish func()) {
	w.T.Helper()
	script := func(text string) api.SpawnInput { return rig.Script("", text) }
	last := script(`echo "$FIRST $SECRET $(grep -o second "$MUSTER_NEEDS" | head -n 1)" >"$MUSTER_RESULT"`)
	last.Harness, last.Env = "open", map[string]string{"FIRST": "{{jobs.first.result}}", "SECRET": "{{inputs.secret}}"}
	in := api.WorkflowInput{Key: "w", Inputs: map[string]string{"secret": "sealed"}, Jobs: []api.JobInput{
		{Key: "first", Group: "g", Spawn: script(`printf one >"$MUSTER_RESULT"`)},
		{Key: "second", Group: "g", Spawn: script("echo ran >>" + w.Path("runs") + "; until [ -e " + w.Path("go") + " ]; do sleep 0.1; done")},
		{Key: "third", Group: "g", Spawn: script("true")},
		{Key: "asks", Approval: true, Spawn: script("true")},
		{Key: "last", Needs: []string{"first", "second", "third", "asks"}, Spawn: last},
	}}
	before := w.Now()
	submitted, err := w.Client.SubmitWorkflow(w.Context(), in)
	check(w.T, err)
	w.AwaitType(events.TypeAgentStarted, w.AwaitType(events.TypeJobEnded, before).Cursor())

	return func() {
		w.T.Helper()
		w.WriteFile("go", "")
		_, err := w.Client.Answer(w.Context(), submitted.Jobs[3].QuestionID, api.AnswerInput{Answer: api.Allow}, nil)
		check(w.T, err)
		ended, err := w.Client.RunWorkflow(w.Context(), in)
		check(w.T, err)
		runs, _ := os.ReadFile(w.Path("runs"))
		if got := ended.Jobs[4].Result; ended.ID != submitted.ID || got != "one sealed second\n" || string(runs) != "ran\n" || len(ended.Warnings) > 0 {
			w.T.Errorf("the key gave %s, want %s, with the result %q after the runs %q", ended.ID, submitted.ID, got, runs)
		}
	}
}

func jobNode(w *rig.Workspace) *rig.Node {
	return w.Node("alpha", "--config", w.WriteFile("node.toml", "[harness.open]\ncommand = ['sh']\nallow_args = true\nallow_env = ['*']\n"))
}

// jobAnswers is what the API says of jobs, once the workspace has an owner.
func jobAnswers(w *rig.Workspace) (all string) {
	answers(w)
	for _, path := range []string{"/v1/jobs", "/v1/jobs?status=waiting", "/v1/workflows", "/v1/workflows/w", "/v1/jobs/w%2Ffirst", "/v1/questions"} {
		reply := ask(w, http.MethodGet, path, "")
		if !reply.OK {
			w.T.Fatalf("GET %s: %v", path, reply.Error)
		}
		var data any // A snapshot may spell the same JSON with other escapes.
		check(w.T, json.Unmarshal(reply.Data, &data))
		all += fmt.Sprintln(data)
	}
	return all
}

func TestJobsSurviveTrimmingARebuildAndARestore(t *testing.T) {
	t.Parallel()
	w := rig.Start(t, "--retain", "1s")
	node := jobNode(w)
	finish := halfway(w)
	trimAllSoFar(w)
	before, key := jobAnswers(w), sealKey(w)
	restart := func(meanwhile func()) {
		t.Helper()
		w.Server.Stop()
		meanwhile()
		w.Server.Start()
		w.AwaitReady(node)
		if got := jobAnswers(w); got != before {
			t.Fatalf("the jobs were\n%s\nand are now\n%s", before, got)
		}
	}
	w.Server.Args = append(w.Server.Args, "--retain", "0")
	restart(func() { check(t, os.RemoveAll(filepath.Join(w.Server.Data, "projections"))) })
	restart(func() { ends(t, w.Command("rebuild", "--data", w.Server.Data), 0, "rebuilt") })
	ends(t, backUp(w, "muster.bak"), 0)
	restart(func() {
		check(t, os.RemoveAll(w.Server.Data))
		ends(t, w.Command("restore", "muster.bak", "--data", w.Server.Data), 0)
		with(w.Server.Process, "MUSTER_SEAL_KEY="+key)
	})
	finish()
	ends(t, w.Muster("why", "w/first"), 0, "Job first completed", "Steps may be missing")
}

func TestJobsSurviveAClustersFailover(t *testing.T) {
	t.Parallel()
	c := rig.New(t).Cluster(rig.ClusterOptions{})
	w := c.Workspace("test")
	jobNode(w)
	finish := halfway(w)
	before, owner := jobAnswers(w), c.Owner(w)
	owner.Kill()
	w.Server = c.Other(owner)
	if got := jobAnswers(w); got != before {
		t.Fatalf("the jobs were\n%s\nand are now\n%s", before, got)
	}
	finish()
}
