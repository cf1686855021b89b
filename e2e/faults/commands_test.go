package faults_test

import (
	"testing"

	"github.com/muster/muster/internal/testing/rig"
)

func TestNamesThatAreAlsoWordsOfTheAPIWorkInEveryCommand(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	for _, name := range []string{"presence", "/logs/%2F?#/"} {
		for _, command := range [][]string{
			{"spawn", "sh", "--name", name, "--stable", "0", "--", "-c", forever},
			{"agents", name}, {"logs", name}, {"why", name}, {"release", name}, {"wait", name},
		} {
			if r := w.Muster(command...).Run(); r.Status != 0 && command[0] != "wait" || r.Stdout == "" && command[0] == "wait" {
				t.Errorf("muster %q ended with status %d: %s", command, r.Status, r.Stderr)
			}
		}
	}
}

func TestFollowingEndsWithItsReader(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	w.Spawn("quiet", "echo only; exec sleep 3600")
	for _, follow := range []string{"events --type workspace.created", "logs quiet"} {
		pipeline := w.Muster("-c", `"$0" `+follow+` --follow | head -1`, rig.Binary(t))
		pipeline.Program = "sh"
		if r := pipeline.Run(); r.Stdout == "" || r.Stderr != "" {
			t.Errorf("%s printed %q and %q", follow, r.Stdout, r.Stderr)
		}
	}
}
