package agents_test

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/modelstub"
	"github.com/muster/muster/internal/testing/rig"
)

// leadScript has the model call each tool in turn, and then repeat all that they gave.
func leadScript() func(modelstub.Request) modelstub.Reply {
	sh := func(script string) []string { return []string{"-c", script} }
	steps := []struct {
		tool  string
		input map[string]any
	}{
		{"spawn", map[string]any{"name": "stays", "harness": "sh", "args": sh("sleep 600"), "stable_ms": 0}},
		{"spawn", map[string]any{"name": "brief", "harness": "sh", "args": sh(`echo helper-$((6*7)) >"$MUSTER_RESULT"`), "stable_ms": 0}},
		{"wait", map[string]any{"handle": "brief"}},
		{"run_job", map[string]any{"harness": "sh", "args": sh(`echo job-$((7*8)) >"$MUSTER_RESULT"`)}},
		{"run_job", map[string]any{"key": "runs-on", "harness": "sh", "args": sh("sleep 600"), "wait_seconds": 0}},
	}
	var heard []string
	searches := 0
	return func(r modelstub.Request) modelstub.Reply {
		if heard = append(heard, r.Results...); len(steps) == 0 {
			return modelstub.Text(strings.Join(heard, "\n"))
		}
		step := steps[0]
		offered := slices.IndexFunc(r.Tools, func(name string) bool { return strings.Contains(name, "muster") && strings.HasSuffix(name, step.tool) })
		// Claude Code takes a prompt while its servers are still connecting, and has its model search for their tools.
		if searches++; offered < 0 && searches < 20 && slices.Contains(r.Tools, "ToolSearch") {
			return modelstub.Call("ToolSearch", map[string]any{"query": "select:mcp__muster__" + step.tool})
		} else if offered < 0 {
			return modelstub.Text("There is no " + step.tool + " among " + strings.Join(r.Tools, " "))
		}
		steps = steps[1:]
		return modelstub.Call(r.Tools[offered], step.input)
	}
}

func TestARealAgentHasHelpersThroughMCPAndTheyEndWithIt(t *testing.T) {
	page, err := os.ReadFile("../../docs/mcp.md")
	if err != nil {
		t.Fatal(err)
	}
	config := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(page))[1]
	for _, preset := range []string{"claude", "codex", "gemini"} {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			f := agentrig.Start(t)
			f.Model.Script(leadScript())
			f.Node("alpha", "--config", f.WriteFile("node.toml", strings.Replace(config, "claude", preset, 1)))
			lead, err := f.Client.Spawn(f.Context(), api.SpawnInput{Name: "lead", Harness: "lead", Cwd: f.Work, Task: "Use helpers", DeadlineMs: rig.Patience.Milliseconds()}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if said := allowUntilTheTurnEnds(f, lead.AgentID); !strings.Contains(said, "helper-42") || !strings.Contains(said, "job-56") {
				t.Fatalf("the lead heard: %s", said)
			}

			f.KillPID(lead.PID)
			if exit := f.AwaitExit("stays"); exit.Reason != events.ExitOwnerExited || !exit.Confirmed || exit.ParentID != lead.AgentID {
				t.Errorf("the helper's exit is %+v", exit)
			}
			if job, _ := f.Client.WaitJob(f.Context(), lead.AgentID+":runs-on"); job.Status != events.StatusCancelled || !job.Confirmed {
				t.Errorf("the job is %+v", job)
			}
		})
	}
}

func allowUntilTheTurnEnds(f *agentrig.Fleet, agentID string) (result string) {
	answered := map[string]bool{}
	for e, err := range f.Client.Follow(f.Context(), client.EventQuery{Agent: agentID}) {
		switch d := e.Data.(type) {
		case *events.AgentTurnEnded:
			return d.Result
		case *events.AgentActivityChanged:
			if q := d.Question; q != nil && !answered[q.ID] {
				answered[q.ID] = true
				_, err = f.Client.Answer(f.Context(), q.ID, api.AnswerInput{Answer: api.Allow}, nil)
			}
		}
		if err != nil {
			screen, _ := f.Client.Screen(f.Context(), agentID, nil)
			f.T.Fatalf("%v\n%s", err, screen.Text)
		}
	}
	return ""
}
