package node

import (
	"math"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/node/cgroup"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/wire"
)

// shortestMeasure bounds the cost of measuring for a node with a very fast heartbeat.
const shortestMeasure = time.Second / 2

// gauge measures all of a node's agents with one look at the process table.
type gauge struct {
	// Only the background goroutine may use `meter` while `busy` is set.
	meter proc.Meter
	busy  bool
	last  time.Time
}

// usage is what an agent had used when it was last measured.
type usage struct {
	at        time.Time
	cpu       time.Duration
	peakBytes int64
}

// measure measures the agents in the background, and then tells the server.
func (n *node) measure() {
	if n.gauge.busy || time.Since(n.gauge.last) < shortestMeasure {
		return
	}
	shims := map[*launch]proc.ID{}
	for _, l := range n.launches {
		if l.status.PID != 0 && l.status.Exit == nil {
			shims[l] = l.status.Shim
		}
	}
	if len(shims) == 0 {
		return
	}
	n.gauge.busy, n.gauge.last = true, time.Now()
	n.background.Go(func() {
		uses := make(map[*launch]proc.Use, len(shims))
		if n.gauge.meter.Look() == nil {
			for l, shim := range shims {
				if shim.Alive() {
					uses[l] = n.gauge.meter.Below(shim.PID)
				}
			}
		}
		n.onLoop(func() { n.measured(uses) })
	})
}

func (n *node) measured(uses map[*launch]proc.Use) {
	n.gauge.busy = false
	now, resources := time.Now(), make(map[string]api.Resources, len(uses))
	for l, use := range uses {
		if l.usage.at.IsZero() {
			l.usage.at = l.status.StartedAt
		}
		// A process that ends during the scan can be missed, so never let the total CPU time fall.
		cpu := max(use.CPU, l.usage.cpu)
		share := float64(cpu-l.usage.cpu) / float64(max(now.Sub(l.usage.at), shortestMeasure))
		resources[l.AgentID] = api.Resources{CPUPercent: int64(math.Round(100 * share)), CPUMs: cpu.Milliseconds(), MemoryMB: proc.MB(use.MemoryBytes)}
		l.usage = usage{now, cpu, max(l.usage.peakBytes, use.MemoryBytes)}
	}
	if n.link != nil && len(resources) > 0 {
		n.link.send(&wire.Heartbeat{Resources: resources})
	}
}

// addMeasured raises an exit's usage to what the daemon saw. A shim without a memory
// limit knows only the peak of the largest process, and one that was killed knows nothing.
func (l *launch) addMeasured() {
	if exit := l.status.Exit; exit != nil {
		exit.Usage.PeakMemoryMB = max(exit.Usage.PeakMemoryMB, proc.MB(l.usage.peakBytes))
		if exit.Usage.CPUMs == 0 {
			exit.Usage.CPUMs = l.usage.cpu.Milliseconds()
		}
	}
}

// findCgroup returns the cgroup under which shims enforce memory limits, or "" if they must sample memory instead.
func (n *node) findCgroup() string {
	dir := cgroup.Delegated()
	if dir == "" {
		return ""
	}
	if err := cgroup.Prepare(dir); err != nil {
		n.log.Warn().Err(err).Msg("the delegated cgroup cannot limit memory, so limits are held by sampling")
		return ""
	}
	n.log.Info().Str("cgroup", dir).Msg("memory limits are held by the kernel")
	return dir
}
