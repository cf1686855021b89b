package bench

import (
	"context"
	"math"
	"strconv"
	"sync"
	"time"
)

// Lifecycles is the result of [Fleet.MeasureLifecycles].
type Lifecycles struct {
	PerSecond float64 `json:"lifecycles_per_s"`
	Latency
	Run
	Count   int     `json:"lifecycles"`
	Seconds float64 `json:"seconds"`
	// FeedEvents, summed over all feeds, and WebhookEvents had arrived when the last lifecycle ended.
	FeedEvents    int64 `json:"feed_events,omitempty"`
	WebhookEvents int64 `json:"webhook_events,omitempty"`
	// CatchUpMs is how much later the last subscriber had all that it was due.
	CatchUpMs float64 `json:"catch_up_ms,omitempty"`
}

// MeasureLifecycles has each caller spawn an agent and release it, again and again.
// A lifecycle counts only if the server confirmed both.
func (f *Fleet) MeasureLifecycles(ctx context.Context) (Lifecycles, error) {
	w := f.workspace
	audience, err := attach(ctx, w)
	defer audience.leave(ctx)
	if err != nil {
		return Lifecycles{}, err
	}

	w.say("Running %d callers for %s", w.Callers, w.For)
	var (
		result  = Lifecycles{Run: Run{Workspace: w.name}}
		took    []time.Duration
		mu      sync.Mutex
		callers sync.WaitGroup
		began   = time.Now()
	)
	for range w.Callers {
		callers.Go(func() {
			c := newCaller(ctx, w)
			defer c.hangUp()
			for first := true; (first || time.Since(began) < w.For) && ctx.Err() == nil; first = false {
				start := time.Now()
				err := c.lifecycle("agent-" + strconv.FormatInt(f.named.Add(1), 10))
				end := time.Now()
				mu.Lock()
				if err == nil {
					took = append(took, end.Sub(start))
				} else {
					result.fail(err)
				}
				mu.Unlock()
				if err != nil {
					_ = pause(ctx, afterError) // the loop looks at ctx
				}
			}
		})
	}
	callers.Wait()
	elapsed := time.Since(began)
	result.Count, result.Seconds, result.Latency = len(took), elapsed.Round(time.Millisecond).Seconds(), Summarise(took)
	result.PerSecond = math.Round(10*float64(len(took))/elapsed.Seconds()) / 10
	result.FeedEvents, result.WebhookEvents = audience.streamed.Load(), audience.posted.Load()
	if w.Feeds > 0 || w.Webhook {
		took, err := audience.catchUp(ctx)
		if result.CatchUpMs = milliseconds(took); err != nil {
			result.fail(err)
		}
	}
	return result, ctx.Err()
}

// afterError keeps callers from spinning on a server that is down or busy.
const afterError = 100 * time.Millisecond
