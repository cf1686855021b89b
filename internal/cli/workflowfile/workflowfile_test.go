package workflowfile_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/cli/workflowfile"
)

const sample = `[inputs]
ticket = 12
tone = "kind"

[job.write]
harness = "claude"
task = """
Fix {{inputs.ticket}}.
Be {{inputs.tone}}."""
worktree = { repo = "app", name = "t{{inputs.ticket}}" }
max_run = "30m"
max_memory = "2G"

[job.check]
needs = "write"
harness = "sh"
backoff = "0s"
env.PORT = 8080
`

func TestAFileGivesItsJobsInOrderHoweverItWasSaved(t *testing.T) {
	want := api.WorkflowInput{Name: "ticket", Inputs: map[string]string{"ticket": "12", "tone": "brief"}, Jobs: []api.JobInput{
		{Key: "write", BackoffMs: new(int64(1000)), Spawn: api.SpawnInput{
			Harness: "claude", Task: "Fix {{inputs.ticket}}.\nBe {{inputs.tone}}.",
			Worktree: &events.Worktree{Repo: "app", Name: "t{{inputs.ticket}}"}, MaxRunMs: 1_800_000, MaxMemoryMB: 2048,
		}},
		{Key: "check", Needs: []string{"write"}, BackoffMs: new(int64(0)), Spawn: api.SpawnInput{Harness: "sh", Env: map[string]string{"PORT": "8080"}}},
	}}
	windows := strings.ReplaceAll(sample, "\n", "\r\n")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	for how, text := range map[string]string{"plainly": sample, "with a mark": "\ufeff" + windows, "as UTF-16": utf16, "with no last line end": strings.TrimSpace(sample)} {
		if got, err := workflowfile.Parse("dir/ticket.toml", []byte(text), map[string]string{"tone": "brief"}); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("saved %s: %v\ngot  %+v\nwant %+v", how, err, got, want)
		}
	}
}

func TestAProblemIsGivenWithItsLine(t *testing.T) {
	const a = "[job.a]\nharness = 'sh'\n"
	var many strings.Builder
	for i := range api.MaxWorkflowJobs + 1 {
		fmt.Fprintf(&many, "job.j%d.harness = 'sh'\n", i)
	}
	for _, c := range []struct{ file, want string }{
		{"", "f: there is no job"},
		{"\n[jobs.a]\nharness = 'sh'", `f:2: "jobs" is not a key of a workflow file: did you mean "job"?`},
		{"[[job]]\nharness = 'sh'", "f:1: job must be a table"},
		{"[job]\nharness = 'sh'", "f:2: harness must be a table"},
		{"\n[job.a]\ntask = 'x'", `f:2: job "a" has no harness`},
		{"[job.'a b']\nharness = 'sh'", `f:1: job "a b": a job of a workflow needs a key of letters`},
		{a + "[job.a]", "f:3: Key 'job.a' has already been defined"},
		{a + "task = “x”", "f:3: "},
		{a + "atempts = 3", `f:3: "atempts" is not a key of a job: did you mean "attempts"?`},
		{a + "Needs = []", `f:3: "Needs" is not a key of a job: did you mean "needs"?`},
		{a + "depends_on = []", `f:3: "depends_on" is not a key of a job, which takes approval, args,`},
		{a + "attempts = '3'", "f:3: attempts must be a whole number"},
		{a + "attempts = 0", "f:3: attempts must be 1 or more"},
		{a + "attempts = 5000", `f:3: job "a": attempts is 5000`},
		{a + "approval = 'yes'", "f:3: approval must be true or false"},
		{a + "max_run = 30", `f:3: max_run must be text with its unit, such as "30s"`},
		{a + "max_run = '30 minutes'", `f:3: max_run is "30 minutes": want a duration`},
		{a + "max_run = '1s'\nmax_run_ms = 5", `f:4: job "a" has both max_run and max_run_ms`},
		{a + "backoff = '999h'", `f:3: job "a": backoff_ms is`},
		{a + "args = '-c true'", "f:3: args must be a list"},
		{a + "env = { V = 1.10 }", "f:3: env.V must be text in quotes"},
		{a + "worktree = 'app/x'", "f:3: worktree must be a table"},
		{a + "worktree = { repo = 'app', nmae = 'x' }", `f:3: "nmae" is not a key of a worktree: did you mean "name"?`},
		{a + "[job.a.worktree]\nrepo = 'app'\nname = '../x'", `f:5: job "a": worktree.name`},
		{a + "needs = ['a']", `f:3: job "a": needs go round in a cycle: a needs a`},
		{a + "needs = ['bulid']\n[job.build]\nharness = 'sh'", `f:3: job "a" needs "bulid", which is not in this file: did you mean "build"?`},
		{a + "task = '{{inputs.x}}'", `f:3: job "a": task uses {{inputs.x}}, and that input was not given`},
		{a + "task = '{{input.x}}'", `f:3: job "a": task: {{input.x}} is neither`},
		{a + "task = '{{jobs.b.result}}'", `f:3: job "a": task uses {{jobs.b.result}}, and the job does not need b`},
		{a + "args = ['{{inputs.x}}']", `f:3: job "a": args cannot have a {{…}}`},
		{a + "cwd = '{{inputs.x}}'", `f:3: job "a": cwd cannot have a {{…}}`},
		{a + "group = '{{inputs.x}}'", `f:3: job "a": group cannot have a {{…}}`},
		{a + "metadata" + strings.Repeat(".a", 20_000) + " = 1", "f:3: tables are nested more than 500 deep"},
		{a + "metadata = " + strings.Repeat("{a=", 20_000), "f:3: tables are nested more than 500 deep"},
		{many.String(), "f: jobs has 501 jobs, and a workflow has from 1 to 500"},
		{"inputs.x = '" + strings.Repeat("x", 9000) + "'\n" + a + "task = '" + strings.Repeat("{{inputs.x}}", 9000) + "'", `f:4: job "a": with its blanks filled in`},
	} {
		if _, err := workflowfile.Parse("f", []byte(c.file), nil); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%.100q\ngave %.300v\nwant %s", c.file, err, c.want)
		}
	}
}

func TestAMisspeltInputIsRefused(t *testing.T) {
	_, err := workflowfile.Parse("f", []byte(sample), map[string]string{"ticket": "12", "tones": "kind"})
	if want := `"tones" was given, and this file has no use for it: did you mean "tone"?`; err == nil || !strings.HasSuffix(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func FuzzAFileIsTakenOrRefusedByName(f *testing.F) {
	f.Add(sample)
	f.Add("job.a = { harness = 'sh', metadata = { n = nan }, needs = [] }")
	f.Fuzz(func(t *testing.T, text string) {
		w, err := workflowfile.Parse("f.toml", []byte(text), nil)
		if err == nil && len(w.Jobs) == 0 || err != nil && !strings.HasPrefix(err.Error(), "f.toml") {
			t.Errorf("it gave %+v, %v", w, err)
		}
	})
}
