package dispatcher

import (
	"strings"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/core/jobs/jobrow"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// Launch returns the frame that asks a node to run a spawn. `left` is the time until the spawn's deadline.
func Launch(tx *decide.Tx, v *projections.Invocation, left time.Duration) (*wire.Invoke, *fault.Error) {
	s, err := tx.Spec(v)
	if err != nil {
		return nil, err
	}
	launch := s.Launch()
	// These come from the terms, because the node was chosen for them.
	launch.Harness = strings.TrimPrefix(v.Spawn.Capability, wire.CapSpawn)
	launch.Limits, launch.Worktree = v.Spawn.Limits, v.Spawn.Worktree
	if w := worktreeRow(tx, v.Spawn.Worktree); w != nil {
		launch.WorktreeMark = w.Mark
	}
	launch.Needs = jobrow.NeedsFile(tx.JobRows(), v.Spawn.JobID)
	// The node gives up on readiness a little early, so that its explanation reaches us before the deadline does.
	forReadiness := left - decide.Ms(v.Spawn.StableMs)
	launch.ReadyMs = max(1, (forReadiness - min(2*time.Second, forReadiness/4)).Milliseconds())
	return &wire.Invoke{InvocationID: v.InvocationID, Action: v.Spawn.Capability, Input: wire.JSON(launch)}, nil
}
