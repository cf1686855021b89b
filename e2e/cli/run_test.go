package cli_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

func TestRunDrawsATableOnATerminalAndAnInterruptOnlyDetaches(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha")
	file := w.WriteFile("slow.toml", "[job.slow]\nharness = 'sh'\nargs = ['-c', 'exec sleep 600']\n[job.after]\nharness = 'sh'\nneeds = 'slow'\n")
	run := exec.CommandContext(w.Context(), rig.Binary(t), "run", file, "--key", "k")
	run.Env = slices.Concat(w.Muster().Env, []string{"NO_COLOR=1"})
	terminal, err := pty.StartWithSize(run, &pty.Winsize{Rows: 24, Cols: 36})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	var shown strings.Builder
	for !strings.Contains(shown.String(), "after  waiting  for job slow to end") {
		if _, err := io.CopyN(&shown, terminal, 1); err != nil {
			t.Fatalf("%v, after %q", err, shown.String())
		}
	}
	if !strings.Contains(shown.String(), "slow   running  attempt 1, as slow…\r\n") {
		t.Errorf("a long line was not cut to the terminal's width: %q", shown.String())
	}

	_ = run.Process.Signal(os.Interrupt) // Wait reports a process that had ended.
	rest, _ := io.ReadAll(terminal)      // Linux ends a terminal with an error.
	if _ = run.Wait(); run.ProcessState.ExitCode() != 3 || !strings.Contains(string(rest), "\x1b[3A\x1b[JDetached") || !strings.Contains(string(rest), "muster cancel wf_") {
		t.Errorf("it ended with %v, and %q", run.ProcessState, rest)
	}
	if workflow, err := w.Client.Workflow(w.Context(), "k"); err != nil || workflow.Status != events.StatusRunning {
		t.Fatalf("after the interrupt the workflow is %s (%v)", workflow.Status, err)
	}
	if r := w.Muster("cancel", "k", "--timeout", rig.Patience.String()).Run(); r.Status != 0 || !strings.Contains(r.Stdout, "is cancelled: 2 cancelled") {
		t.Errorf("muster cancel: %+v", r)
	}
}

func TestTheExampleWorkflowRunsAndIsCounted(t *testing.T) {
	t.Parallel()
	w := rig.Start(t)
	w.Node("alpha", "--config", w.WriteFile("node.toml", "[harness.shell]\ncommand = ['sh']\nallow_args = true\nallow_env = ['*']\n"))
	example, err := os.ReadFile("../../examples/workflow.toml")
	if err != nil {
		t.Fatal(err)
	}
	file := w.WriteFile("example.toml", strings.ReplaceAll(string(example), `"sh"`, `"shell"`))
	if r := w.Muster("run", file).Run(); r.Status != 0 || !strings.Contains(r.Stdout, "HELLO, WORLD") {
		t.Fatalf("muster run: %+v", r)
	}
	w.Muster("submit", "nobody", "--detach").Run()

	scrape, err := http.Get(w.Server.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer scrape.Body.Close()
	metrics, _ := io.ReadAll(scrape.Body)
	for _, want := range []string{
		`muster_jobs{status="completed"} 2`, `muster_jobs{status="waiting"} 1`, `muster_jobs_ended_total{status="completed"} 2`, "muster_job_wait_seconds_count 3",
	} {
		if !strings.Contains(string(metrics), want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}
