package projections

import (
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// AgentFilter selects agents. An empty field selects all.
type AgentFilter struct {
	// Status api.AgentExited selects from history, and any other from the roster.
	Status api.AgentStatus
	// Node is a name or an id.
	Node   string
	Labels events.Labels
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

// Agents lists the roster oldest first, or those that have left it latest first.
// A page of the roster that has no Limit runs to its end.
func (s *Store) Agents(f AgentFilter, page Page) (List[api.Agent], error) {
	return list(s, func(db pebble.Reader, out *List[api.Agent]) error {
		in, err := f.span(db, page)
		if err != nil {
			return err
		}
		v, examined := newAgentViewer(db), 0
		err = agents.scan(db, in, func(id string, a *Agent) bool {
			if view := v.view(a); f.matches(&view) {
				out.Items = append(out.Items, view)
			}
			examined++
			if !a.OnRoster() {
				return out.goesOn(page, examined, padded(a.Left))
			}
			return page.Limit == 0 || out.goesOn(page, examined, id)
		})
		return errors.Join(err, v.err)
	})
}

func (f *AgentFilter) matches(a *api.Agent) bool {
	return (f.Status == "" || f.Status == a.Status) && (f.Node == "" || f.Node == a.NodeID || f.Node == a.NodeName) && a.Labels.Includes(f.Labels)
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
