package dispatcher

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/blame"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/projections"
)

// This file chooses among all nodes, for a spawn that names neither a node nor a pool.

// ruleTrial is the rule of a spawn that is sent to a failing harness, to see whether it has been mended.
const ruleTrial = "trial"

func chooseAny(tx *decide.Tx, s need) placement {
	for id := range tx.Blame.DueForTrial(s.Capability, tx.Now) {
		n := tx.Node(id)
		if reason, _ := s.unfit(tx, n); reason == "" && !s.shuns(n) {
			return placement{node: n, rule: ruleTrial}
		}
	}
	p := placement{rule: "least_loaded", waits: s.Queue}
	var (
		misses     misses
		lastResort *projections.Node
		leastDoubt doubt
	)
	for n := range tx.NodesByLoad() {
		reason, detail := s.unfit(tx, n)
		if reason != "" {
			misses.add(n, reason, detail)
			p.byName = p.byName || reason == api.ReasonOwesStop
			p.waits = p.waits || momentary(tx, n, reason)
			continue
		}
		doubt := s.doubtOf(tx, n)
		if doubt == noDoubt {
			p.node, p.passedOver = n, misses.nearest
			return p
		}
		if lastResort == nil || doubt < leastDoubt {
			lastResort, leastDoubt = n, doubt
		}
		if failing := n.Failing[s.Capability]; failing != "" {
			misses.add(n, api.ReasonHarnessFailing, func() string { return failing })
		}
	}
	if p.node, p.passedOver = lastResort, misses.nearest; p.node != nil {
		if leastDoubt > suspected {
			p.rule = "last_resort"
		}
		p.passedOver = slices.DeleteFunc(p.passedOver, func(miss fault.PassedOver) bool { return miss.NodeID == p.node.ID })
		return p
	}
	p.unlisted = misses.total - len(misses.nearest)
	p.refusal = fault.New(overallCode(misses.counts), "no node can take %s: %s", s.Capability, misses.summary())
	p.refusal.PassedOver = p.passedOver
	return p
}

// doubt ranks the nodes that fit a spawn. A node is used only if no other is less doubtful.
type doubt int

const (
	noDoubt doubt = iota
	// suspected: a spawn like this one has just died there, which may be no fault of the node's.
	suspected
	// knownProblem: its harness looks broken or keeps failing, or it has failed this spawn or its job before.
	knownProblem
)

func (s need) doubtOf(tx *decide.Tx, n *projections.Node) doubt {
	if s.shuns(n) || n.Failing[s.Capability] != "" {
		return knownProblem
	}
	switch tx.Blame.Wariness(n.ID, blame.Spawn{Harness: s.Capability, CallerID: s.callerID, Likeness: s.Likeness}, tx.Now) {
	case blame.Avoid:
		return suspected
	case blame.Test:
		isStarting := func(v *projections.Invocation) bool { return v.Spawn != nil && v.Spawn.Capability == s.Capability }
		if slices.ContainsFunc(tx.InvocationsOn(n.ID), isStarting) {
			return suspected
		}
	}
	return noDoubt
}

// shuns reports whether a node that fits should be the spawn's last resort: its harness reports a problem, or it
// has already failed this spawn or its job.
func (s need) shuns(n *projections.Node) bool {
	return n.Capability(s.Capability).Metadata.Problem != "" || slices.Contains(s.tried, n.ID) || slices.Contains(s.avoid, n.ID)
}

// byNearness orders the reasons to pass a node over by how near the node came to taking the spawn. The first list
// has reasons that may clear, soonest first. The second has those that only a change to the spawn would mend. Any
// other reason ranks between the two lists.
var byNearness = [2][]string{
	{
		api.ReasonReconnecting, api.ReasonOwesStop, api.ReasonWorktreeRemoving, api.ReasonFull, api.ReasonHarnessFailing, api.ReasonHarnessUnavailable,
		api.ReasonQuarantined, api.ReasonDrained, api.ReasonProvisioning, api.ReasonUnsupported, api.ReasonOffline,
	},
	{api.ReasonInputNotAllowed, api.ReasonUnsupportedInput, api.ReasonNoRepo, api.ReasonMissingRepo, api.ReasonMissingTag, api.ReasonCannotConfirm, api.ReasonNoHarness, api.ReasonPooled},
}

func distance(reason string) int {
	if i := slices.Index(byNearness[0], reason); i >= 0 {
		return i
	}
	return len(byNearness[0]) + 1 + slices.Index(byNearness[1], reason)
}

// maxPassedOver bounds the nodes named in an event or an error. The rest are counted.
const maxPassedOver = 20

// misses are the nodes that were passed over.
type misses struct {
	// nearest are those that came closest to taking the spawn, the closest first.
	nearest []fault.PassedOver
	counts  map[string]int
	total   int
}

func (m *misses) add(n *projections.Node, reason string, detail func() string) {
	if m.counts == nil {
		m.counts = map[string]int{}
	}
	m.counts[reason]++
	m.total++
	at, own := len(m.nearest), distance(reason)
	for at > 0 && distance(m.nearest[at-1].Reason) > own {
		at--
	}
	if at < maxPassedOver {
		kept := m.nearest[:min(len(m.nearest), maxPassedOver-1)]
		m.nearest = slices.Insert(kept, at, fault.PassedOver{NodeID: n.ID, NodeName: n.Name, Reason: reason, Detail: detail()})
	}
}

func (m *misses) summary() string {
	switch m.total {
	case 0:
		return "no node is enrolled"
	case 1:
		return m.nearest[0].NodeName + " was passed over, as " + m.nearest[0].Detail
	}
	nearestFirst := func(a, b string) int { return cmp.Or(distance(a)-distance(b), strings.Compare(a, b)) }
	var parts []string
	for _, reason := range slices.SortedFunc(maps.Keys(m.counts), nearestFirst) {
		parts = append(parts, fmt.Sprintf("%s (%d)", reason, m.counts[reason]))
	}
	return "passed over for " + strings.Join(parts, ", ")
}
