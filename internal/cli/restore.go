package cli

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/backup"
)

func init() { register(groupRun, (*app).restoreCommand) }

func (a *app) restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Copy a backup into an empty data directory or cluster",
		Long: `Copy a backup into an empty data directory or, with --nats, an empty cluster.
Nothing is overwritten. Events keep their sequences and ids, so tokens, cursors,
webhooks and consumers carry on. A restore that was interrupted can be run again.

If a sealing key is given, in MUSTER_SEAL_KEY or --seal-key-file, it is checked
against the backup before anything is written. The server needs that key too.`,
		Example: `  muster restore muster.bak --data /var/lib/muster
  muster restore muster.bak --nats nats://nats-1:4222,nats://nats-2:4222`,
		Args: needs("FILE"),
	}
	var cfg server.Config
	cmd.Flags().StringVar(&cfg.DataDir, "data", "", "the `directory` for the log")
	sealKeyFile := cmd.Flags().String("seal-key-file", "", "check the sealing key in this `file`")
	cluster, logger := addNATSFlags(cmd), a.addLogFlag(cmd, "warn")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if cfg.Cluster, err = cluster(); err != nil {
			return err
		}
		switch clustered := len(cfg.Cluster.URLs) > 0; {
		case !clustered && cfg.DataDir == "":
			return usagef("say where to restore to: --data with an empty directory, or --nats with an empty cluster")
		case clustered && typed(cmd.Flags(), "data"):
			return usagef("--data and --nats are both set: a restore goes to one of them")
		}
		if cfg.SealKey, err = givenSecret("seal-key", *sealKeyFile); err != nil {
			return err
		}
		cfg.SealKey, cfg.Log = strings.TrimSpace(cfg.SealKey), logger()
		file, err := os.Open(args[0])
		if err != nil {
			return usageError{err}
		}
		defer file.Close()
		summary, err := server.Restore(cmd.Context(), cfg, file, func(w backup.Extent) { a.err.Linef("Restored %s, up to event %d.", w.Name, w.Last) })
		if err != nil {
			return err
		}
		return a.showBackup(summary, "Start the server with the sealing key of the one that the backup was taken from.")
	}
	return cmd
}
