package projections

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/search"
)

// AgentFilter selects agents. An empty field selects all.
type AgentFilter struct {
	// Status api.AgentExited selects from history, api.AgentsAny from the roster and history, and any other from
	// the roster.
	Status   api.AgentStatus
	Activity events.ActivityState
	// Bad selects those that exited for a reason that nobody wanted.
	Bad bool

	// Node is a name or an id. Nodes are several, of which an agent must be on one.
	Node   string
	Nodes  []string
	Labels events.Labels
	Name   string
	// Parent is the id of the entry that spawned them.
	Parent string
	// Since leaves out those that exited before it.
	Since time.Time
	// Search has words that must all be in the name, node, harness, labels or reason of exit.
	Search string
}

// Roster lists every entry on the roster, oldest first. With a node's name or id, it lists that node's.
func (s *Store) Roster(node string) (List[api.Agent], error) {
	return s.Agents(AgentFilter{Node: node}, Page{})
}

// ExitedAgents lists the entries that have left the roster, latest first. With
// a node's name or id, it lists that node's.
func (s *Store) ExitedAgents(node string, page Page) (List[api.Agent], error) {
	return s.Agents(AgentFilter{Status: api.AgentExited, Node: node}, page)
}

// Agents lists the roster oldest first, or those that have left it latest first, or the one and then the other.
// A page of the roster that has no Limit runs to its end.
func (s *Store) Agents(f AgentFilter, page Page) (List[api.Agent], error) {
	return list(s, func(db pebble.Reader, out *List[api.Agent]) (err error) {
		q := agentQuery{AgentFilter: f, db: db, viewer: newAgentViewer(db), words: search.For(f.Search)}
		if page.Count {
			out.Counts, err = q.count()
		}
		return errors.Join(err, q.fill(out, page), q.viewer.err)
	})
}

// agentQuery applies a filter to one view of the Store.
type agentQuery struct {
	AgentFilter
	db     pebble.Reader
	viewer *agentViewer
	words  search.Words
}

func (q agentQuery) fill(out *List[api.Agent], page Page) error {
	if q.Status != api.AgentsAny {
		return q.fillFrom(out, page)
	}
	// A place on the roster is an id, and a place in history is a sequence.
	if _, notSequence := strconv.ParseUint(page.Before, 10, 64); notSequence != nil {
		q.Status = ""
		if err := q.fillFrom(out, page); err != nil || out.Next != "" {
			return err
		}
		page.Before = ""
	}
	q.Status = api.AgentExited
	return q.fillFrom(out, page)
}

// fillFrom adds to a page from the roster or from history, as the status says.
func (q agentQuery) fillFrom(out *List[api.Agent], page Page) error {
	in, err := q.span(q.db, page)
	if err != nil {
		return err
	}
	examined := 0
	return agents.scan(q.db, in, func(id string, a *Agent) bool {
		if q.tooOld(a) {
			return false
		}
		if n := q.viewer.node(a.NodeID); q.isIn(a, n) && q.matches(a, n) {
			out.Items = append(out.Items, q.viewer.view(a))
		}
		examined++
		if !a.OnRoster() {
			return out.goesOn(page, examined, padded(a.Left))
		}
		return page.Limit == 0 || out.goesOn(page, examined, id)
	})
}

// tooOld reports whether an agent exited before Since. History is scanned latest first, so all that follow did too.
func (q *agentQuery) tooOld(a *Agent) bool { return !a.OnRoster() && a.LeftAt.Before(q.Since) }

// isIn applies the parts of the filter that counts are broken down by.
func (q *agentQuery) isIn(a *Agent, n *Node) bool {
	return (q.Status == "" || q.Status == a.status(n)) && (q.Activity == "" || q.Activity == a.activityState(n)) && (!q.Bad || a.exitedBadly())
}

