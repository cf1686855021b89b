package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
)

func (a *app) answerCommand() *cobra.Command {
	var in api.AnswerInput
	opts := client.InvokeOptions{Progress: a.progress()}
	cmd := &cobra.Command{
		Use:   "answer QUESTION allow|deny|TEXT",
		Short: "Answer a question, if it is still asked",
		Long: `Answer one question, by the id that 'muster questions' shows, and wait until the
answer has been taken. If that question is no longer asked, nothing is typed.

The answer is allow, deny or one of the question's options. A question of kind
"question" also takes any text, and a TEXT of - is read from standard input.`,
		Example: `  muster answer qst_01KD8Z5J4M7Q2X9B3T6VWYHN0C allow
  muster answer qst_01KD8Z5J4M7Q2X9B3T6VWYHN0C "Use PostgreSQL"`,
		Args: needs("QUESTION", "the answer"),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 {
				return []string{api.Allow, api.Deny}, cobra.ShellCompDirectiveNoFileComp
			}
			return a.complete(questionIDs)(cmd, args, typed)
		},
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
			if in.Answer, err = textArgument(args[1]); err != nil {
				return err
			}
			return a.outcome(c.Answer(cmd.Context(), args[0], in, &opts))
		}),
	}
	cmd.Flags().Var((*millis)(&in.DeadlineMs), "deadline", "fail unless the answer is taken within this time (default 30s)")
	cmd.Flags().StringVar(&opts.IdempotencyKey, "idempotency-key", "", "make every run with this `key` one invocation")
	return cmd
}

func init() { register(groupAgents, (*app).answerCommand) }
