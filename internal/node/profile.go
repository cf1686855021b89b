package node

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/wire"
)

// describe checks every harness and returns what the node says of itself.
func describe(ctx context.Context, cfg Config, last events.NodeProfile) events.NodeProfile {
	profile := events.NodeProfile{
		Version: cfg.Version, Protocol: wire.Protocol, MaxAgents: cfg.MaxAgents, Tags: cfg.Tags, RepoKeys: cfg.RepoKeys,
		HeartbeatMs: cfg.Heartbeat.Milliseconds(), StopAfterMs: cfg.StopAfter.Milliseconds(), LostAfterMs: cfg.LostAfter.Milliseconds(),
		Capabilities: make([]events.Capability, len(cfg.Harnesses)),
	}
	if cfg.LostAfter == Never {
		profile.LostAfterMs = -1
	}
	var checks sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(cfg.Harnesses)) {
		checks.Go(func() {
			meta := cfg.Harnesses[name].Describe(ctx)
			// Each change of profile is an event. So a check that keeps failing keeps its first message, even if
			// the wording varies.
			if meta.CheckFailed && i < len(last.Capabilities) && last.Capabilities[i].Metadata.CheckFailed {
				meta = last.Capabilities[i].Metadata
			}
			profile.Capabilities[i] = events.Capability{Name: wire.CapSpawn + name, Metadata: meta}
		})
	}
	checks.Wait()
	for _, name := range []string{wire.CapRelease, wire.CapAccept, wire.CapExits, wire.CapProbe, wire.CapLogs, wire.CapSteer, wire.CapResults} {
		profile.Capabilities = append(profile.Capabilities, events.Capability{Name: name})
	}
	// Every node can enforce every limit, because memory can be sampled where there is no cgroup.
	for _, name := range []string{wire.CapMaxRun, wire.CapMaxIdle, wire.CapMaxMemory, wire.CapWorktrees} {
		profile.Capabilities = append(profile.Capabilities, events.Capability{Name: name})
	}
	profile.Capabilities = append(profile.Capabilities, describeRepos(ctx, cfg.Repos)...)
	return profile
}

func (n *node) keepChecking(last events.NodeProfile) {
	for {
		select {
		case <-time.After(n.cfg.CheckEvery):
		case <-n.ctx.Done():
			return
		}
		profile := describe(n.ctx, n.cfg, last)
		if !reflect.DeepEqual(profile, last) {
			n.onLoop(func() {
				n.profile = profile
				n.logProblems()
				n.advertise()
			})
		}
		last = profile
	}
}

func (n *node) logProblems() {
	for _, c := range n.profile.Capabilities {
		if c.Metadata.Problem != "" {
			n.log.Warn().Str("capability", c.Name).Str("problem", c.Metadata.Problem).Msg("harness may not start")
		}
	}
}

// warnOfIgnoredRights tells the operator if the server is too old to narrow the tokens that a harness asks it to.
func (n *node) warnOfIgnoredRights(l *link) {
	for _, c := range n.profile.Capabilities {
		if c.Metadata.Rights == events.RightsOwn && !slices.Contains(l.features, wire.FeatureRights) {
			n.log.Warn().Str("capability", c.Name).Msg(`this server ignores rights = "own", so the harness's agents reach the whole workspace: upgrade it`)
		}
	}
}

// advertise registers again if the server has an older profile.
func (n *node) advertise() {
	l, profile := n.link, n.advertised()
	if l == nil || reflect.DeepEqual(l.registration.NodeProfile, profile) {
		return
	}
	l.registration.NodeProfile = profile
	l.request(&l.registration, &l.registration.Request, func(_ *wire.Reply, refusal *wire.Refusal) {
		if refusal != nil {
			l.close(fault.New(refusal.Code, "the node's registration was refused: %s", refusal.Message))
		}
	})
}
