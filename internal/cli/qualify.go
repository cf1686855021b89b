package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/cli/qualify"
	"github.com/muster/muster/internal/text/term"
)

// qualifyAtOnce is how many nodes are tried side by side.
const qualifyAtOnce = 16

func (a *app) qualifyCommand() *cobra.Command {
	plan := qualify.Plan{
		Spawn:   api.SpawnInput{StableMs: new(int64(api.DefaultStableMs))},
		Release: api.ReleaseInput{Reason: "muster qualify", GraceMs: new(int64(api.DefaultGraceMs))},
	}
	cmd := &cobra.Command{
		Use:   "qualify [NODE...] --harness HARNESS [-- ARG...]",
		Short: "Prove that nodes can start an agent and stop it again",
		Long: `Spawn an agent on each node, release it, and fail unless its process and its roster
entry are proved gone. Beyond the node's answer to the release, it asks the node
afresh what it holds, and looks for the process itself if that ran on this machine.

With no NODE, it tries every node that offers the harness. The agent must run until it is stopped.`,
		Example: `  muster qualify --harness claude
  muster qualify mac-mini gpu-1 --harness sh -- -c 'sleep 600'`,
		ValidArgsFunction: a.complete(nodeNames),
	}
	flags := cmd.Flags()
	flags.StringVar(&plan.Spawn.Harness, "harness", "", "the `harness` to start (required)")
	flags.StringVar(&plan.Spawn.Task, "task", "", "a task, for a harness that needs one")
	flags.Var((*millis)(plan.Spawn.StableMs), "stable", "how long the process must live once ready")
	flags.Var((*millis)(plan.Release.GraceMs), "grace", "the time between TERM and KILL")
	flags.Var((*millis)(&plan.Spawn.DeadlineMs), "deadline", "the time allowed to the spawn, and to the release (default 2m and 30s)")
	completeFlag(cmd, "harness", a.complete(harnessNames))

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, nodes []string) (err error) {
		if plan.Spawn.Harness == "" {
			return usagef("--harness is missing")
		}
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			nodes, plan.Spawn.Args = nodes[:dash], nodes[dash:]
		}
		plan.Release.DeadlineMs = plan.Spawn.DeadlineMs
		if nodes, err = nodesToQualify(cmd.Context(), c, nodes, plan.Spawn.Harness); err != nil {
			return err
		}
		return a.qualify(cmd.Context(), c, nodes, plan)
	})
	return cmd
}

// nodesToQualify returns names, each once. A misspelt one is refused before anything starts.
func nodesToQualify(ctx context.Context, c *client.Client, given []string, harness string) (names []string, err error) {
	for _, nameOrID := range given {
		n, err := c.Node(ctx, nameOrID)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, n.Name) {
			names = append(names, n.Name)
		}
	}
	if len(names) > 0 {
		return names, nil
	}
	offering, err := c.Nodes(ctx, client.NodeQuery{Capability: harnessPrefix + harness})
	for _, n := range offering.Items {
		names = append(names, n.Name)
	}
	if err == nil && len(names) == 0 {
		err = fault.New(fault.CapabilityMismatch, "no node offers the harness %q", harness)
	}
	return names, err
}

func (a *app) qualify(ctx context.Context, c *client.Client, nodes []string, plan qualify.Plan) error {
	results := make([]qualify.Result, len(nodes))
	var trials errgroup.Group
	trials.SetLimit(qualifyAtOnce)
	for i, node := range nodes {
		trials.Go(func() error {
			a.err.Linef("%s", term.Faint("trying "+node))
			if results[i] = qualify.Node(ctx, c, node, plan); !results[i].Passed {
				return statusFailed
			}
			return nil
		})
	}
	failed := trials.Wait()
	report := struct {
		OK    bool             `json:"ok"`
		Nodes []qualify.Result `json:"nodes"`
	}{failed == nil, results}
	if err := a.show(report, func() { a.printTrials(results) }); err != nil {
		return err
	}
	return failed
}

func (a *app) printTrials(results []qualify.Result) {
	styles := map[qualify.Status]func(string) term.Styled{qualify.Passed: term.Good, qualify.Failed: term.Bad, qualify.Skipped: term.Faint}
	var rows []term.Row
	passed := 0
	for _, r := range results {
		for _, s := range r.Steps {
			rows = append(rows, term.Row{r.Node, s.Name, styles[s.Status](string(s.Status)), s.Detail})
		}
		if r.Passed {
			passed++
		}
	}
	a.out.Table(term.Row{"NODE", "STEP", "RESULT", "DETAIL"}, rows)
	a.out.Linef("%d of %d nodes qualified.", passed, len(results))
}

func init() { register(groupRun, (*app).qualifyCommand) }
