package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/muster/muster/internal/journal"
	"github.com/muster/muster/internal/lease"
	"github.com/muster/muster/internal/rig"
)

// BenchmarkFailover times a fault to the next acknowledged write of a client that has every server's URL.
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
				start := time.Now()
				inject()
				write(b, f.Client)
				took = append(took, time.Since(start))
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
