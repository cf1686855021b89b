package provisioner

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

// run runs a job's command until it ends or the job's deadline passes.
func (w *worker) run(ctx context.Context, job api.Job) error {
	command, known := map[events.JobKind]string{events.JobCreate: w.Create, events.JobDestroy: w.Destroy}[job.Kind]
	if !known {
		return fmt.Errorf("this provisioner does not know jobs of kind %q: upgrade it", job.Kind)
	}
	// A file, not a pipe: a node that the command leaves running may hold on to its output.
	output, err := os.CreateTemp("", "muster-job-")
	if err != nil {
		return err
	}
	defer output.Close()
	if err := os.Remove(output.Name()); err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, time.Duration(job.TimeoutMs)*time.Millisecond)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", command)
	cmd.Env, cmd.Stdout, cmd.Stderr = w.environ(job), output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C here must not reach the nodes that it started
	cmd.Cancel = func() error {
		id, err := proc.Identify(cmd.Process.Pid)
		if err == nil {
			proc.Family{Roots: []proc.ID{id}}.Stop(ctx)
		}
		return err
	}
	if err = cmd.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		return fmt.Errorf("the %s command was still running at its deadline: %s", job.Kind, tail(output, job.Token))
	}
	return fmt.Errorf("the %s command failed (%w): %s", job.Kind, err, tail(output, job.Token))
}

// environ is this process's environment, with the job in place of muster's own
// settings. The workspace key is among those, and must not reach a node.
func (w *worker) environ(job api.Job) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "MUSTER_") })
	return append(env,
		"MUSTER_URL="+w.NodeURL, "MUSTER_TOKEN="+job.Token, "MUSTER_NODE_NAME="+job.NodeName,
		"MUSTER_POOL_NAME="+job.Pool, "MUSTER_POOL_HARNESSES="+strings.Join(job.Harnesses, ","))
}

// tail returns the end of a command's output, which goes into an event, less the token that `set -x` would show.
func tail(output *os.File, token string) string {
	const most = wire.MaxTextBytes / 2
	info, err := output.Stat()
	if err != nil {
		return err.Error()
	}
	// The margin lets a token that straddles the cut be found whole.
	end, _ := io.ReadAll(io.NewSectionReader(output, max(0, info.Size()-2*most), 2*most))
	text := string(end)
	if token != "" {
		text = strings.ReplaceAll(text, token, "[redacted]")
	}
	return strings.TrimSpace(text[max(0, len(text)-most):])
}
