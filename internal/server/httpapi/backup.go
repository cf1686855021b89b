package httpapi

import (
	"context"
	"io"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/fault"
)

// BackupRoute streams a backup to the holder of the admin token. prepare is
// given the ids of the workspaces to leave out, and returns what writes the rest.
func BackupRoute(prepare func(ctx context.Context, skip []string) (func(context.Context, io.Writer) error, error)) Route {
	return Raw(Route{Pattern: "GET /v1/backup", Access: Anyone, Query: []Param{{Name: "skip", Kind: Words}}}, func(c *Call) error {
		if !c.IsAdmin() {
			return fault.New(fault.Unauthorized, "a backup needs the server's admin token: MUSTER_ADMIN_TOKEN, or else the file admin-token in its data directory")
		}
		ctx, cancel := context.WithCancel(c.Context())
		defer cancel()
		defer context.AfterFunc(c.api.cfg.Stopping, cancel)()
		take, err := prepare(ctx, c.Words("skip"))
		if err != nil {
			return err
		}
		c.Writer.Header().Set("Content-Type", api.BackupMediaType)
		c.Writer.Header().Set("Cache-Control", "no-store")
		if err := take(ctx, timedWriter{c.Writer, c}); err != nil { // the file says so to the caller
			c.Log(zerolog.WarnLevel).Err(err).Msg("a backup failed")
		} else {
			c.Log(zerolog.InfoLevel).Msg("sent a backup")
		}
		return nil
	})
}
