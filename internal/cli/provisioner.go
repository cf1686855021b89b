package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/provisioner"
)

func (a *app) provisionerCommand() *cobra.Command {
	var cfg provisioner.Config
	run := &cobra.Command{
		Use:   "run --create COMMAND --destroy COMMAND",
		Short: "Make and destroy the nodes of pools",
		Long: `Make and destroy the nodes of pools, by running two shell commands of yours. It
needs the workspace key, which the commands do not get.

Each command has MUSTER_NODE_NAME, MUSTER_POOL_NAME, MUSTER_POOL_HARNESSES and
MUSTER_URL in its environment. The create command also has MUSTER_TOKEN, which
enrols that one node, and must see to it that 'muster node run' is started with it.
Either command may be run more than once for the same node.`,
		Example: `  muster provisioner run --pool sandboxes \
    --create 'docker start $MUSTER_NODE_NAME || docker run -d --name $MUSTER_NODE_NAME -e MUSTER_URL -e MUSTER_TOKEN my-node-image' \
    --destroy 'docker rm -f $MUSTER_NODE_NAME'`,
		Args: needs(),
	}
	logger := a.addLogFlag(run, "info")
	flags := run.Flags()
	flags.StringVar(&cfg.Create, "create", "", "the shell `command` that makes a node (required)")
	flags.StringVar(&cfg.Destroy, "destroy", "", "the shell `command` that destroys a node (required)")
	flags.StringSliceVar(&cfg.Pools, "pool", nil, "a `pool` to serve (repeatable; default all)")
	flags.StringVar(&cfg.Name, "name", "", "its `name` in events (default the host's)")
	flags.StringVar(&cfg.NodeURL, "node-url", "", "the server's `URL` as new nodes reach it (default this command's)")
	flags.IntVar(&cfg.Parallel, "parallel", 8, "how many commands may run at once")
	run.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		if cfg.Create == "" || cfg.Destroy == "" || cfg.Parallel < 1 {
			return usagef("a provisioner needs --create, --destroy, and a --parallel of 1 or more")
		}
		chosen, _, err := a.conn.resolve()
		if err != nil {
			return err
		}
		host, _ := os.Hostname()
		cfg.Name, cfg.NodeURL = cmp.Or(cfg.Name, host, "provisioner"), cmp.Or(cfg.NodeURL, chosen.URL, client.DefaultURL)
		cfg.Client, cfg.Pools, cfg.Log = c, trimEach(cfg.Pools), logger()
		return provisioner.Run(cmd.Context(), cfg)
	})
	cmd := &cobra.Command{Use: "provisioner", Short: "Run the worker that makes and destroys the nodes of pools"}
	cmd.AddCommand(run)
	return cmd
}

func init() { register(groupRun, (*app).provisionerCommand) }
