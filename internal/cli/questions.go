package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) questionsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "questions",
		Short: "List what agents and jobs are asking, oldest first",
		Example: `  muster questions
  muster questions --json | jq -r '.[].id'`,
		Args: needs(),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			questions, err := c.Questions(cmd.Context())
			if err != nil {
				return err
			}
			a.showMoment(questions.At)
			// A table would have to shorten the very text that is to be decided on.
			return a.show(append([]api.OpenQuestion{}, questions.Items...), func() {
				if len(questions.Items) == 0 {
					a.err.Linef("Nothing waits for an answer.")
				}
				for _, q := range questions.Items {
					a.out.Linef("%s  %s  %s  %s  %s", q.ID, cmp.Or(q.AgentName, q.JobID), term.Warn(string(q.Kind)),
						term.Faint(term.Ago(q.AskedAt.Time)), term.Bad(when(q.Unreachable, "its node is unreachable")))
					printQuestion(a.out, q.Question)
				}
			})
		}),
	}
	a.addAt(cmd)
	return cmd
}

func questionIDs(ctx context.Context, c *client.Client) (ids []string) {
	questions, _ := c.Questions(ctx)
	for _, q := range questions.Items {
		ids = append(ids, q.ID)
	}
	return ids
}

func init() { register(groupWatch, (*app).questionsCommand) }
