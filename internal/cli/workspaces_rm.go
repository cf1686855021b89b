package cli

import (
	"bufio"
	"context"
	"os"
	"slices"

	tty "github.com/charmbracelet/x/term"
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/names"
)

func (a *app) removeWorkspaceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rm NAME|ID",
		Short: "Delete a workspace, with its log and its tokens",
		Long: `Delete a workspace, with its log and its tokens. Only a backup can bring it back.

It is refused while the workspace has agents, spawns or jobs that have not ended,
stops that a node has yet to confirm, or nodes that a pool made.
It asks for the workspace's name, unless --yes is on the command line.

` + adminTokenHelp,
		Example: "  muster workspaces rm acme --data /var/lib/muster",
		Args:    needs("NAME|ID"),
	}
	var opts client.RemoveWorkspaceOptions
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask for the name")
	cmd.Flags().BoolVar(&opts.Damaged, "damaged", false, "remove it even if its log is damaged, and so cannot show whether agents run")
	return a.asAdmin(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		// A MUSTER_YES that was left in the environment must not delete anything.
		confirmed := *yes && typed(cmd.Flags(), "yes")
		if !confirmed && !tty.IsTerminal(os.Stdin.Fd()) {
			return usagef("there is no terminal to ask for the workspace's name: add --yes")
		}
		w, err := findWorkspace(ctx, c, args[0])
		if err == nil && !confirmed {
			err = a.askForName(ctx, w)
		}
		if err != nil {
			return err
		}
		removed, err := c.RemoveWorkspace(ctx, w.ID, &opts) // by id, since the name may have passed to another meanwhile
		if err != nil {
			return err
		}
		return a.show(removed, func() { a.out.Linef("Removed workspace %s (%s).", removed.Name, removed.ID) })
	})
}

func findWorkspace(ctx context.Context, c *client.Client, nameOrID string) (api.Workspace, error) {
	all, err := c.Workspaces(ctx)
	if err != nil {
		return api.Workspace{}, err
	}
	nameOrID = names.Normal(nameOrID)
	i := slices.IndexFunc(all.Items, func(w api.ListedWorkspace) bool { return w.ID == nameOrID })
	if i < 0 {
		i = slices.IndexFunc(all.Items, func(w api.ListedWorkspace) bool { return names.Normal(w.Name) == nameOrID })
	}
	if i < 0 {
		return api.Workspace{}, fault.New(fault.WorkspaceNotFound, "no workspace has the name or id %q: 'muster workspaces list' shows them", nameOrID)
	}
	return all.Items[i].Workspace, nil
}

// askForName returns nil if the user types the workspace's name.
func (a *app) askForName(ctx context.Context, w api.Workspace) error {
	a.err.Linef("This deletes the workspace %s (%s), with its whole history. Type its name to go on:", w.Name, w.ID)
	line := make(chan string, 1)
	go func() {
		text, _ := bufio.NewReader(os.Stdin).ReadString('\n') // what was typed before an error is judged like any answer
		line <- text
	}()
	select {
	case text := <-line:
		if names.Normal(text) != names.Normal(w.Name) {
			return usagef("that is not its name, so nothing was removed")
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
