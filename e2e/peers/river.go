package main

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// findRiver measures the River job queue on PostgreSQL. A lifecycle is two jobs,
// each awaited until its completion is stored.
func findRiver(ctx context.Context) (engine, error) {
	pg, err := findPostgres(ctx)
	if err != nil {
		return engine{}, err
	}
	start := func(ctx context.Context, dir string) (*server, measureFunc, error) {
		srv, url, err := pg.start(ctx, dir)
		return srv, riverURL(url + "?pool_max_conns=24").measure, err
	}
	version := "River " + moduleVersion("github.com/riverqueue/river") + " on " + pg.version
	// River stores completions in timed batches, so its best rate takes thousands of callers.
	return engine{name: riverName, version: version, callers: []int{1, 1024, 4096}, start: start}, nil
}

type commandJob struct{ Name string }

func (commandJob) Kind() string { return "command" }

type riverURL string

func (u riverURL) measure(ctx context.Context, callers int, span time.Duration) (sample, error) {
	quiet := slog.New(slog.DiscardHandler)
	pool, err := pgxpool.New(ctx, string(u))
	if err != nil {
		return sample{}, err
	}
	defer pool.Close()
	driver := riverpgxv5.New(pool)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return sample{}, err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return sample{}, err
	}

	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(context.Context, *river.Job[commandJob]) error { return nil }))
	queue, err := river.NewClient(driver, &river.Config{
		Logger:  quiet,
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
		// Far below the defaults, which would leave jobs waiting to be fetched.
		FetchCooldown:     time.Millisecond,
		FetchPollInterval: 5 * time.Millisecond,
	})
	if err != nil {
		return sample{}, err
	}

	// River drops events when the channel is full, and closes it when it stops.
	completions, _ := queue.SubscribeConfig(&river.SubscribeConfig{Kinds: []river.EventKind{river.EventKindJobCompleted}, ChanSize: 100_000})
	// A job is known by its tag, since it can complete before Insert returns its id.
	var waiters sync.Map
	go func() {
		for event := range completions {
			if waiter, ok := waiters.LoadAndDelete(event.Job.Tags[0]); ok {
				close(waiter.(chan struct{}))
			}
		}
	}()
	if err := queue.Start(ctx); err != nil {
		return sample{}, err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		_ = queue.Stop(ctx) // the measurement is over either way
	}()

	return drive(ctx, callers, span, func(ctx context.Context, name string) error {
		for _, command := range []string{"spawn-", "release-"} {
			tag, completed := command+name, make(chan struct{})
			waiters.Store(tag, completed)
			if _, err := queue.Insert(ctx, commandJob{Name: name}, &river.InsertOpts{Tags: []string{tag}}); err != nil {
				return err
			}
			select {
			case <-completed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
}
