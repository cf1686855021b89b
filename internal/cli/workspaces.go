package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/term"
)

const adminTokenHelp = `This needs the server's admin token: from MUSTER_ADMIN_TOKEN, else from
MUSTER_TOKEN, else from the server's own directory with --data.`

func (a *app) workspacesCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "workspaces", Aliases: []string{"workspace"}, Short: "Make, list and remove workspaces"}
	cmd.AddCommand(
		a.asAdmin(&cobra.Command{
			Use:     "create NAME",
			Short:   "Make a workspace, and print its key",
			Long:    "Make a workspace, and print its key. The key is shown only this once.\n\n" + adminTokenHelp,
			Example: `  export MUSTER_TOKEN=$(muster workspaces create acme --data /var/lib/muster)`,
			Args:    needs("NAME"),
		}, a.createWorkspace),
		a.asAdmin(&cobra.Command{
			Use:     "list",
			Aliases: []string{"ls"},
			Short:   "List the workspaces",
			Long:    "List the workspaces, oldest first.\n\n" + adminTokenHelp,
			Example: "  muster workspaces list --data /var/lib/muster",
			Args:    needs(),
		}, a.listWorkspaces),
		a.removeWorkspaceCommand(),
	)
	return cmd
}

// asAdmin gives a command the --data flag, and has it run with a client that holds the admin token.
func (a *app) asAdmin(cmd *cobra.Command, run func(ctx context.Context, c *client.Client, args []string) error) *cobra.Command {
	data := cmd.Flags().String("data", "", "read the admin token from the server's data `directory`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		admin, err := a.conn.admin(*data, typed(cmd.Flags(), "data"))
		if err != nil {
			return err
		}
		c, err := a.clientFor(admin)
		if err != nil {
			return err
		}
		defer c.Close()
		return needsAdmin(admin, run(cmd.Context(), c, args))
	}
	return cmd
}

func (a *app) createWorkspace(ctx context.Context, c *client.Client, args []string) error {
	created, err := c.CreateWorkspace(ctx, api.NewWorkspace{Name: args[0]})
	if err != nil {
		return err
	}
	return a.show(created, func() {
		a.out.Linef("%s", created.APIKey)
		a.err.Linef("Workspace %s (%s) is ready. Its key is shown only this once.", created.Name, created.WorkspaceID)
		a.err.Linef("Set MUSTER_TOKEN to it, then add a machine with 'muster node enrol NAME'.")
	})
}

func (a *app) listWorkspaces(ctx context.Context, c *client.Client, _ []string) error {
	all, err := c.Workspaces(ctx)
	if err != nil {
		return err
	}
	return showList(a, all.Items, "No workspaces. 'muster workspaces create NAME' makes one.",
		term.Row{"NAME", "STATUS", "CREATED", "ID", "OWNER"},
		func(w api.ListedWorkspace) term.Row {
			return term.Row{w.Name, w.Status, term.Ago(w.CreatedAt.Time), w.ID, w.Owner}
		})
}

// admin chooses the server and its admin token. A data directory on the command
// line comes before the environment.
func (c *connection) admin(data string, dataFirst bool) (contexts.Context, error) {
	chosen, _, err := c.resolve()
	if err != nil {
		return chosen, err
	}
	if kind, _ := token.Parse(chosen.Token); kind != "" {
		chosen.Token = "" // one of a workspace's own, left from earlier work
	}
	chosen.Token = cmp.Or(strings.TrimSpace(os.Getenv("MUSTER_ADMIN_TOKEN")), chosen.Token)
	if data != "" && (dataFirst || chosen.Token == "") {
		chosen.Token, err = readSecret(filepath.Join(data, "admin-token"))
	}
	return chosen, err
}

// needsAdmin explains the refusal of a call that had no admin token. It is made all the same, as a server with open sign-up needs none.
func needsAdmin(admin contexts.Context, err error) error {
	if admin.Token == "" && errors.Is(err, fault.Unauthorized) {
		return usagef("this needs the server's admin token: set MUSTER_ADMIN_TOKEN, or pass --data with the server's directory")
	}
	return err
}

func init() { register(groupRun, (*app).workspacesCommand) }
