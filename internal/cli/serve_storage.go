package cli

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/storage/diskspace"
)

// addCapacityFlags adds a server's flags for its disk and its connections, and returns what puts them in cfg.
func addCapacityFlags(cmd *cobra.Command, cfg *server.Config) func() error {
	f := cmd.Flags()
	var retain, forgetAfter millis
	f.Var(&retain, "retain", "trim delivered events that are older than this, such as 30d (default: keep all)")
	f.Var(&forgetAfter, "forget-after", "with --retain, forget the agents, invocations and jobs that ended longer ago than this (default: keep all)")
	reserve := f.String("disk-reserve", humanize.IBytes(diskspace.DefaultReserve), "refuse new work while the disk has less than this `size` free; 0 never does")
	f.IntVar(&cfg.WorkspaceConnections, "workspace-connections", server.DefaultWorkspaceConnections,
		"how many node links one workspace may hold, and as many long polls and streams, and as many other requests")
	f.IntVar(&cfg.WorkspaceRate, "workspace-rate", 0, "how many requests one workspace may make in a second, and as many releases again (default: workspaces take turns when the server is busy)")

	return func() (err error) {
		cfg.Retain, cfg.ForgetAfter = retain.duration(), forgetAfter.duration()
		switch cfg.DiskReserve, err = humanize.ParseBytes(strings.TrimSpace(*reserve)); {
		case err != nil || cfg.DiskReserve > 0 && cfg.DiskReserve < 1<<20:
			return usagef("--disk-reserve is %q, and must be 0 or a size of 1MiB or more, such as 500MB or 2GiB", *reserve)
		case cfg.Retain != 0 && cfg.Retain < time.Second:
			return usagef("--retain is %s, and must be at least 1s", cfg.Retain)
		case cfg.ForgetAfter != 0 && (cfg.Retain == 0 || cfg.ForgetAfter < cfg.Retain):
			return usagef("--forget-after needs a --retain that is no longer than it, since a row is kept for as long as its events")
		case cfg.WorkspaceConnections < 1:
			return usagef("--workspace-connections must be at least 1")
		case cfg.WorkspaceRate < 0:
			return usagef("--workspace-rate cannot be negative: 0 has workspaces take turns")
		}
		return nil
	}
}
