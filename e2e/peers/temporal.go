package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// findTemporal measures Temporal's dev server on SQLite, with every commit synced.
// A lifecycle is a workflow of two activities.
func findTemporal(ctx context.Context) (engine, error) {
	program, err := exec.LookPath("temporal")
	if err != nil {
		return engine{}, fmt.Errorf("%w: install the Temporal CLI (temporalio-cli on conda-forge, temporal in Homebrew)", err)
	}
	// Left alone, Temporal asks its makers whether there is a newer version.
	env := append(os.Environ(), "TEMPORAL_VERSION_CHECK_DISABLED=1")
	cmd := exec.CommandContext(ctx, program, "--version")
	cmd.Env = env
	version, err := output(cmd)
	if err != nil {
		return engine{}, err
	}
	start := func(ctx context.Context, dir string) (*server, measureFunc, error) {
		port, err := freePort()
		if err != nil {
			return nil, nil, err
		}
		cmd := exec.Command(program, devServerArgs(dir, port)...)
		cmd.Env = env
		addr := temporalAddr(net.JoinHostPort(loopback, port))
		srv, err := serve(ctx, cmd, dir, addr.ready)
		return srv, addr.measure, err
	}
	version += ", Go SDK " + moduleVersion("go.temporal.io/sdk")
	return engine{name: temporalName, version: version, callers: []int{1, 16, 64}, start: start}, nil
}

func devServerArgs(dir, port string) []string {
	args := []string{
		"server", "start-dev", "--headless", "--ip", loopback, "--port", port, "--log-level", "error",
		"--db-filename", filepath.Join(dir, "temporal.db"),
		"--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL",
		"--dynamic-config-value", "frontend.enableServerVersionCheck=false",
	}
	// The rate limits are lifted, so that it is the engine that is measured.
	for _, limit := range []string{"frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps"} {
		args = append(args, "--dynamic-config-value", limit+"=100000")
	}
	return args
}

type temporalAddr string

func (a temporalAddr) dial(ctx context.Context) (client.Client, error) {
	return client.DialContext(ctx, client.Options{HostPort: string(a), Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
}

func (a temporalAddr) ready(ctx context.Context) error {
	c, err := a.dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.CheckHealth(ctx, &client.CheckHealthRequest{})
	return err
}

func (a temporalAddr) measure(ctx context.Context, callers int, span time.Duration) (sample, error) {
	const queue, pollers = "fleet", 16
	c, err := a.dial(ctx)
	if err != nil {
		return sample{}, err
	}
	defer c.Close()
	w := worker.New(c, queue, worker.Options{MaxConcurrentWorkflowTaskPollers: pollers, MaxConcurrentActivityTaskPollers: pollers})
	w.RegisterWorkflow(lifecycleWorkflow)
	w.RegisterActivity(commandActivity)
	if err := w.Start(); err != nil {
		return sample{}, err
	}
	defer w.Stop()
	return drive(ctx, callers, span, func(ctx context.Context, name string) error {
		// An eager start hands the first task to this process's worker, and saves a poll.
		run, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: name, TaskQueue: queue, EnableEagerStart: true}, lifecycleWorkflow, name)
		if err != nil {
			return err
		}
		return run.Get(ctx, nil)
	})
}

func lifecycleWorkflow(ctx workflow.Context, name string) error {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for range 2 { // the spawn, then the release
		if err := workflow.ExecuteActivity(ctx, commandActivity, name).Get(ctx, nil); err != nil {
			return err
		}
	}
	return nil
}

func commandActivity(_ context.Context, name string) (string, error) { return name, nil }
