// Package diskspace keeps a reserve of free space on a server's disk.
//
// After one failed write a JetStream stream is dead until a restart, so new work
// has to be refused before the disk is full. What ends work uses the reserve.
package diskspace

import (
	"context"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
)

const (
	// DefaultReserve holds some seconds of writing at full speed, or several hundred thousand exits.
	DefaultReserve = 256 << 20
	lookEvery      = 100 * time.Millisecond
)

// Guard watches the file system of one directory. It is safe for concurrent use.
type Guard struct {
	dir     string
	reserve uint64
	log     zerolog.Logger
	full    atomic.Bool
}

// Watch returns a Guard that is kept up to date until ctx ends. A reserve of 0 is never reached.
func Watch(ctx context.Context, dir string, reserve uint64, log zerolog.Logger) (*Guard, error) {
	g := &Guard{dir: dir, reserve: reserve, log: log}
	if reserve == 0 {
		return g, nil
	}
	if err := g.look(); err != nil {
		return nil, err
	}
	go func() {
		for tick := time.Tick(lookEvery); ; {
			select {
			case <-tick:
				_ = g.look() // a disk that cannot say this much fails the next write too
			case <-ctx.Done():
				return
			}
		}
	}()
	return g, nil
}

func (g *Guard) look() error {
	var fs syscall.Statfs_t
	if err := syscall.Statfs(g.dir, &fs); err != nil {
		return err
	}
	free := fs.Bavail * uint64(fs.Bsize)
	switch full := free < g.reserve; {
	case g.full.Swap(full) == full:
	case full:
		g.log.Error().Str("free", humanize.IBytes(free)).Str("reserve", humanize.IBytes(g.reserve)).Msg("the disk is below its reserve; new work is refused until space is freed")
	default:
		g.log.Info().Str("free", humanize.IBytes(free)).Msg("the disk has room again")
	}
	return nil
}

// Room returns fault.StorageFull while the free space is below the reserve.
func (g *Guard) Room() error {
	if g.full.Load() {
		return fault.New(fault.StorageFull, "the server's disk has less than its reserve of %s free, so it takes no new work; releases and exits still get in", humanize.IBytes(g.reserve))
	}
	return nil
}
