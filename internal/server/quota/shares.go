package quota

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// period is how often the level is adjusted.
	period = 100 * time.Millisecond
	// leastPerCore is the lowest level, in turns a second. It keeps requests moving when the processors are busy
	// with something else, such as a replay. A workspace that takes no more than this is light.
	leastPerCore = 100
	// mostGrowth is how fast the level may rise in one period.
	mostGrowth = 1.25
	// turnBytes of a request's body or reply cost about as much to handle as a small request.
	turnBytes = 8 << 10
	// mostDebt is the longest that large bodies and replies delay a workspace's next turn.
	mostDebt = time.Second

	// Each request of a light workspace keeps it active for activePerRequest longer, up to mostActive ahead. So a
	// steady caller stays active across its pauses, and one that polls now and then costs the others almost nothing.
	activePerRequest = 100 * time.Millisecond
	mostActive       = 5 * time.Second

	// TurnPatience is the longest that a request waits for its turn.
	TurnPatience = 5 * time.Second
)

// Shares divides a server's processors among its workspaces, with no rate to configure. It is safe for concurrent use.
//
// Each workspace may take the same number of turns a second, which is called the level. A request takes one turn,
// and more if it or its reply is large. Requests over the level wait, and start evenly spaced. A turn is spent when
// its request starts, so a request that then waits for long holds nothing.
//
// The level starts without limit. While several workspaces are active, it follows the processor time that the whole
// process uses, which includes what a request goes on to cost in the writer, NATS, Pebble and the collector:
//
//   - If some workspace is light, the level keeps enough of the processors idle that its requests seldom queue.
//   - If all are heavy, nobody would gain from that, and the level lets them nearly fill the processors.
//   - A workspace that is alone has no limit.
//
// Limiting the requests in progress instead would not do: a few dozen keep the processors busy, and one or two would
// leave them idle for as long as a slow disk takes to sync.
type Shares struct {
	cores float64
	// used returns the processor time that the process has used so far.
	used func() time.Duration

	mu         sync.Mutex
	level      float64
	workspaces map[string]*share
	// began and usedBefore are the two clocks at the start of this period.
	began      time.Time
	usedBefore time.Duration
}

// share is the account of a workspace that has been active lately.
type share struct {
	// A request waits in one of the lanes, in order of arrival. Only the first in each lane is given a time, so a
	// change of level applies at once to the rest, and urgent requests get every other turn however many others wait.
	usual, urgent chan struct{}
	waiting       int
	// next is when the workspace's next turn is due.
	next        time.Time
	activeUntil time.Time

	// These count what happened in this period.
	requests int
	turns    float64
	held     bool
}

// NewShares returns Shares of so many cores, for a process whose processor time is given by `used`.
func NewShares(cores int, used func() time.Duration) *Shares {
	return &Shares{cores: float64(cores), used: used, level: math.Inf(1), workspaces: map[string]*share{}, began: time.Now(), usedBefore: used()}
}

// Await waits for a workspace's next turn. It returns false if that takes over [TurnPatience], or ctx ends first.
func (s *Shares) Await(ctx context.Context, workspaceID string, urgent bool) bool {
	w, admitted := s.arrive(workspaceID)
	if admitted {
		return true
	}
	defer s.leave(w)
	ctx, cancel := context.WithTimeout(ctx, TurnPatience)
	defer cancel()
	lane := w.usual
	if urgent {
		lane = w.urgent
	}
	select {
	case lane <- struct{}{}:
		defer func() { <-lane }()
	case <-ctx.Done():
		return false
	}
	select {
	case <-time.After(s.reserve(w)):
		return true
	case <-ctx.Done():
		return false
	}
}

// Charge counts the size of a body or a reply against a workspace's later turns.
func (s *Shares) Charge(workspaceID string, bytes int) {
	if bytes < turnBytes {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.workspaces[workspaceID]; w != nil {
		s.spend(w, float64(bytes)/turnBytes, time.Now())
	}
}

// arrive takes a turn if one is due now. Otherwise it counts the request as waiting, until leave is called.
func (s *Shares) arrive(workspaceID string) (w *share, admitted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.adjust(now)
	if w = s.workspaces[workspaceID]; w == nil {
		w = &share{usual: make(chan struct{}, 1), urgent: make(chan struct{}, 1)}
		s.workspaces[workspaceID] = w
	}
	w.requests++
	if math.IsInf(s.level, 1) || w.waiting == 0 && !w.next.After(now) {
		s.spend(w, 1, now)
		return w, true
	}
	w.waiting++
	return w, false
}

func (s *Shares) leave(w *share) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.waiting--
}

// reserve takes a workspace's next turn, and returns how long it is until then.
func (s *Shares) reserve(w *share) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.adjust(now)
	wait := w.next.Sub(now)
	s.spend(w, 1, now)
	w.held = true
	return wait
}

// spend moves a workspace's next turn on. Turns that it left unused in the last period are kept, so that a light
// workspace can send several requests at once.
func (s *Shares) spend(w *share, turns float64, now time.Time) {
	w.turns += turns
	ahead := max(w.next.Sub(now), -period) + time.Duration(turns/s.level*float64(time.Second))
	w.next = now.Add(min(ahead, mostDebt))
}

// adjust ends the period if it is over, and sets the level for the next.
func (s *Shares) adjust(now time.Time) {
	elapsed := now.Sub(s.began)
	if elapsed < period {
		return
	}
	// Any later request would have ended the period, so all that was counted came before its nominal end.
	end, used := s.began.Add(period), s.used()
	busyCores := (used - s.usedBefore).Seconds() / elapsed.Seconds()
	s.began, s.usedBefore = now, used

	least := leastPerCore * s.cores
	var highest float64
	var someLight bool
	for id, w := range s.workspaces {
		rate := w.turns / period.Seconds()
		light := rate <= least && !w.held && w.waiting == 0
		if w.renew(end, light); w.waiting == 0 && !w.activeUntil.After(now) {
			delete(s.workspaces, id)
			continue
		}
		highest, someLight = max(highest, rate), someLight || light
	}
	switch room := s.allowedCores(someLight) / busyCores; {
	case len(s.workspaces) < 2:
		s.level = math.Inf(1)
	case room < 1:
		s.level = max(least, min(s.level, highest)*room)
	default:
		s.level *= min(room, mostGrowth)
	}
}

// renew extends the time for which a workspace counts as active, and clears its counts for a new period. A heavy
// one stops counting soon after its last request, so that it does not hold back the next.
func (w *share) renew(end time.Time, light bool) {
	ahead := max(0, w.activeUntil.Sub(end))
	if light {
		ahead = min(ahead+time.Duration(w.requests)*activePerRequest, mostActive)
	} else {
		ahead = max(ahead, 2*period)
	}
	w.activeUntil, w.requests, w.turns, w.held = end.Add(ahead), 0, 0, false
}

// allowedCores is how many cores the process may keep busy. For a given chance of having to queue, the number of
// idle cores must grow with the square root of their total, so a large machine gives up a smaller part than a small one.
func (s *Shares) allowedCores(someLight bool) float64 {
	if someLight {
		return max(s.cores/4, s.cores-1.25*math.Sqrt(s.cores))
	}
	return s.cores - 0.25*math.Sqrt(s.cores)
}
