package harness

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/node/proc"
)

const (
	checkTimeout = 10 * time.Second
	// checkOutputBytes is how much of a failed check's output is quoted.
	checkOutputBytes = 512
)

// Describe says what the harness takes and whether it can start here now.
func (h Harness) Describe(ctx context.Context) events.CapabilityMetadata {
	meta := events.CapabilityMetadata{AllowArgs: h.AllowArgs, AllowEnv: h.AllowEnv, HighestLimits: h.highest(), Interactive: h.Interactive(), Rights: h.Rights}
	env, err := h.env()
	if err == nil {
		err = checkDir(h.Cwd)
	}
	if err == nil && len(h.Check) > 0 {
		err = h.runCheck(ctx, h.Check, env, checkTimeout)
		meta.CheckFailed = err != nil
	}
	if err == nil {
		_, err = h.Program()
	}
	if err != nil {
		meta.Problem = err.Error()
	}
	return meta
}

// Problem says why the harness cannot start here now, whatever a caller asks for. It does not run the check.
func (h Harness) Problem() error {
	_, envErr := h.env()
	_, programErr := h.Program()
	return cmp.Or(envErr, checkDir(h.Cwd), programErr)
}

func (h Harness) runCheck(ctx context.Context, check Words, env Env, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	argv := h.argv(check)
	var output head
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = h.Cwd, env.List(), &output, &output
	err := proc.RunAndSweep(cmd)
	switch {
	case cmd.ProcessState != nil && cmd.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("check gave no answer in %s", timeout)
	case len(output) == 0:
		return fmt.Errorf("check failed: %w", err)
	}
	return fmt.Errorf("check failed: %w: %s", err, strings.Join(strings.Fields(agentlog.Text(output)), " "))
}

// head keeps the start of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), checkOutputBytes-len(*h))]...)
	return len(p), nil
}
