package httpapi

import (
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/search"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

var nodeFilters = []Param{
	{Name: "capability", Doc: "Only nodes with this capability, such as spawn:claude."},
	{Name: "name", Doc: "Only the node with this name."},
	{Name: "status", Choices: []string{api.NodeOnline, api.NodeOffline, everyStatus}, Doc: "Only nodes with this status."},
	{Name: "ready", Kind: Flag, Doc: "Only nodes that are ready and that this server has heard from, or with false all the others."},
	{Name: "bad", Kind: Flag, Doc: "Only nodes that are not ready, and are not drained, provisioning or retiring."},
	{Name: "tag", Doc: "Only nodes with this tag."},
	{Name: "pool", Doc: "Only the nodes of this pool."},
	{Name: LabelParam.Name, Kind: Pairs, Doc: "Only nodes that run an agent with this label, as name=value. Repeat it to ask for several."},
	searchParam, countsParam, atParam,
}

func listNodes(c *Call) (projections.List[api.Node], error) {
	list, err := c.Store().Nodes()
	if err != nil {
		return list, err
	}
	matches, err := c.nodeFilter()
	if err != nil {
		return list, err
	}
	list.Items = slices.DeleteFunc(list.Items, func(n api.Node) bool { return !matches(&n) })
	if c.Flag(countsParam.Name) {
		list.Counts = c.countNodes(list.Items)
	}
	hasStatus := c.hasStatus()
	list.Items = slices.DeleteFunc(list.Items, func(n api.Node) bool {
		return !hasStatus(n.Status) || c.query.Has("ready") && c.Flag("ready") != c.provedReady(&n) || c.Flag("bad") && !inTrouble(&n)
	})
	for i := range list.Items {
		c.addHeartbeat(&list.Items[i])
	}
	return list, nil
}

// nodeFilter has all of the call's filters but those that counts are broken down by.
func (c *Call) nodeFilter() (func(*api.Node) bool, error) {
	capability, name, tag, pool, words := c.Query("capability"), c.Query("name"), c.Query("tag"), c.Query("pool"), search.For(c.Query(searchParam.Name))
	wanted := func(has events.Capability) bool {
		return has.Name == capability || has.Name == wire.CapSpawn+capability
	}
	hosts, err := c.hostsOfLabels()
	return func(n *api.Node) bool {
		return (name == "" || name == n.Name) && (pool == "" || pool == n.Pool) && (tag == "" || slices.Contains(n.Tags, tag)) &&
			(capability == "" || slices.ContainsFunc(n.Capabilities, wanted)) && (hosts == nil || hosts[n.ID]) &&
			words.Match(n.ID, func() []string { return shownOfNode(n) })
	}, err
}

func shownOfNode(n *api.Node) []string {
	shown := append([]string{n.Name, n.Pool, n.Reason}, n.Tags...)
	for _, c := range n.Capabilities {
		if harness, isHarness := strings.CutPrefix(c.Name, wire.CapSpawn); isHarness {
			shown = append(shown, harness)
		}
	}
	return shown
}

// hostsOfLabels returns the ids of the nodes that run an agent with the call's labels, or nil if it gives none.
func (c *Call) hostsOfLabels() (map[string]bool, error) {
	if len(c.Labels()) == 0 {
		return nil, nil
	} else if !c.Principal.Has(api.ScopeAgents) {
		return nil, fault.New(fault.InsufficientScope, "labels are agents', so ?label= needs the scope %s", api.ScopeAgents)
	}
	roster, err := c.Store().Agents(projections.AgentFilter{Labels: c.Labels()}, projections.Page{})
	hosts := map[string]bool{}
	for _, a := range roster.Items {
		hosts[a.NodeID] = true
	}
	return hosts, err
}

func (c *Call) countNodes(nodes []api.Node) *api.Counts {
	counts := &api.Counts{Status: map[string]int{}}
	for _, n := range nodes {
		counts.Add(n.Status, 1)
		counts.Agents += n.ActiveAgents
		switch {
		case c.provedReady(&n):
			counts.Ready++
			counts.FreeSlots += max(0, n.MaxAgents-n.ActiveAgents-n.ReservedSlots)
		case n.Ready:
			counts.Unlinked++
		case inTrouble(&n):
			counts.Bad++
		}
	}
	return counts
}

// provedReady leaves out a node that only the log calls ready, as it does even a dead one just after a restart.
func (c *Call) provedReady(n *api.Node) bool { return n.Ready && !c.unheard(n.ID) }

// unheard reports whether this server has had nothing from a node since it started. The past has only the log's word.
func (c *Call) unheard(nodeID string) bool {
	return c.past == nil && c.Workspace.LastHeard(nodeID).IsZero()
}

// inTrouble reports whether a node is unready though nobody meant it to be.
func inTrouble(n *api.Node) bool {
	return !n.Ready && !n.Drained && n.Reason != api.ReasonProvisioning && n.Reason != api.ReasonRetiring
}
