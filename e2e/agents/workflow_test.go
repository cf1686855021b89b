package agents_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/modelstub"
)

// The workflow is the first of docs/jobs.md, as it stands there.
func TestClaudeImplementsCodexReviewsAndAPersonAllowsTheMerge(t *testing.T) {
	t.Parallel()
	f := agentrig.Start(t)
	page, err := os.ReadFile("../../docs/jobs.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	f.Model.Script(func(r modelstub.Request) modelstub.Reply {
		switch {
		case strings.Contains(r.Prompt(), "Review this branch"):
			return modelstub.Text("LGTM")
		case len(r.Results) == 0:
			return modelstub.Shell("echo fixed >fix.txt && git add fix.txt && git commit -qm 'Fix T12'")
		}
		return modelstub.Text("I added fix.txt.")
	})
	f.Node("alpha", "--config", f.WriteFile("node.toml", fmt.Sprintf(`
		repo.app.path = %[1]q
		harness.claude.preset = "claude"
		harness.codex.preset = "codex"
		harness.merge.command = ["git", "-C", %[1]q, "merge", "--ff-only", "T12"]`, f.Work)))
	run := f.Muster("run", f.WriteFile("ticket.toml", example), "--input", "ticket=T12", "--key", "T12").Start()
	answer := func(kind events.QuestionKind) {
		t.Helper()
		questions, err := f.Client.Questions(f.Context())
		if err != nil || len(questions.Items) != 1 || questions.Items[0].Kind != kind {
			t.Fatalf("the questions are %+v (%v), want one of kind %s", questions.Items, err, kind)
		}
		if r := f.Muster("answer", questions.Items[0].ID, "allow").Run(); r.Status != 0 {
			t.Fatalf("muster answer: %+v", r)
		}
	}
	merged := func() bool { _, err := os.Stat(filepath.Join(f.Work, "fix.txt")); return err == nil }

	run.AwaitOutput("implement  running  asks")
	answer(events.KindPermission)
	run.AwaitOutput("review  completed")
	run.AwaitOutput("merge  waiting  for approval")
	if !slices.ContainsFunc(f.Model.Heard(), func(said string) bool { return strings.Contains(said, "Its author says: I added fix.txt.") }) {
		t.Errorf("Codex was not told Claude's result: the model heard %q", f.Model.Heard())
	}
	if merged() {
		t.Fatal("the branch was merged before anyone allowed it")
	}
	answer(events.KindApproval)
	if status := run.Wait(); status != 0 || !merged() || !strings.Contains(run.Stdout(), "| LGTM") {
		t.Errorf("muster run ended with status %d, and merged is %t:\n%s", status, merged(), run.Stdout())
	}
	t.Log(run.Stderr(), run.Stdout())
}
