package projections

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Unready returns a word and a sentence for why the node is given no spawns,
// whatever they ask for. Both are empty for a node that is ready.
func (n *Node) Unready() (reason, detail string) {
	switch {
	case n.Pool.Retired != "":
		return api.ReasonRetiring, n.Pool.Retired
	case n.Provisioning():
		return api.ReasonProvisioning, "it is being provisioned"
	case !n.Online && n.OfflineReason == "":
		return api.ReasonOffline, "it has never linked"
	case !n.Online:
		return api.ReasonOffline, "it is offline (" + string(n.OfflineReason) + ")"
	case n.Unsupported != "":
		return api.ReasonUnsupported, n.Unsupported
	case n.Drained:
		return api.ReasonDrained, "an operator drained it"
	case n.Quarantine != "":
		return api.ReasonQuarantined, n.Quarantine
	case !n.CanConfirm():
		return api.ReasonCannotConfirm, "it cannot report exits, so only a spawn with allow_unconfirmed may use it"
	}
	reason, detail = api.ReasonNoHarness, "it advertises no harness"
	for _, c := range n.Capabilities() {
		switch {
		case !isHarness(c):
		case c.Metadata.Problem != "":
			reason, detail = api.ReasonHarnessUnavailable, c.Name+": "+c.Metadata.Problem
		case n.Failing[c.Name] != "":
			reason, detail = api.ReasonHarnessFailing, c.Name+": "+n.Failing[c.Name]
		default:
			return "", ""
		}
	}
	return reason, detail
}

// View is the node as the API shows it. It lacks the time of the last heartbeat, which is not in the log.
func (n *Node) View() api.Node {
	reason, detail := n.Unready()
	status := api.NodeOffline
	if n.Online {
		status = api.NodeOnline
	}
	tags := append(append([]string{}, n.Profile.Tags...), n.Grant.Tags...)
	slices.Sort(tags)
	tags = slices.Compact(tags)
	capabilities := append([]events.Capability{}, n.Capabilities()...)
	for i, c := range capabilities {
		capabilities[i].Metadata.Problem = cmp.Or(c.Metadata.Problem, n.Failing[c.Name])
	}
	return api.Node{
		ID: n.ID, Name: n.Name, Pool: n.Pool.Name, Kind: n.Kind, Role: n.Role, Version: n.Profile.Version, CreatedAt: n.CreatedAt,
		Status: status, StatusSince: n.StatusSince, OfflineReason: n.OfflineReason,
		Ready: reason == "", Reason: reason, ReasonDetail: detail, Drained: n.Drained, Live: n.Online, HandlersLive: reason == "",
		Capabilities: capabilities,
		Tags:         tags,
		RepoKeys:     repoKeys(n.Profile.RepoKeys, tags),
		Load:         n.Load(), ActiveAgents: n.Agents, ReservedSlots: n.Reserved, MaxAgents: n.MaxAgents(),
	}
}

// repoKeys are a node's own, and those in its tags of the form "repo:<key>".
func repoKeys(own, tags []string) []string {
	keys := append([]string{}, own...)
	for _, tag := range tags {
		if repo, ok := strings.CutPrefix(tag, "repo:"); ok && !slices.Contains(keys, repo) {
			keys = append(keys, repo)
		}
	}
	return keys
}

// Nodes lists every node, by name.
func (s *Store) Nodes() (List[api.Node], error) {
	return list(s, func(db pebble.Reader, out *List[api.Node]) error {
		return nodes.scan(db, span{prefix: key("name")}, func(_ string, n *Node) bool {
			out.Items = append(out.Items, n.View())
			return true
		})
	})
}

// Node returns the node with this name, or else this id. It fails with fault.NodeNotFound.
func (s *Store) Node(nameOrID string) (*Node, error) {
	return query(s, func(db pebble.Reader) (*Node, error) { return findNode(db, nameOrID) })
}

func findNode(db pebble.Reader, nameOrID string) (found *Node, err error) {
	err = nodes.scan(db, span{prefix: key("name", nameOrID)}, func(_ string, n *Node) bool {
		found = n
		return false
	})
	if err == nil && found == nil {
		found, err = nodes.read(db, nameOrID)
	}
	if err == nil && (found == nil || found.Removed) {
		return nil, NoSuchNode(nameOrID)
	}
	return found, err
}

// NoSuchNode is the refusal of a name or id that no node has.
func NoSuchNode(nameOrID string) *fault.Error {
	return fault.New(fault.NodeNotFound, "no node is called %.128q", nameOrID)
}
