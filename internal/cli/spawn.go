package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/textfile"
)

func (a *app) spawnCommand() *cobra.Command {
	in := api.SpawnInput{StableMs: new(int64(api.DefaultStableMs))}
	cmd := &cobra.Command{
		Use:   "spawn HARNESS --name NAME [-- ARG...]",
		Short: "Start an agent, and wait until it is confirmed",
		Long: `Start an agent from a harness that a node offers. The command succeeds only when
a node has confirmed that the process is ready and has outlived --stable.`,
		Example: `  muster spawn claude --name fixer --task "Fix the failing test" --cwd /src/app
  muster spawn claude --name reviewer --task-file review.md --tag gpu --queue
  muster spawn sh --name job --stable 0 -- -c 'make test' && muster wait job`,
		Args:              harnessAndArgs,
		ValidArgsFunction: a.complete(harnessNames),
	}
	invoke := a.addInvokeFlags(cmd)
	readSpawn, readPoolFlags := a.addSpawnFlags(cmd, &in), addPoolFlags(cmd, &in.PoolInput)
	flags := cmd.Flags()
	flags.StringVar(&in.Name, "name", "", "the agent's `name`, which must be free (required)")
	flags.Var((*millis)(in.StableMs), "stable", "how long the process must live once ready; 0 for a short job")
	flags.Var((*millis)(&in.DeadlineMs), "deadline", "fail unless confirmed within this time (default 2m)")
	flags.BoolVar(&in.Queue, "queue", false, "wait for a node until the deadline, if none can take it now")
	flags.BoolVar(&in.AllowUnconfirmed, "allow-unconfirmed", false, "accept a node that cannot prove a start or report an exit")

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		if in.Name == "" {
			return usagef("--name is missing")
		}
		if err := readSpawn(args); err != nil {
			return err
		}
		// Each label is also sent as a field of its own, which is where the agent finds it.
		invoke.opts.Labels = in.Labels
		if _, clashes := in.Labels["labels"]; clashes {
			in.Labels = nil
		}
		readPoolFlags()
		if invoke.noWait && in.Eager == nil {
			return a.accepted(c.StartSpawn(cmd.Context(), in, &invoke.opts))
		}
		spawned, err := c.Spawn(cmd.Context(), in, &invoke.opts)
		if spawned.Invocation.Path == events.PathDeferred {
			return a.show(spawned.SpawnOutput, func() {
				a.out.Linef("%s is deferred (%s): the next spawn of it starts it", spawned.Name, spawned.AgentID)
			})
		}
		return a.outcome(spawned.Invocation, err)
	})
	return cmd
}

// harnessAndArgs checks the arguments of a command that takes HARNESS [-- ARG...].
func harnessAndArgs(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	if len(args) > 1 {
		return usagef("unexpected argument %q: the agent's arguments go after --", args[1])
	}
	return needs("HARNESS")(cmd, args)
}

