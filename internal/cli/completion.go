package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

// completionTimeout keeps a server that is down from freezing the shell.
const completionTimeout = 2 * time.Second

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // the command has no such flag
	}
}

// complete offers the names that the server gives. Any failure offers none.
func (a *app) complete(names func(context.Context, *client.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		if flagsFromEnv(cmd.Flags()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		a.conn.retryFor = 0
		c, err := a.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		offered := slices.DeleteFunc(names(ctx, c), func(name string) bool { return term.Line(name) != name })
		slices.Sort(offered)
		return slices.Compact(offered), cobra.ShellCompDirectiveNoFileComp
	}
}

func agentNames(ctx context.Context, c *client.Client) (names []string) {
	agents, _ := c.Agents(ctx, client.AgentQuery{})
	for _, agent := range agents.Items {
		names = append(names, agent.Name)
	}
	return names
}

func nodeNames(ctx context.Context, c *client.Client) (names []string) {
	nodes, _ := c.Nodes(ctx, client.NodeQuery{})
	for _, node := range nodes.Items {
		names = append(names, node.Name)
	}
	return names
}

func harnessNames(ctx context.Context, c *client.Client) (names []string) {
	nodes, _ := c.Nodes(ctx, client.NodeQuery{})
	for _, node := range nodes.Items {
		names = append(names, harnesses(node)...)
	}
	return names
}
