package qualify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/muster/muster/internal/node/proc"
)

// processesOf finds an agent's processes on this machine. A pid from the node
// would not do: it may be another machine's. Every kind of node puts the agent's
// name in its environment, descendants inherit it, and a trial's name is random.
func processesOf(ctx context.Context, name string) (found []proc.ID, err error) {
	all, err := process.PidsWithContext(ctx)
	for _, pid := range all {
		// The identity comes first, so that it cannot be that of a later owner of the pid.
		id, gone := proc.Identify(int(pid))
		env, unreadable := (&process.Process{Pid: pid}).EnvironWithContext(ctx)
		if gone == nil && unreadable == nil && slices.ContainsFunc(env, func(v string) bool { return strings.HasSuffix(v, "="+name) }) {
			found = append(found, id)
		}
	}
	return found, err
}

// survivors are the processes seen before the release that still run, and any that have appeared since.
func (t *trial) survivors(ctx context.Context) ([]proc.ID, error) {
	left, err := processesOf(ctx, t.AgentName)
	for _, id := range t.local {
		if !slices.Contains(left, id) {
			left = append(left, id)
		}
	}
	return slices.DeleteFunc(left, func(id proc.ID) bool { return !id.Alive() }), err
}

func (t *trial) killSurvivors(ctx context.Context) ([]int, error) {
	left, err := t.survivors(ctx)
	for _, id := range left {
		if refused := id.Signal(syscall.SIGKILL); refused != nil && id.Alive() || !id.Wait(ctx) {
			return nil, fmt.Errorf("pid %d cannot be killed from here", id.PID)
		}
	}
	return pids(left), err
}

func pids(ids []proc.ID) (out []int) {
	for _, id := range ids {
		out = append(out, id.PID)
	}
	return out
}