// addSpawnFlags adds the flags that a spawn and a job share. The function that it returns completes in from them and from the arguments.
func (a *app) addSpawnFlags(cmd *cobra.Command, in *api.SpawnInput) func(args []string) error {
	var (
		taskFile    string
		worktree    events.Worktree
		env, labels []string
	)
	flags := cmd.Flags()
	flags.StringVar(&in.Task, "task", "", "what the agent is to do")
	flags.StringVar(&taskFile, "task-file", "", "read the task from a `file`, or from stdin with -")
	flags.StringVar(&in.Node, "node", "", "run on this node, or with \"self\" on the caller's")
	flags.StringSliceVar(&in.Tags, "tag", nil, "run only on a node with this `tag` (repeatable)")
	flags.StringVar(&in.Model, "model", "", "the model that the harness is to use")
	flags.StringVar(&in.Cwd, "cwd", "", "the working `directory`, on the node")
	flags.StringVar(&in.SessionRef, "session-ref", "", "resume an earlier `session` of the harness")
	flags.StringArrayVar(&env, "env", nil, "set `NAME=VALUE` for the agent; NAME alone passes your value, and keeps it out of argv (repeatable)")
	flags.StringArrayVar(&labels, "label", nil, "label the agent with `KEY=VALUE`, which lists select by and the agent is given (repeatable)")
	flags.Var((*millis)(&in.MaxRunMs), "max-run", "stop the agent this long after its start")
	flags.Var((*millis)(&in.MaxIdleMs), "max-idle", "stop the agent after this long with no output and no activity")
	flags.Var((*megabytes)(&in.MaxMemoryMB), "max-memory", "stop the agent when it and its descendants use more, such as 512M or 4G")
	flags.Var((*worktreeName)(&worktree), "worktree", "run in the git worktree `REPO/NAME`, which its first use makes")
	flags.StringVar(&worktree.Base, "base", "", "the commit or `branch` that a new worktree starts from")
	flags.BoolVar(&in.Owned, "owned", false, "end the agent when the agent or identity that spawns it ends")
	completeFlag(cmd, "node", a.complete(nodeNames))

	return func(args []string) (err error) {
		in.Harness, in.Args, in.Tags = args[0], args[1:], trimEach(in.Tags)
		if in.Task, err = chooseTask(flags, in.Task, taskFile); err != nil {
			return err
		}
		if in.Env, err = pairs("env", env, os.LookupEnv); err != nil {
			return err
		}
		if worktree.Name != "" {
			in.Worktree = &worktree
		} else if typed(flags, "base") {
			return usagef("--base needs --worktree")
		}
		in.Labels, err = pairs("label", labels, func(string) (string, bool) { return "", false })
		return err
	}
}

// chooseTask lets either flag on the command line override the other's variable.
func chooseTask(flags *pflag.FlagSet, task, file string) (string, error) {
	switch {
	case file == "", typed(flags, "task") && !typed(flags, "task-file"):
		return task, nil
	case task != "" && typed(flags, "task") == typed(flags, "task-file"):
		return "", usagef("give --task or --task-file, not both")
	}
	task, err := readTask(file)
	if err != nil {
		return "", usagef("--task-file: %w", err)
	}
	// An editor's last line break would be a press of Enter in a terminal agent.
	if task = strings.TrimSpace(task); task == "" {
		return "", usagef("--task-file: %s is empty", file)
	}
	return task, nil
}

func readTask(file string) (string, error) {
	const limit = 2 * api.MaxBodyBytes // UTF-16 takes twice the room
	source := os.Stdin
	if file != "-" {
		var err error
		if source, err = os.Open(file); err != nil {
			return "", err
		}
		defer source.Close()
	}
	raw, err := io.ReadAll(io.LimitReader(source, limit+1))
	if err != nil {
		return "", err
	}
	if len(raw) > limit {
		return "", fmt.Errorf("%s is too long: a whole spawn may have %d bytes", file, api.MaxBodyBytes)
	}
	task, err := textfile.Decode(raw)
	if err == nil && (!utf8.ValidString(task) || strings.ContainsRune(task, 0)) {
		err = fmt.Errorf("%s is neither UTF-8 nor UTF-16 with a byte order mark: save it as UTF-8", file)
	}
	return task, err
}

// pairs reads a flag's NAME=VALUE items. lookup gives the value of a bare NAME.
func pairs(flag string, items []string, lookup func(string) (string, bool)) (map[string]string, error) {
	found := map[string]string{}
	for _, item := range items {
		name, value, ok := strings.Cut(item, "=")
		if name = strings.TrimSpace(name); !ok {
			value, ok = lookup(name)
		}
		if !ok || name == "" {
			return nil, usagef("--%s %q has no value or no name: write NAME=VALUE", flag, name)
		}
		found[name] = value
	}
	return found, nil
}

// trimEach lets a list be typed as "a, b".
func trimEach(items []string) (trimmed []string) {
	for _, item := range items {
		if item = strings.TrimSpace(item); item != "" {
			trimmed = append(trimmed, item)
		}
	}
	return trimmed
}

func init() { register(groupAgents, (*app).spawnCommand) }
