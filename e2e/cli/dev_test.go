package cli_test

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/muster/muster/internal/testing/rig"
	"github.com/muster/muster/schemas"
)

func wantNothingLeft(t *testing.T, r *rig.Rig) {
	t.Helper()
	if left := r.Survivors(); len(left) > 0 {
		t.Errorf("processes are left: %v", left)
	}
	if left, _ := filepath.Glob(r.Path("muster-dev-*")); len(left) > 0 {
		t.Errorf("files are left: %v", left)
	}
}

func TestDevTellsTheStoryOfACommand(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	dev := r.Command("dev", "--", "sh", "-c", `until [ -e "$HOME/go" ]; do sleep 0.05; done; echo done`).Start()
	dev.AwaitOutput("invocation.completed")
	r.WriteFile("go", "")
	status := dev.Wait()
	story := regexp.MustCompile(`(?s)` + strings.Join([]string{
		`node\.status\.online +local is online`, `invocation\.requested`, `invocation\.dispatched`, `agent\.registered`,
		`agent\.started`, `invocation\.completed`, `\nsh \| done\n`, `agent\.exited +sh completed \(exit status 0`,
	}, ".*"))
	if status != 0 || !story.MatchString(dev.Stdout()) || dev.Stderr() != "" {
		t.Errorf("got status %d", status)
	}
	wantNothingLeft(t, r)
}

func TestDevEndsWithItsCommandsStatus(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		command []string
		status  int
		says    string
	}{
		"over at once":       {[]string{"true"}, 0, "true completed"},
		"failed at once":     {[]string{"sh", "-c", "printf 'no newline'; exit 42"}, 42, "sh | no newline\n"},
		"killed":             {[]string{"sh", "-c", "kill -9 $$"}, 128 + 9, "killed by SIGKILL"},
		"missing":            {[]string{"/no/such/program"}, 1, "spawn_failed"},
		"reads its input":    {[]string{"cat"}, 0, "cat completed"},
		"leaves a child":     {[]string{"sh", "-c", "sleep 600 & echo left"}, 0, "sh | left\n"},
		"has its own muster": {[]string{"sh", "-c", `"$BINARY" spawn sh --name helper --node self --stable 0 -- -c 'exec sleep 600'`}, 0, "sh | helper started on local"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Env = []string{"BINARY=" + rig.Binary(t)}
			got := r.Command(append([]string{"dev", "--"}, test.command...)...).Run()
			if got.Status != test.status || !strings.Contains(got.Stdout, test.says) {
				t.Errorf("got status %d, want %d and %q", got.Status, test.status, test.says)
			}
			wantNothingLeft(t, r)
		})
	}
}

func TestDevWithJSONPrintsOnlyValidEventsOnStdout(t *testing.T) {
	t.Parallel()
	got := rig.New(t).Command("dev", "--json", "echo", "hello").Run()
	for line := range strings.Lines(got.Stdout) {
		if err := schemas.ValidateEvent([]byte(line)); err != nil {
			t.Errorf("%v: %s", err, line)
		}
	}
	if got.Status != 0 || !strings.Contains(got.Stdout, `"type":"agent.exited"`) || got.Stderr != "echo | hello\n" {
		t.Errorf("got status %d", got.Status)
	}
}

func TestDevStopsItsAgentsOnASignal(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			dev := r.Command("dev", "--", "sh", "-c", "sleep 600 & echo running; wait").Start()
			dev.AwaitOutput("sh | running")
			dev.Signal(sig)
			if status := dev.Wait(); status != 130 || !strings.Contains(dev.Stdout(), "agent.exited") {
				t.Errorf("got status %d", status)
			}
			wantNothingLeft(t, r)
		})
	}
}

func TestDevStopsItsAgentsWhenItsReaderLeaves(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	pipeline := exec.CommandContext(r.Context(), "sh", "-c", `"$0" dev -- yes | grep -m1 -x 'yes | y'`, rig.Binary(t))
	pipeline.Env, pipeline.Dir = r.Environ(), r.Dir
	if out, err := pipeline.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	wantNothingLeft(t, r)
}

func TestTwoDevsRunAtOnceAndTheCommandLineFindsThem(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	first := r.Command("dev").Start()
	first.AwaitOutput("local is online")
	second := r.Command("dev").Start()
	second.AwaitOutput("local is online")

	// Each greeting has a command to try, and it must reach that dev.
	try := regexp.MustCompile(`Try: +muster (.*) -c 'sleep 30'`)
	for _, dev := range []*rig.Process{first, second} {
		args := append(strings.Fields(try.FindStringSubmatch(dev.Stderr())[1]), "-c", "exec sleep 600")
		spawn := r.Command(args...)
		spawn.Env = append(spawn.Env, "MUSTER_STABLE=0")
		if got := spawn.Run(); got.Status != 0 {
			t.Fatalf("%s: status %d", spawn, got.Status)
		}
		dev.AwaitOutput("w1 started")
	}
	if strings.Contains(first.Stderr(), "--context") {
		t.Error("the first dev needs set-up")
	}

	// A dev outlives the rotation of the key that it hands out, and is found with the new one.
	if rotate, list := r.Command("keys", "rotate", "default").Run(), r.Command("agents").Run(); rotate.Status != 0 || !strings.Contains(list.Stdout, "w1") {
		t.Errorf("the rotation gave %+v, and then the list %+v", rotate, list)
	}

	first.Stop()
	if got := r.Command("release", "w1").Run(); got.Status != 0 {
		t.Errorf("with the first dev gone, the second was not found: status %d", got.Status)
	}
	second.AwaitOutput("w1 released")
	second.Stop()
	wantNothingLeft(t, r)
	if got := r.Command("agents").Run(); got.Status != 2 {
		t.Errorf("with no dev: status %d", got.Status)
	}
}
