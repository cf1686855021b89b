package chaos_test

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/testing/rig"
)

// A flood is ten times one of the two limits that a workspace can be given. The same floods meet a server with neither.
const floodRate, floodConnections, overload = 100, 32, 10

// BenchmarkFloodedNeighbour times one workspace's writes while another is flooded.
// Quiet and flooded spells alternate, so that whatever else the machine does falls on both.
func BenchmarkFloodedNeighbour(b *testing.B) {
	// Linux stalls a process each time its table of open files doubles. This one's must not do that while it keeps time.
	spare, err := unix.FcntlInt(os.Stdout.Fd(), unix.F_DUPFD_CLOEXEC, 4*overload*floodRate)
	must(b, err)
	must(b, unix.Close(spare))
	byRate, byConnections := []string{"--workspace-rate=" + strconv.Itoa(floodRate)}, []string{"--workspace-connections=" + strconv.Itoa(floodConnections)}
	for _, c := range []struct {
		name  string
		limit []string
		flood func(ctx context.Context, write func())
	}{
		{"default/on_time", nil, onTime(overload * floodRate)},
		{"default/without_pause", nil, withoutPause(overload * floodRate)},
		{"rate/on_time", byRate, onTime(overload * floodRate)},
		{"rate/without_pause", byRate, withoutPause(overload * floodRate)},
		{"connections/without_pause", byConnections, withoutPause(overload * floodConnections)},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := rig.New(b).Serve(c.limit...)
			neighbour, target := s.Workspace("neighbour"), s.Workspace("flooded")
			target.Unreadable = true // checking so long a log would take longer than the measurement
			// It ignores Retry-After, and keeps its connections.
			flooder, err := client.New(client.Config{
				URLs: []string{s.URL}, Token: target.Key, RetryFor: -1, HTTPClient: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1 << 12}},
			})
			must(b, err)
			defer flooder.Close()
			var accepted, refused atomic.Int64
			write := func() {
				if _, err := flooder.CreateIdentity(b.Context(), api.NewIdentity{Name: rand.Text()}); err == nil {
					accepted.Add(1)
				} else if errors.Is(err, fault.WorkspaceBusy) {
					refused.Add(1)
				} else {
					b.Error(err)
				}
			}

			var quiet, flooded []time.Duration
			var flooding time.Duration
			for b.Loop() {
				timeWrites(b, neighbour.Client) // to warm up, or to let the last flood's work end
				quiet = append(quiet, timeWrites(b, neighbour.Client)...)
				ctx, stop := context.WithCancel(b.Context())
				began := time.Now()
				var flood sync.WaitGroup
				flood.Go(func() { c.flood(ctx, write) })
				<-time.After(floodOnset)
				flooded = append(flooded, timeWrites(b, neighbour.Client)...)
				stop()
				flooding += time.Since(began)
				flood.Wait()
			}
			if c.limit != nil && refused.Load() == 0 { // with no limit, a flood is made to wait
				b.Fatal("the flood never reached the limit")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bench.Summarise(quiet).P99Ms, "quiet-p99-ms")
			b.ReportMetric(bench.Summarise(flooded).P99Ms, "flooded-p99-ms")
			b.ReportMetric(bench.Summarise(flooded).P99Ms/bench.Summarise(quiet).P99Ms, "ratio")
			b.ReportMetric(float64(accepted.Load())/flooding.Seconds(), "accepted/s")
			b.ReportMetric(float64(accepted.Load()+refused.Load())/flooding.Seconds(), "offered/s")
		})
	}
}

// floodOnset is the time that a flood is given to reach its full strength.
const floodOnset = 2 * time.Second

// onTime starts writes at a rate, whatever becomes of them.
func onTime(perSecond int) func(context.Context, func()) {
	return func(ctx context.Context, write func()) {
		var writes sync.WaitGroup
		defer writes.Wait()
		for due := time.Now(); ctx.Err() == nil; due = due.Add(time.Second / time.Duration(perSecond)) {
			<-time.After(time.Until(due))
			writes.Go(write)
		}
	}
}

// withoutPause has callers write again as soon as they are answered. They join over a second.
func withoutPause(callers int) func(context.Context, func()) {
	return func(ctx context.Context, write func()) {
		var running sync.WaitGroup
		defer running.Wait()
		for i := range callers {
			running.Go(func() {
				for <-time.After(time.Duration(i) * time.Second / time.Duration(callers)); ctx.Err() == nil; {
					write()
				}
			})
		}
	}
}

// timeWrites starts each write on time, whether or not the last has ended, so that a stall counts in full.
func timeWrites(b *testing.B, c *client.Client) []time.Duration {
	const count, pace = 200, 20 * time.Millisecond
	took := make([]time.Duration, count)
	var writes sync.WaitGroup
	began := time.Now()
	for i := range took {
		due := began.Add(time.Duration(i) * pace)
		<-time.After(time.Until(due))
		writes.Go(func() {
			if _, err := c.CreateIdentity(b.Context(), api.NewIdentity{Name: rand.Text()}); err != nil {
				b.Error(err)
			}
			took[i] = time.Since(due)
		})
	}
	writes.Wait()
	return took
}
