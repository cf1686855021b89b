package chaos_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/rig"
)

// floodLimit is the flooded workspace's limit on requests in progress.
const floodLimit = 32

// BenchmarkFloodedNeighbour times one workspace's writes while another has ten
// times as many callers as its limit. Quiet and flooded spells alternate, so that
// whatever else the machine does falls on both.
func BenchmarkFloodedNeighbour(b *testing.B) {
	for _, callers := range []struct {
		name     string
		retryFor time.Duration
	}{{"heeding_retry_after", rig.Patience}, {"ignoring_retry_after", -1}} {
		b.Run(callers.name, func(b *testing.B) {
			s := rig.New(b).Serve("--workspace-connections", strconv.Itoa(floodLimit))
			neighbour, target := s.Workspace("neighbour"), s.Workspace("flooded")
			target.Unreadable = true // checking so long a log would take longer than the measurement
			var accepted, refused atomic.Int64
			flooder, err := client.New(client.Config{
				URLs: []string{s.URL}, Token: target.Key, RetryFor: callers.retryFor,
				OnRetry: func(error, time.Duration) { refused.Add(1) },
			})
			must(b, err)
			defer flooder.Close()

			var quiet, flooded []time.Duration
			for b.Loop() {
				quiet = append(quiet, timeWrites(b, neighbour.Client)...)
				ctx, stop := context.WithCancel(b.Context())
				var flood sync.WaitGroup
				for range 10 * floodLimit {
					flood.Go(func() {
						for ctx.Err() == nil {
							if _, err := flooder.CreateIdentity(ctx, api.NewIdentity{Name: rand.Text()}); err == nil {
								accepted.Add(1)
							} else if errors.Is(err, fault.WorkspaceBusy) {
								refused.Add(1)
							}
						}
					})
				}
				flooded = append(flooded, timeWrites(b, neighbour.Client)...)
				stop()
				flood.Wait()
			}
			if refused.Load() == 0 {
				b.Fatal("the flood never reached the limit")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(p99(quiet), "quiet-p99-ms")
			b.ReportMetric(p99(flooded), "flooded-p99-ms")
			b.ReportMetric(p99(flooded)/p99(quiet), "ratio")
			b.ReportMetric(float64(accepted.Load()), "accepted")
			b.ReportMetric(float64(refused.Load()), "refused")
		})
	}
}

// timeWrites starts each write on time, whether or not the last has ended, so that a stall counts in full.
func timeWrites(b *testing.B, c *client.Client) []time.Duration {
	const count, pace = 200, 10 * time.Millisecond
	took := make([]time.Duration, count)
	var writes sync.WaitGroup
	tick := time.NewTicker(pace)
	defer tick.Stop()
	for i := range took {
		<-tick.C
		writes.Go(func() {
			began := time.Now()
			if _, err := c.CreateIdentity(b.Context(), api.NewIdentity{Name: rand.Text()}); err != nil {
				b.Error(err)
			}
			took[i] = time.Since(began)
		})
	}
	writes.Wait()
	return took
}

func p99(took []time.Duration) (milliseconds float64) {
	slices.Sort(took)
	return took[len(took)*99/100].Seconds() * 1000
}
