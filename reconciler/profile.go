package reconciler

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/clip"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// register takes a node's description of itself, and brings it online.
func (r *Reconciler) register(l *link, n *projections.Node, f *wire.Register) ([]byte, *fault.Error) {
	profile, err := cleanProfile(f.NodeProfile)
	if err = cmp.Or(speaksForItself(n, f.NodeID), err); err != nil {
		return nil, err
	}
	if err := r.admit(l, n, profile.Witness); err != nil {
		return nil, err
	}
	unsupported := r.gate(profile)
	if !n.Described || unsupported != n.Unsupported || !reflect.DeepEqual(profile, n.Profile) {
		r.tx.Emit(events.Cause{}, &events.NodeUpdated{NodeRef: n.Ref(), Profile: profile, Unsupported: unsupported})
	}
	if !n.Online {
		r.tx.Emit(events.Cause{}, &events.NodeOnline{NodeRef: n.Ref()})
	}
	if r.registered(n.ID) == nil {
		if n.Online {
			r.returned()
		}
		r.tx.Links[n.ID], r.nodes[n.ID].leaving = l.id, false
		r.wakeNode(n.ID)
	}
	reply := wire.Registered{Node: r.tx.Node(n.ID).View()}
	if profile.Protocol > 0 {
		reply.Features = []string{wire.CapSteer, wire.FeatureRights}
	}
	return wire.JSON(reply), nil
}

// gate returns why a node of this version may be given no work, or "". Such a node still links, so that its
// operator can see it, and its agents' exits are still heard.
func (r *Reconciler) gate(p events.NodeProfile) string {
	if p.Protocol > wire.Protocol {
		return fmt.Sprintf("it speaks protocol %d and this server speaks %d: upgrade the server", p.Protocol, wire.Protocol)
	}
	product, version, _ := strings.Cut(p.Version, "/")
	withV := func(v string) string { return "v" + strings.TrimPrefix(v, "v") }
	if least, gated := r.tx.Policy.MinVersions[product]; gated && semver.Compare(withV(version), withV(least)) < 0 {
		return fmt.Sprintf("it runs %s and this server requires %s or later: upgrade the node", p.Version, least)
	}
	return ""
}

// cleanProfile checks a profile against the limits and normalises it. The result is what the log would give back,
// so it can be compared with the stored profile.
func cleanProfile(p events.NodeProfile) (events.NodeProfile, *fault.Error) {
	const maxProfileBytes, weekMs = 128 << 10, 7 * 24 * 60 * 60 * 1000
	if min(int64(p.MaxAgents), int64(p.Protocol), p.HeartbeatMs, p.StopAfterMs, p.LostAfterMs+1) < 0 || max(p.HeartbeatMs, p.StopAfterMs, p.LostAfterMs) > weekMs {
		return p, fault.New(fault.InvalidMessage, "a number in node.register is negative, or a duration is over a week")
	}
	if len(p.Capabilities) > names.MaxList || len(wire.JSON(p)) > maxProfileBytes {
		return p, fault.New(fault.TooLarge, "node.register may have %d capabilities and %d bytes", names.MaxList, maxProfileBytes)
	}
	tags, tagErr := names.CleanAll("tags", p.Tags)
	repos, repoErr := names.CleanAll("repo_keys", p.RepoKeys)
	p.Tags, p.RepoKeys, p.Version = tags, repos, clip.Head(p.Version, api.MaxNameBytes)
	w := &p.Witness
	w.MachineID, w.Folder, w.Table = clip.Head(w.MachineID, api.MaxNameBytes), clip.Head(w.Folder, api.MaxNameBytes), clip.Head(w.Table, api.MaxNameBytes)
	p.Capabilities = append([]events.Capability(nil), p.Capabilities...)
	for i := range p.Capabilities {
		c := &p.Capabilities[i]
		c.Name, c.Metadata.AllowEnv = names.Normal(c.Name), append([]string(nil), c.Metadata.AllowEnv...)
		c.Metadata.Problem = clip.Head(c.Metadata.Problem, wire.MaxTextBytes)
	}
	return p, cmp.Or(tagErr, repoErr)
}

// bounded returns a copy of a node's exit report that is of a bounded size.
func bounded(exit *wire.Exit) *wire.Exit {
	if exit == nil {
		return nil
	}
	const maxSurvivors = 32
	e := *exit
	e.Signal, e.Detail, e.LogPath = clip.Head(e.Signal, api.MaxNameBytes), clip.Head(e.Detail, wire.MaxTextBytes), clip.Head(e.LogPath, wire.MaxTextBytes)
	e.LogTail, e.Survivors = clip.Tail(e.LogTail, wire.MaxTextBytes), slices.Clone(e.Survivors[:min(len(e.Survivors), maxSurvivors)])
	e.ResultCut = e.ResultCut || len(e.Result) > api.MaxResultBytes
	e.Result, e.ResultProblem = clip.Head(e.Result, api.MaxResultBytes), clip.Head(e.ResultProblem, wire.MaxTextBytes)
	e.Unproved = clip.Head(e.Unproved, wire.MaxTextBytes)
	return &e
}
