package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/since"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) usageCommand() *cobra.Command {
	var (
		q    client.UsageQuery
		from string
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum launches, run time, processor time, tokens and cost",
		Long: `Sum what agents have used. An agent counts whole if it runs now, or has exited
since --since. Processor time, tokens and cost are known once it has exited, and
the last two only if it told them.`,
		Example: `  muster usage --by ticket --since 7d
  muster usage --by stage --label team=web --since 2030-01-01 --json`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&q.By, "by", "", "give a sum for each value of this `label`")
	cmd.Flags().StringVar(&from, "since", "", "leave out agents that exited before this `age` (7d, 12h), date or time")
	selector := addSelector(cmd, "only agents with the label `KEY=VALUE`")

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		if q.Labels, err = selector(); err != nil {
			return err
		}
		if from != "" {
			if q.Since, err = since.Parse(from, time.Now()); err != nil {
				return usagef("--since: %w", err)
			}
		}
		groups, err := c.Usage(cmd.Context(), q)
		if err != nil {
			return err
		}
		unnamed := cmp.Or(when(q.By != "", "(none)"), "all")
		return showList(a, groups.Items, "No such agent has run in that time.",
			term.Row{strings.ToUpper(cmp.Or(q.By, "agents")), "LAUNCHES", "RUNNING", "RUN TIME", "CPU TIME", "TOKENS IN", "TOKENS OUT", "COST"},
			func(g api.UsageGroup) term.Row {
				return term.Row{cmp.Or(g.Value, unnamed), g.Launches, g.Running, term.Millis(g.RunMs), when(g.CPUMs > 0, term.Millis(g.CPUMs)),
					when(g.InputTokens > 0, fmt.Sprint(g.InputTokens)), when(g.OutputTokens > 0, fmt.Sprint(g.OutputTokens)),
					when(g.CostUSD > 0, fmt.Sprintf("$%.4f", g.CostUSD))}
			})
	})
	return cmd
}

func init() { register(groupWatch, (*app).usageCommand) }
