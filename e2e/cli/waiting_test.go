package cli_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestFollowAndWaitOutlastTheServer(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	agent := w.Spawn("w1", "exec sleep 600")
	follow := w.Muster("events", "--follow", "--json", "--retry-for", "0").Start()
	wait := w.Muster("wait", "w1", "--retry-for", rig.Patience.String()).Start()
	follow.AwaitOutput("invocation.completed")
	wait.AwaitOutput("waiting for w1")

	w.Server.Kill()
	w.KillPID(agent.PID)
	follow.AwaitOutput("trying again")
	w.Server.Start()

	if status := wait.Wait(); status != 1 || !strings.Contains(wait.Stdout(), "w1 crashed (killed by SIGKILL") {
		t.Errorf("wait: status %d", status)
	}
	follow.AwaitOutput("agent.exited")
	follow.Stop()
	var want uint64
	for line := range strings.Lines(follow.Stdout()) {
		var e events.Event
		if want++; json.Unmarshal([]byte(line), &e) != nil || e.Sequence != want {
			t.Fatalf("line %d is %s", want, line)
		}
	}
}

func TestAnInterruptedSpawnIsUnprovedAndSaysHowToGoOn(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	spawn := w.Muster("spawn", "sh", "--name", "w1", "--queue", "--stable", "0", "--", "-c", "true").Start()
	spawn.AwaitOutput("is pending, and waits for")
	spawn.Signal(syscall.SIGINT)
	status := spawn.Wait()
	advice := regexp.MustCompile(`muster (wait inv_\w+)`).FindStringSubmatch(spawn.Stderr())
	if status != 3 || advice == nil {
		t.Fatalf("got status %d", status)
	}
	w.Node("alpha")
	if got := w.Muster(strings.Fields(advice[1])...).Run(); got.Status != 0 || !strings.Contains(got.Stdout, "w1 started on alpha") {
		t.Errorf("%s: got status %d", advice[0], got.Status)
	}
}
