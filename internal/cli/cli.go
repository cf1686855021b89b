// Package cli is the muster command line.
//
// A command is one file, which ends by registering it:
//
//	func init() { register(groupAgents, (*app).spawnCommand) }
//
// It then has --json, the connection flags, a MUSTER_* variable for each of its
// flags and the exit statuses, with no more code. It prints through app.out and
// app.err, which keep users' text from acting on the terminal. Results go to
// out; progress and advice go to err.
package cli

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	_ "github.com/muster/muster/internal/node/shim/entry" // The hidden `muster shim DIR` never gets as far as Main.
	"github.com/muster/muster/internal/text/term"
	"github.com/muster/muster/internal/version"
)

// app is what all commands share.
type app struct {
	out, err *term.Printer
	json     bool
	conn     connection
	// at is the moment of --at, or nil.
	at *api.Moment
	// running is set once the command line has been accepted. An error before that is one of usage.
	running bool
}

// The headings of `muster --help`.
const (
	groupAgents = "Work with agents:"
	groupWatch  = "See what is happening:"
	groupRun    = "Run and manage a fleet:"
	groupOther  = ""
)

type registration struct {
	group string
	build func(*app) *cobra.Command
}

var registered []registration

// register adds a top-level command.
func register(group string, build func(*app) *cobra.Command) {
	registered = append(registered, registration{group, build})
}

// Main runs the command in os.Args and returns its exit status.
func Main() int {
	a := &app{out: term.New(os.Stdout), err: term.New(os.Stderr)}
	// The first signal ends the command's context. The second ends the process.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	cmd, err := a.rootCommand().ExecuteContextC(ctx)
	if err == nil {
		err = a.out.Err()
	}
	return a.report(cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "muster",
		Short: "A control plane for fleets of AI coding agents",
		Long: `muster starts agents on a fleet of machines, proves that they started and
stopped, and tells you when they exit.

Every flag is also an environment variable: --lost-after is MUSTER_LOST_AFTER.
The token comes from MUSTER_TOKEN, --token-file or a context.

Exit status: 0 success, 1 failed, 2 usage, 3 unproved.`,
		Example: `  muster dev -- sh -c 'sleep 3; echo done'
  muster spawn claude --name fixer --task "Fix the failing test"
  muster wait fixer`,
		Version:           version.String(),
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return flagsFromEnv(cmd.Flags()) },
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	a.conn.addFlags(root.PersistentFlags())
	for _, group := range []string{groupAgents, groupWatch, groupRun} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, r := range registered {
		cmd := r.build(a)
		cmd.GroupID = r.group
		root.AddCommand(cmd)
	}
	root.InitDefaultCompletionCmd()
	a.finish(root)
	return root
}

// finish gives cmd and those under it the behaviour that all commands share.
func (a *app) finish(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			a.running = true
			endWithReader(cmd)
			return run(cmd, args)
		}
	} else if !cmd.Runnable() {
		// Left alone, cobra answers a misspelt subcommand with help and status 0.
		cmd.Args, cmd.RunE = cobra.ArbitraryArgs, helpOrUnknown
		cmd.SuggestionsMinimumDistance = 2
	}
	for _, sub := range cmd.Commands() {
		a.finish(sub)
	}
}

func helpOrUnknown(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return usagef("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return usagef("unknown command %q", args[0])
}

// needs checks that a command has exactly the named arguments.
func needs(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return usagef("%s is missing", names[len(args)])
		case len(args) > len(names):
			return usagef("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}

// show prints v as JSON if that was asked for, and otherwise calls forPeople.
func (a *app) show(v any, forPeople func()) error {
	if a.json {
		return a.out.JSON(v)
	}
	forPeople()
	return nil
}

// showList prints items as a JSON array or a table. In place of an empty
// table, the advice in none goes to stderr.
func showList[T any](a *app, items []T, none string, header term.Row, row func(T) term.Row) error {
	return a.show(append([]T{}, items...), func() {
		if len(items) == 0 {
			a.err.Linef("%s", none)
			return
		}
		rows := make([]term.Row, len(items))
		for i, item := range items {
			rows[i] = row(item)
		}
		a.out.Table(header, rows)
	})
}

// showNext says how to get the page after this one, if there is one.
func (a *app) showNext(next string) {
	if next != "" {
		a.err.Linef("There are more. For the next page, add --before %s", next)
	}
}
