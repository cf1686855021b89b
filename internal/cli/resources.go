package cli

import (
	"fmt"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

// cpuCell and memoryCell are empty until the agent's node has measured it. Neither has a space, so that awk can count fields.
func cpuCell(g api.Agent) string {
	return when(g.Resources != nil, fmt.Sprintf("%d%%", orZero(g.Resources).CPUPercent))
}

func memoryCell(g api.Agent) string {
	return when(g.Resources != nil, fmt.Sprintf("%dMB", orZero(g.Resources).MemoryMB))
}

// describeUse says what an agent uses now, or else what it used in all.
func describeUse(g api.Agent) string {
	if r := g.Resources; r != nil {
		return fmt.Sprintf("%d%% of a core, %d MB, %s of processor time so far", r.CPUPercent, r.MemoryMB, term.Millis(r.CPUMs))
	}
	return describeUsage(orZero(g.Exit).Usage)
}

func describeUsage(u events.Usage) string {
	return phrases(
		when(u.CPUMs > 0, term.Millis(u.CPUMs)+" of processor time"),
		when(u.PeakMemoryMB > 0, fmt.Sprintf("%d MB at most", u.PeakMemoryMB)),
		when(u.InputTokens+u.OutputTokens > 0, fmt.Sprintf("%d tokens in and %d out", u.InputTokens, u.OutputTokens)),
		when(u.CostUSD > 0, fmt.Sprintf("$%.4f", u.CostUSD)),
	)
}

func worktreeLabel(w *events.Worktree) string {
	return when(w != nil, orZero(w).Repo+"/"+orZero(w).Name)
}
