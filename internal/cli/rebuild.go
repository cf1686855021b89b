package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli/gcpace"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/text/term"
)

func init() { register(groupRun, (*app).rebuildCommand) }

func (a *app) rebuildCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rebuild",
		Short: "Fold the logs into new read models, for a stopped server",
		Long: `Fold the logs into new read models, for a stopped server. Nothing is spawned,
sent or written to a log. The old read models are kept if a log cannot be read.

This also accepts a log that is older than the read models: what only they held is then gone.`,
		Example: `  muster rebuild --data /var/lib/muster
  muster rebuild --data /var/lib/muster --workspace acme --nats nats://nats-1:4222`,
		Args: needs(),
	}
	var cfg server.Config
	cmd.Flags().StringVar(&cfg.DataDir, "data", "", "the server's data `directory`")
	only := cmd.Flags().String("workspace", "", "only the workspace with this `name` or id")
	cluster, logger := addNATSFlags(cmd), a.addLogFlag(cmd, "warn")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cfg.DataDir == "" {
			return usagef("--data is missing: name the server's data directory")
		}
		if cfg.Cluster, err = cluster(); err != nil {
			return err
		}
		gcpace.Start()
		cfg.Log = logger()
		results, err := server.Rebuild(cmd.Context(), cfg, *only, func(r server.Rebuilt) {
			a.err.Linef("%s: %d of %d events (%d%%)", r.Name, r.Sequence, r.Last, 100*r.Sequence/max(r.Last, 1))
		})
		if err != nil {
			return err
		}
		err = showList(a, results, "There are no workspaces.", term.Row{"WORKSPACE", "ID", "EVENTS", "RESULT"}, func(r server.Rebuilt) term.Row {
			return term.Row{r.Name, r.ID, r.Sequence, rebuildResult(r)}
		})
		if err == nil && slices.ContainsFunc(results, func(r server.Rebuilt) bool { return r.Error != nil }) {
			return statusFailed
		}
		return err
	}
	return cmd
}

func rebuildResult(r server.Rebuilt) term.Styled {
	switch {
	case r.Error != nil:
		return term.Bad("not rebuilt: " + r.Error.Message)
	case r.Name == "":
		return term.Warn("removed: the log does not list it")
	case r.Before > r.Sequence:
		return term.Warn(fmt.Sprintf("rebuilt; events %d to %d are lost", r.Sequence+1, r.Before))
	}
	return term.Good("rebuilt")
}
