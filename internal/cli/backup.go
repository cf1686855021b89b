package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/backup"
	"github.com/muster/muster/internal/text/term"
)

func init() { register(groupRun, (*app).backupCommand) }

func (a *app) backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy every workspace of a running server to a file",
		Long: `Copy every workspace of a running server to a file. FILE appears, or is replaced,
only once the whole backup has been written and checked.

This needs the server's admin token: from MUSTER_ADMIN_TOKEN, else from
MUSTER_TOKEN, else from the server's own directory with --data.

The sealing key is not in the file. Keep a copy of it somewhere else.`,
		Example: `  muster backup --data /var/lib/muster /backups/muster.bak
  muster backup --check /backups/muster.bak`,
		Args: needs("FILE"),
	}
	f := cmd.Flags()
	data := f.String("data", "", "read the admin token from the server's data `directory`")
	check := f.Bool("check", false, "only check that FILE is a whole backup, and list what it holds")
	skip := f.StringSlice("skip", nil, "leave out the workspace with this `id`, such as one whose log is damaged (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *check {
			if !typed(f, "check") { // a scheduled backup must not turn into a check that passes
				return usagef("%s is set: unset it, or give --check", envName("check"))
			}
			return a.checkBackup(args[0])
		}
		admin, err := a.conn.admin(*data, typed(f, "data"))
		if err != nil {
			return err
		} else if admin.Token == "" {
			return usagef("this needs the server's admin token: set MUSTER_ADMIN_TOKEN, or pass --data with the server's directory")
		}
		c, err := a.clientFor(admin)
		if err != nil {
			return err
		}
		defer c.Close()
		summary, err := backoff.Retry(cmd.Context(), func() (backup.Summary, error) {
			summary, err := saveBackup(cmd.Context(), c, args[0], trimEach(*skip))
			if refusal, ok := errors.AsType[*fault.Error](err); err != nil && (!ok || !refusal.Retryable) {
				err = backoff.Permanent(err)
			}
			return summary, err
		}, backoff.WithMaxElapsedTime(max(a.conn.retryFor.duration(), time.Nanosecond)), backoff.WithNotify(func(err error, _ time.Duration) {
			a.err.Linef("%s", term.Warn(fault.From(err).Message+"; trying again"))
		}))
		if err != nil {
			return err
		}
		return a.showBackup(summary, "Wrote "+args[0]+". The sealing key is not in it.")
	}
	return cmd
}

func saveBackup(ctx context.Context, c *client.Client, path string, skip []string) (summary backup.Summary, _ error) {
	if old, err := os.Stat(path); err == nil && !old.Mode().IsRegular() {
		return summary, usagef("%s is not a plain file: name the file to write", path)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return summary, usageError{err}
	}
	defer file.Cleanup() //nolint:errcheck // it only removes what is of no use
	if err := c.Backup(ctx, file, skip...); err != nil {
		return summary, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return summary, err
	}
	if summary, err = backup.Check(file); err != nil {
		return summary, err
	}
	return summary, file.CloseAtomicallyReplace()
}

func (a *app) checkBackup(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return usageError{err}
	}
	defer file.Close()
	summary, err := backup.Check(file)
	if err != nil {
		return err
	}
	return a.showBackup(summary, fmt.Sprintf("%s is whole. muster %s took it at %s.", path, summary.Version, summary.TakenAt.Format(time.RFC3339)))
}

func (a *app) showBackup(summary backup.Summary, advice string) error {
	return a.show(summary, func() {
		var rows []term.Row
		for _, w := range summary.Workspaces {
			rows = append(rows, term.Row{w.Name, w.ID, w.First, w.Last})
		}
		a.out.Table(term.Row{"WORKSPACE", "ID", "FIRST", "LAST"}, rows)
		a.err.Linef("%s", advice)
	})
}
