package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

const harnessPrefix = "spawn:"

func (a *app) nodesCommand() *cobra.Command {
	var q client.NodeQuery
	cmd := &cobra.Command{
		Use:   "nodes [NAME|ID]",
		Short: "List the nodes and their readiness, or show one",
		Example: `  muster nodes
  muster nodes --status online --capability spawn:claude
  muster nodes mac-mini --json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.complete(nodeNames),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if len(args) == 1 {
				n, err := c.Node(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				return a.show(n, func() { a.printNode(n) })
			}
			nodes, err := c.Nodes(cmd.Context(), q)
			if err != nil {
				return err
			}
			a.showMoment(nodes.At)
			defer a.showNext(nodes.Next)
			return showList(a, nodes.Items, "No nodes. 'muster node enrol NAME' adds one.",
				term.Row{"NAME", "STATUS", "SINCE", "READY", "AGENTS", "HARNESSES", "TAGS", "VERSION"},
				func(n api.Node) term.Row {
					return term.Row{n.Name, nodeStatus(n), term.Ago(n.StatusSince.Time), a.readiness(n), slots(n),
						offers(n), strings.Join(n.Tags, ","), n.Version}
				})
		}),
	}
	choiceVar(cmd, &q.Status, "status", "only nodes with this status", api.NodeOnline, api.NodeOffline)
	cmd.Flags().StringVar(&q.Capability, "capability", "", "only nodes with this capability, such as spawn:claude")
	cmd.Flags().IntVar(&q.Limit, "limit", 0, "the size of a page (default all)")
	cmd.Flags().StringVar(&q.Before, "before", "", "go on from an earlier page")
	addSearch(cmd, &q.Search)
	a.addAt(cmd)
	return cmd
}

func (a *app) printNode(n api.Node) {
	rows := []term.Row{
		{"Name", n.Name},
		{"ID", n.ID},
		{"Status", nodeStatus(n)},
		{"Since", term.Ago(n.StatusSince.Time)},
		{"Cause", n.OfflineReason},
		{"Ready", a.readiness(n)},
		{"Detail", n.ReasonDetail},
		{"Agents", slots(n)},
		{"Tags", strings.Join(n.Tags, ", ")},
		{"Version", n.Version},
		{"Heartbeat", term.Ago(orZero(n.LastHeartbeatAt).Time)},
		{"Enrolled", term.Ago(n.CreatedAt.Time)},
	}
	for _, c := range n.Capabilities {
		if harness, ok := strings.CutPrefix(c.Name, harnessPrefix); ok {
			rows = append(rows, term.Row{"Harness", withDetail(harness, c.Metadata.Problem)})
		}
	}
	a.out.Fields(rows...)
}

func nodeStatus(n api.Node) term.Styled {
	if n.Status == api.NodeOnline {
		return term.Good(n.Status)
	}
	return term.Bad(n.Status)
}

func (a *app) readiness(n api.Node) term.Styled {
	switch {
	case n.Ready && n.LastHeartbeatAt == nil && a.at == nil: // The server has restarted, and has only the log's word.
		return term.Warn("not linked yet")
	case n.Ready:
		return term.Good("yes")
	}
	return term.Warn(withDetail("no", n.Reason))
}

func slots(n api.Node) string {
	if n.MaxAgents == 0 {
		return fmt.Sprint(n.ActiveAgents)
	}
	return fmt.Sprintf("%d/%d", n.ActiveAgents, n.MaxAgents)
}

// offers lists a node's harnesses, and marks those that would not start.
func offers(n api.Node) string {
	var all []string
	for _, c := range n.Capabilities {
		if name, ok := strings.CutPrefix(c.Name, harnessPrefix); ok {
			all = append(all, name+when(c.Metadata.Problem != "", "(broken)"))
		}
	}
	return strings.Join(all, ",")
}

func harnesses(n api.Node) (names []string) {
	for _, c := range n.Capabilities {
		if name, ok := strings.CutPrefix(c.Name, harnessPrefix); ok {
			names = append(names, name)
		}
	}
	return names
}

func init() { register(groupWatch, (*app).nodesCommand) }
