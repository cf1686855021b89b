package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

func (a *app) submitCommand() *cobra.Command {
	var (
		in     = api.JobInput{BackoffMs: new(int64(api.DefaultBackoffMs))}
		detach bool
	)
	cmd := &cobra.Command{
		Use:   "submit HARNESS [-- ARG...]",
		Short: "Run one job, with retries, and print its result",
		Long: `Submit one job, wait for its end, and print its result. The job waits for a node
for as long as that takes. Interrupting this command only stops the wait.`,
		Example: `  muster submit claude --task "Fix T12" --worktree app/T12 --attempts 3 --key T12
  muster submit sh --keep-alive --name watcher --detach -- -c 'exec ./watch'`,
		Args:              harnessAndArgs,
		ValidArgsFunction: a.complete(harnessNames),
	}
	readSpawn, key := a.addSpawnFlags(cmd, &in.Spawn), addKeyFlag(cmd, "job")
	flags := cmd.Flags()
	flags.StringVar(&in.Spawn.Name, "name", "", "the `name` of each attempt's agent (default one of its own for each)")
	flags.StringVar(&in.Spawn.Pool, "pool", "", "run on a node of this `pool`")
	flags.IntVar(&in.Attempts, "attempts", 0, "how many attempts may fail before the job does (default 1)")
	flags.Var((*millis)(in.BackoffMs), "backoff", "the pause after the first attempt, which doubles")
	flags.BoolVar(&in.RetryUnconfirmed, "retry-unconfirmed", false, "go on without proof that the last attempt's process is gone")
	flags.BoolVar(&in.KeepAlive, "keep-alive", false, "start it again however it ends, until it is cancelled")
	flags.StringVar(&in.Group, "group", "", "take turns with the other jobs of this `group`")
	flags.IntVar(&in.GroupLimit, "group-limit", 0, "how many of the group may run at once (default 1)")
	flags.StringArrayVar(&in.Needs, "needs", nil, "wait for the end of the `job` with this key or id (repeatable)")
	flags.BoolVar(&in.Approval, "approval", false, "start only after 'muster answer' allows it")
	flags.BoolVar(&detach, "detach", false, "print the job's id once it is accepted, and return")
	choiceVar(cmd, &in.Until, "until", "what completes an attempt (default turn if the harness is interactive)", events.UntilExit, events.UntilTurn)
	choiceVar(cmd, &in.When, "when", "how its needs must end (default success)", events.WhenSuccess, events.WhenFailure, events.WhenAlways)

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if err := readSpawn(args); err != nil {
			return err
		}
		in.Key = key()
		j, err := c.SubmitJob(cmd.Context(), in)
		if err != nil {
			return err
		}
		return a.seeJobThrough(cmd.Context(), c, j, detach)
	})
	return cmd
}

// addKeyFlag adds --key. It has no variable: MUSTER_KEY would make all runs one, and may well hold a secret.
func addKeyFlag(cmd *cobra.Command, kind string) func() string {
	key := new(string)
	cmd.Flags().Func("key", "make every run with this `key` one "+kind, func(given string) error {
		if *key = given; given == "" { // An unset variable in a script would otherwise do the work twice.
			return errors.New("it is empty: give a key, or leave the flag out")
		}
		return nil
	})
	return func() string { return when(typed(cmd.Flags(), "key"), *key) }
}

func init() { register(groupAgents, (*app).submitCommand) }
