package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
)

// endWithReader ends a command that has --follow once nothing reads its output, as in `muster events
// --follow | head -1`. By itself it would find that out only at its next write, which may never come.
func endWithReader(cmd *cobra.Command) {
	out, err := os.Stdout.Stat()
	if follows, _ := cmd.Flags().GetBool("follow"); !follows || err != nil || out.Mode()&fs.ModeNamedPipe == 0 {
		return
	}
	ctx, cancel := context.WithCancel(cmd.Context())
	cmd.SetContext(ctx)
	go func() {
		defer cancel()
		// A pipe never has priority data, but macOS reports a hang-up only to one who asks for some event.
		pipe := []unix.PollFd{{Fd: int32(unix.Stdout), Events: unix.POLLPRI}}
		for pipe[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0 {
			if _, err := unix.Poll(pipe, -1); err != nil && !errors.Is(err, unix.EINTR) || pipe[0].Revents&unix.POLLNVAL != 0 {
				<-ctx.Done() // the next write will tell
				return
			}
		}
	}()
}
