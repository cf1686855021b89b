package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) poolsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pools", Aliases: []string{"pool"}, Short: "List and manage pools of nodes that are made on demand",
		Example: "  muster pools\n  muster pools create sandboxes --harness claude --min-warm 2 --max-nodes 20",
		Args:    needs(), RunE: a.withClient(a.listPools),
	}
	cmd.AddCommand(
		a.savePoolCommand("create", "Make a pool", func(*cobra.Command, *client.Client, string) (api.Pool, error) { return api.Pool{}, nil }),
		a.savePoolCommand("update", "Change some of a pool's settings", func(cmd *cobra.Command, c *client.Client, name string) (api.Pool, error) {
			return c.Pool(cmd.Context(), name)
		}),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the pools", Example: "  muster pools list",
			Args: needs(), RunE: a.withClient(a.listPools),
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Close a pool, and tear its nodes down as they fall idle", Example: "  muster pools rm sandboxes",
			Args: needs("NAME"),
			RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
				if err := c.RemovePool(cmd.Context(), args[0]); err != nil {
					return err
				}
				return a.show(map[string]string{"status": "removed"}, func() {
					a.out.Linef("%s is closed. Keep its provisioner running until 'muster pools' no longer lists it.", args[0])
				})
			}),
		},
	)
	return cmd
}

// savePoolCommand lays the flags that were given over the pool that from returns.
func (a *app) savePoolCommand(verb, short string, from func(*cobra.Command, *client.Client, string) (api.Pool, error)) *cobra.Command {
	var given events.PoolSpec
	cmd := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: needs("NAME"),
		Example: "  muster pools " + verb + " sandboxes --harness claude --min-warm 2 --max-nodes 20 --idle 30m",
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&given.Harnesses, "harness", nil, "a `harness` that its nodes run (repeatable)")
	flags.IntVar(&given.MinWarm, "min-warm", 0, "how many nodes to keep ready and idle")
	flags.IntVar(&given.MaxNodes, "max-nodes", 0, "the most nodes that it may have")
	flags.IntVar(&given.SharedSlots, "shared-slots", 0, "how many agents a shared node takes (default 4)")
	flags.Var((*millis)(&given.IdleMs), "idle", "how long a spare node may be idle before it is torn down (default 10m)")
	flags.Var((*millis)(&given.ProvisionMs), "provision-within", "the deadline for making or destroying a node (default 5m)")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		pool, err := from(cmd, c, args[0])
		if err != nil {
			return err
		}
		spec := pool.PoolSpec
		spec.Name = args[0]
		override(flags.Changed("harness"), &spec.Harnesses, trimEach(given.Harnesses))
		override(flags.Changed("min-warm"), &spec.MinWarm, given.MinWarm)
		override(flags.Changed("max-nodes"), &spec.MaxNodes, given.MaxNodes)
		override(flags.Changed("shared-slots"), &spec.SharedSlots, given.SharedSlots)
		spec.IdleMs, spec.ProvisionMs = cmp.Or(given.IdleMs, spec.IdleMs), cmp.Or(given.ProvisionMs, spec.ProvisionMs)
		if len(spec.Harnesses) == 0 || spec.MaxNodes == 0 {
			return usagef("a pool needs --harness and --max-nodes")
		}
		if pool, err = c.SavePool(cmd.Context(), spec); err != nil {
			return err
		}
		return a.show(pool, func() {
			a.out.Table(poolHeader, []term.Row{poolRow(pool)})
			if !pool.ProvisionerHealthy {
				a.err.Linef("It gets nodes while 'muster provisioner run' is running.")
			}
		})
	})
	return cmd
}

var poolHeader = term.Row{"NAME", "HARNESSES", "NODES", "WARM", "PROVISIONING", "RETIRING", "PROVISIONER"}

func poolRow(p api.Pool) term.Row {
	name, health := p.Name, "unhealthy"
	override(p.Removed, &name, p.Name+" (removed)")
	override(p.ProvisionerHealthy, &health, "healthy")
	return term.Row{
		name, strings.Join(p.Harnesses, ","), fmt.Sprintf("%d/%d", p.Nodes, p.MaxNodes), fmt.Sprintf("%d/%d", p.Warm, p.MinWarm),
		strconv.Itoa(p.Provisioning), strconv.Itoa(p.Retiring), health,
	}
}

func (a *app) listPools(cmd *cobra.Command, c *client.Client, _ []string) error {
	pools, err := c.Pools(cmd.Context())
	if err != nil {
		return err
	}
	return showList(a, pools.Items, "No pools. 'muster pools create NAME' makes one.", poolHeader, poolRow)
}

// addPoolFlags adds the flags by which a spawn uses a pool. The function that it returns completes in.
func addPoolFlags(cmd *cobra.Command, in *api.PoolInput) func() {
	flags := cmd.Flags()
	flags.StringVar(&in.Pool, "pool", "", "run on a node of this `pool`")
	flags.BoolVar(&in.Reuse, "reuse", false, "if you have a live agent of this name, succeed with that")
	flags.BoolVar(&in.ForceCreate, "force-create", false, "cancel --reuse")
	choiceVar(cmd, &in.Tier, "tier", "whether the agent shares the pool's node", api.TierDedicated, api.TierShared)
	deferred := flags.Bool("defer", false, "reserve the name in the pool, and start the agent at the next spawn")
	return func() { override(*deferred, &in.Eager, new(false)) }
}

func poolPath(path events.Path) string {
	if path == "" {
		return ""
	}
	return "by the " + string(path) + " path"
}

func init() { register(groupRun, (*app).poolsCommand) }
