// Package provisioner is the worker that makes and destroys a pool's nodes, by
// running the operator's commands.
//
// It keeps nothing on disk. The server records each job before it gives it out,
// and gives it out again if its provisioner stops naming it in heartbeats, so
// the commands must be idempotent and the worker may be killed at any time.
package provisioner

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

// Config is what a provisioner serves, and how.
type Config struct {
	Client *client.Client
	// Name identifies it in events.
	Name string
	// Pools are those that it serves. None means all.
	Pools []string
	// Create and Destroy are shell commands. Each gets its job in its environment.
	Create, Destroy string
	// NodeURL is where a new node finds the server.
	NodeURL string
	// Parallel is how many commands may run at once.
	Parallel int
	Log      zerolog.Logger
}

type worker struct {
	Config
	jobs sync.WaitGroup

	mu      sync.Mutex
	running map[string]bool
}

// Run takes jobs until ctx ends, and then lets those that it has taken finish.
func Run(ctx context.Context, cfg Config) error {
	w := &worker{Config: cfg, running: map[string]bool{}}
	defer w.jobs.Wait()
	for first := true; ctx.Err() == nil; first = false {
		wait := time.Minute // the server cuts it to its own cadence
		if first {
			wait = 0
		}
		given, err := cfg.Client.ProvisionerBeat(ctx, w.beat(), wait)
		switch {
		case err == nil && first:
			cfg.Log.Info().Strs("pools", cfg.Pools).Msg("taking jobs")
		case err == nil || ctx.Err() != nil:
		case errors.Is(err, fault.Unauthorized), errors.Is(err, fault.InvalidRequest):
			return err
		default:
			cfg.Log.Warn().Err(err).Msg("the heartbeat did not get through")
			select {
			case <-ctx.Done():
			case <-time.After(time.Second):
			}
		}
		for _, job := range given.Jobs {
			w.start(context.WithoutCancel(ctx), job)
		}
	}
	return nil
}

func (w *worker) beat() api.ProvisionerBeat {
	w.mu.Lock()
	defer w.mu.Unlock()
	return api.ProvisionerBeat{Worker: w.Name, Pools: w.Pools, Running: slices.Collect(maps.Keys(w.running)), Room: w.Parallel - len(w.running)}
}

func (w *worker) start(ctx context.Context, job api.Job) {
	w.setRunning(job.JobID, true)
	w.jobs.Go(func() {
		log := w.Log.With().Str("job_id", job.JobID).Str("kind", string(job.Kind)).Str("node_id", job.NodeID).Logger()
		var result api.JobResult
		if err := w.run(ctx, job); err != nil {
			result.Error = err.Error()
			log.Warn().Err(err).Msg("a job failed")
		} else {
			log.Info().Msg("a job is done")
		}
		// The report wakes the waiting heartbeat, and the next one should offer this slot.
		w.setRunning(job.JobID, false)
		if err := w.Client.EndJob(ctx, job.JobID, result); err != nil {
			log.Warn().Err(err).Msg("a job's result did not get through, so it will be run again")
		}
	})
}

func (w *worker) setRunning(jobID string, running bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if running {
		w.running[jobID] = true
	} else {
		delete(w.running, jobID)
	}
}