// matches applies the rest of the filter.
func (q *agentQuery) matches(a *Agent, n *Node) bool {
	isOn := func(node string) bool { return n != nil && (node == n.ID || node == n.Name) }
	return (q.Node == "" || isOn(q.Node)) && (len(q.Nodes) == 0 || slices.ContainsFunc(q.Nodes, isOn)) &&
		(q.Name == "" || q.Name == a.Name) && (q.Parent == "" || q.Parent == a.ParentID) && a.Labels.Includes(q.Labels) &&
		q.words.Match(a.ID, func() []string {
			shown := append(search.Pairs(a.Labels), a.Name, a.Harness)
			if n != nil {
				shown = append(shown, n.Name)
			}
			if a.Exit != nil {
				shown = append(shown, string(a.Exit.Reason))
			}
			return shown
		})
}

func (q *agentQuery) matchesAll() bool {
	return q.Node == "" && q.Name == "" && q.Parent == "" && q.Since.IsZero() && len(q.Nodes)+len(q.Labels)+len(q.words) == 0
}

// The tallies of agents. A status cannot be one, since it also depends on the agent's node.
const (
	onRoster    = "on_roster"
	exitedWell  = "well"
	exitedBadly = "badly"
)

func (a *Agent) tally() string {
	switch {
	case a.OnRoster():
		return onRoster
	case a.exitedBadly():
		return exitedBadly
	}
	return exitedWell
}

func (a *Agent) exitedBadly() bool {
	wanted := []events.ExitReason{events.ExitCompleted, events.ExitReleased, events.ExitDeregistered, events.ExitOwnerExited}
	return a.Exit != nil && !slices.Contains(wanted, a.Exit.Reason)
}

func (a *Agent) activityState(n *Node) events.ActivityState {
	if now := activityView(a, n); now != nil {
		return now.State
	}
	return ""
}

func (q agentQuery) count() (*api.Counts, error) {
	counts := newCounts()
	counts.Activity = map[string]int{}
	if err := q.countFrom("", counts); err != nil {
		return nil, err
	}
	if !q.matchesAll() || !seesAllNow(q.db) {
		return counts, q.countFrom(api.AgentExited, counts)
	}
	well, wellErr := readTally(q.db, agents.tallyKey(exitedWell))
	bad, badErr := readTally(q.db, agents.tallyKey(exitedBadly))
	counts.Add(string(api.AgentExited), well+bad)
	counts.Bad = bad
	return counts, errors.Join(wellErr, badErr)
}

// countFrom counts the roster, or for api.AgentExited history.
func (q agentQuery) countFrom(status api.AgentStatus, counts *api.Counts) error {
	q.Status = status
	in, err := q.span(q.db, Page{})
	if errors.Is(err, fault.NodeNotFound) {
		return nil // A node that was removed has only history.
	} else if err != nil {
		return err
	}
	return agents.count(q.db, in, counts, func(a *Agent) bool {
		if q.tooOld(a) {
			return false
		}
		if n := q.viewer.node(a.NodeID); q.matches(a, n) {
			counts.Add(string(a.status(n)), 1)
			if state := a.activityState(n); state != "" {
				counts.Activity[string(state)]++
			}
			if a.exitedBadly() {
				counts.Bad++
			}
		}
		return true
	})
}

// span returns the range of keys to scan for a page, in the narrowest index that holds every match.
func (f *AgentFilter) span(db pebble.Reader, page Page) (in span, err error) {
	var prefixes []string
	if f.Status == api.AgentExited {
		in, prefixes = span{prefix: key("left"), backward: true, before: page.Before}, labelKeys(leftLabelIndex, f.Labels)
	} else {
		in, prefixes = span{prefix: liveIndex, after: page.Before}, labelKeys(labelIndex, f.Labels)
		if f.Node != "" {
			n, err := findNode(db, f.Node)
			if err != nil {
				return in, err
			}
			// Agents of a node that was removed keep its name for a moment, and must not match.
			f.Node, prefixes = n.ID, append(prefixes, key("node", n.ID))
		}
	}
	if len(prefixes) > 0 {
		in.prefix, err = agents.narrowest(db, prefixes)
	}
	return in, err
}
