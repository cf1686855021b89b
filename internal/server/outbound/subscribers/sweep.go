package subscribers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/natsauth"
)

const (
	// sweepEvery bounds how long a connection outlives its token if its NATS
	// server could not be reached when the token ended.
	sweepEvery = 15 * time.Second
	// sweepPatience is how long NATS servers have to list their connections.
	sweepPatience = time.Second
	// A sweep listens for all of that time, so several overlap, and a token that ends meanwhile need not wait for it.
	sweepsAtOnce = 4
	sweepPage    = 1000
)

// requestSweep has every connection checked against its token soon.
func (g *Gate) requestSweep() {
	select {
	case g.stale <- struct{}{}:
	default:
	}
}

// SweepSoon is for when a workspace has been removed, and so has no log to tell of its tokens' end.
func (g *Gate) SweepSoon() { g.requestSweep() }

func (g *Gate) keepSweeping(ctx context.Context) {
	var sweeps errgroup.Group
	sweeps.SetLimit(sweepsAtOnce)
	defer sweeps.Wait() //nolint:errcheck // A sweep logs its own error.
	timer := time.NewTimer(sweepEvery)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
			timer.Reset(sweepEvery)
		case <-g.stale:
			timer.Reset(sweepPatience) // sweep twice, to catch a connection that was being admitted as its token ended
		}
		sweeps.Go(func() error {
			if err := g.sweep(ctx); err != nil && ctx.Err() == nil {
				g.log.Warn().Err(err).Msg("cannot check NATS connections against their tokens; trying again")
			}
			return nil
		})
		select {
		case <-ctx.Done():
		case <-time.After(sweepPatience / sweepsAtOnce):
		}
	}
}

type connections struct {
	Total       int
	Connections []struct {
		CID  uint64
		User string `json:"authorized_user"`
	}
}

// sweep ends the connections, to any NATS server, that this server's workspaces would not admit now.
func (g *Gate) sweep(ctx context.Context) error {
	owned, removed := map[string]*workspace.Workspace{}, map[string]bool{}
	outdated := func(name string) bool {
		route, tokenHash, ok := parseName(name)
		if _, known := owned[route]; ok && !known {
			lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
			w, err := g.lookup(lookup, route) // if another server writes the workspace, that one judges its connections
			owned[route], removed[route] = w, errors.Is(err, fault.WorkspaceNotFound)
			cancel()
		}
		if owned[route] == nil {
			return removed[route]
		}
		granted, err := grantOf(owned[route], tokenHash)
		return isRefusal(err) || err == nil && granted.name() != name
	}
	for offset, most := 0, 1; offset < most; offset += sweepPage {
		request := fmt.Appendf(nil, `{"auth":true,"offset":%d,"limit":%d}`, offset, sweepPage)
		err := natsauth.AskServers(ctx, g.conn, natsauth.ConnectionsSubject, request, sweepPatience, func(a natsauth.Answer[connections]) bool {
			most = max(most, a.Data.Total)
			for _, c := range a.Data.Connections {
				if outdated(c.User) {
					// Another sweep must follow: it shows whether the kick arrived, and catches connections that
					// the kick shifted to a page already read.
					_ = g.conn.PublishRequest(natsauth.KickSubject+a.Server.ID, g.conn.NewInbox(), fmt.Appendf(nil, `{"cid":%d}`, c.CID))
					g.requestSweep()
				}
			}
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
