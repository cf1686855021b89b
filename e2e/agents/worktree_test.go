package agents_test

import (
	"fmt"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/agentrig"
	"github.com/muster/muster/internal/testing/gittest"
	"github.com/muster/muster/internal/testing/rig"
)

func TestAFreshWorktreeOpensNoTrustDialog(t *testing.T) {
	for _, preset := range []string{"claude", "codex"} {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			f := agentrig.Start(t)
			// Claude Code gives a worktree the trust of its clone. Codex is told by its preset, and has never seen this clone.
			repo := f.Work
			if preset == "codex" {
				repo = gittest.Init(t, f.Path("app"))
			} else {
				gittest.Sh(t, repo, "git commit -q --allow-empty -m start")
			}
			f.Node("alpha", "--harness", preset, "--config", f.WriteFile("node.toml", fmt.Sprintf("[repo.app]\npath = %q\n", repo)))
			// A trust dialog fails a spawn.
			_, err := f.Client.Spawn(f.Context(), api.SpawnInput{
				Name: "w", Harness: preset, Task: "say: hello", Worktree: &events.Worktree{Repo: "app", Name: "T1"}, DeadlineMs: rig.Patience.Milliseconds(),
			}, nil)
			if err != nil {
				t.Fatal(err)
			}
			if turn := f.AwaitType(events.TypeAgentTurnEnded, events.Cursor{}).Data.(*events.AgentTurnEnded); turn.Result != "hello" {
				t.Errorf("the first turn is %+v", turn)
			}
		})
	}
}
