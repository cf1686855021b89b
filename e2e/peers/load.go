package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// A sample is one measurement: lifecycles a second, and how long one took.
type sample struct {
	rate float64
	// latencyMS is the median. pgbench gives only the mean, and p99MS is then 0.
	latencyMS, p99MS float64
}

// drive has each caller run one lifecycle after another until the span is over,
// each under a new name. Those in flight then finish, and their time counts.
func drive(ctx context.Context, callers int, span time.Duration, lifecycle func(ctx context.Context, name string) error) (sample, error) {
	prefix := time.Now().UnixNano()
	if err := lifecycle(ctx, fmt.Sprintf("%d-warm", prefix)); err != nil {
		return sample{}, fmt.Errorf("warming up: %w", err)
	}
	took := make([][]time.Duration, callers)
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for caller := range callers {
		group.Go(func() error {
			for n := 0; time.Since(start) < span; n++ {
				began := time.Now()
				if err := lifecycle(ctx, fmt.Sprintf("%d-%d-%d", prefix, caller, n)); err != nil {
					return err
				}
				took[caller] = append(took[caller], time.Since(began))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	elapsed := time.Since(start)
	return sampleOf(slices.Concat(took...), elapsed), nil
}

func sampleOf(took []time.Duration, elapsed time.Duration) sample {
	slices.Sort(took)
	// By nearest rank, as muster bench has it.
	percentile := func(p int) float64 { return float64(took[(len(took)*p+99)/100-1]) / float64(time.Millisecond) }
	return sample{rate: float64(len(took)) / elapsed.Seconds(), latencyMS: percentile(50), p99MS: percentile(99)}
}
