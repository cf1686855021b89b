package quota

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// patience is the longest that anything waits for its turn.
const patience = time.Second

// Pace limits the rate of one kind of operation, separately for each workspace. It is safe for concurrent use.
type Pace struct {
	perSecond, burst int
	limiters         sync.Map // workspace id → *rate.Limiter
}

// NewPace returns a Pace that lets a burst through at once, and the rest evenly.
func NewPace(perSecond, burst int) *Pace { return &Pace{perSecond: perSecond, burst: burst} }

// Await waits for a workspace's next turn. It returns false at once if that is over a second away, or when ctx ends.
func (p *Pace) Await(ctx context.Context, workspaceID string) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return p.limiter(workspaceID).Wait(ctx) == nil
}

// Allow takes a workspace's next turn if that is now.
func (p *Pace) Allow(workspaceID string) bool { return p.limiter(workspaceID).Allow() }

// Forget drops the count of a workspace that no longer exists.
func (p *Pace) Forget(workspaceID string) { p.limiters.Delete(workspaceID) }

func (p *Pace) limiter(workspaceID string) *rate.Limiter {
	limiter, known := p.limiters.Load(workspaceID)
	if !known {
		limiter, _ = p.limiters.LoadOrStore(workspaceID, rate.NewLimiter(rate.Limit(p.perSecond), p.burst))
	}
	return limiter.(*rate.Limiter)
}
