// Orchestrator is a lesson in following events. It lists the roster once, and from
// then on only follows the log, to keep a number of workers alive. It never polls.
// To keep a worker alive you need no program: muster submit --keep-alive does that.
//
//	export MUSTER_URL=http://127.0.0.1:7420 MUSTER_TOKEN=...
//	go run ./examples/orchestrator -n 3 -harness sh -- -c 'sleep 600'
//
// Workers outlive it. Started again, it adopts those that still run.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

func main() {
	var worker api.SpawnInput
	count := flag.Int("n", 3, "how many workers to keep alive")
	flag.StringVar(&worker.Name, "name", "worker", "the workers are called `NAME`-1, NAME-2 and so on")
	flag.StringVar(&worker.Harness, "harness", "sh", "the harness that runs a worker")
	flag.StringVar(&worker.Task, "task", "", "each worker's task")
	flag.Parse()
	worker.Args = flag.Args()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, client.ConfigFromEnv(), worker, *count)
	stop()
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

// run keeps count workers alive until ctx ends or the server refuses the token or the cursor.
func run(ctx context.Context, cfg client.Config, worker api.SpawnInput, count int) error {
	c, err := client.New(cfg)
	if err != nil {
		return err
	}
	defer c.Close()
	roster, err := c.Agents(ctx, client.AgentQuery{})
	if err != nil {
		return err
	}

	var keepers sync.WaitGroup
	defer keepers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A signal on vacant[name] says that the name may be free.
	vacant := map[string]chan struct{}{}
	for i := range count {
		in, alarm := worker, make(chan struct{}, 1)
		in.Name = fmt.Sprintf("%s-%d", worker.Name, i+1)
		if !slices.ContainsFunc(roster.Items, func(a api.Agent) bool { return a.Name == in.Name }) {
			alarm <- struct{}{}
		}
		vacant[in.Name] = alarm
		keepers.Go(func() { keep(ctx, c, in, alarm) })
	}

	// Following from the list's cursor misses nothing, across restarts of the server too.
	// A spawn holds its name as well, and frees it by failing.
	frees := client.EventQuery{After: roster.Cursor(), Types: []events.Type{events.TypeAgentExited, events.TypeInvocationFailed}}
	for e, err := range c.Follow(ctx, frees) {
		if err != nil {
			return err
		}
		alarm := vacant[e.Refs().AgentName]
		if exit, ok := e.Data.(*events.AgentExited); ok && alarm != nil {
			log.Printf("%s exited: %s", exit.AgentName, exit.Reason)
		}
		select {
		case alarm <- struct{}{}:
		default: // not one of ours, or its keeper has been told already
		}
	}
	return nil
}

// keep spawns one worker whenever its name may be free. A false alarm is
// harmless, because the server gives a name to one agent at a time.
func keep(ctx context.Context, c *client.Client, in api.SpawnInput, vacant <-chan struct{}) {
	// Only a worker that lasted this long resets the pause, so a crash loop backs off too.
	const healthy = time.Minute
	pause := backoff.NewExponentialBackOff()
	var started time.Time
	for until(ctx, vacant) {
		if time.Since(started) > healthy {
			pause.Reset()
		} else if !until(ctx, time.After(pause.NextBackOff())) {
			return
		}
		for {
			spawned, err := c.Spawn(ctx, in, nil)
			if err == nil {
				started = time.Now()
				log.Printf("%s started: %s", in.Name, spawned.AgentID)
			}
			if err == nil || errors.Is(err, fault.AgentExists) || ctx.Err() != nil {
				break
			}
			wait := max(pause.NextBackOff(), time.Duration(fault.From(err).RetryAfterMs)*time.Millisecond)
			log.Printf("%s did not start, trying again in %s: %v", in.Name, wait.Round(time.Millisecond), err)
			until(ctx, time.After(wait))
		}
	}
}

// until waits for ready, and reports false if ctx ends first.
func until[T any](ctx context.Context, ready <-chan T) bool {
	select {
	case <-ready:
		return true
	case <-ctx.Done():
		return false
	}
}
