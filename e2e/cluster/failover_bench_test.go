package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/lease"
	"github.com/muster/muster/internal/testing/rig"
)

// BenchmarkFailover finds the longest wait between two acknowledged writes after a
// fault, for a client that has every server's URL.
func BenchmarkFailover(b *testing.B) {
	for _, fault := range []struct {
		name   string
		choose func(*rig.Cluster, *rig.Workspace) (inject func())
	}{
		{"owner_killed", func(c *rig.Cluster, w *rig.Workspace) func() { return c.Owner(w).Kill }},
		{"owner_stopped", func(c *rig.Cluster, w *rig.Workspace) func() { return c.Owner(w).Stop }},
		{"log_leader_killed", func(c *rig.Cluster, w *rig.Workspace) func() { return c.LogLeader(w).Kill }},
		{"lease_leader_killed", func(c *rig.Cluster, _ *rig.Workspace) func() { return c.Leader("KV_" + lease.Bucket).Kill }},
	} {
		b.Run(fault.name, func(b *testing.B) {
			c := rig.New(b).Cluster(rig.ClusterOptions{})
			f := newFleet(c)
			var took []time.Duration
			for b.Loop() {
				inject := fault.choose(c, f.Workspace)
				took = append(took, longestGap(b, f.Client, inject))
				c.Restore()
				c.AwaitReplicas(journal.StreamName(f.ID), "KV_"+lease.Bucket)
			}
			f.unharmed()
			slices.Sort(took)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(took[len(took)/2].Seconds(), "median-s")
			b.ReportMetric(took[len(took)-1].Seconds(), "worst-s")
		})
	}
}

// longestGap writes until a lease has had time to run out, because a fault may not show before that.
func longestGap(b *testing.B, c *client.Client, inject func()) (longest time.Duration) {
	start := time.Now()
	inject()
	for last := start; last.Sub(start) < lease.Term+time.Second; last = time.Now() {
		write(b, c)
		longest = max(longest, time.Since(last))
	}
	return longest
}
