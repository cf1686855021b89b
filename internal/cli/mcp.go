package cli

import (
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli/mcp"
	"github.com/muster/muster/internal/secret/token"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve muster's tools to an agent, by the Model Context Protocol",
		Long: `Speaks the Model Context Protocol on standard input and output, and lists the tools
that the token may use. Inside an agent it has that agent's token, and what it
spawns ends with the agent.`,
		Example: `  claude mcp add muster -- muster mcp`,
		Args:    needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := a.conn.resolveWithToken()
			if err != nil {
				return err
			}
			c, err := a.clientFor(chosen)
			if err != nil {
				return err
			}
			defer c.Close()
			kind, _ := token.Parse(chosen.Token)
			server, err := mcp.NewServer(cmd.Context(), c, kind)
			if err != nil {
				return err
			}
			if err := server.Run(cmd.Context(), &sdk.StdioTransport{}); cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
}

func init() { register(groupAgents, (*app).mcpCommand) }
