package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node"
)

// addDevRunFlags adds --run and --input. The function that it returns gives the workflow, or nil if there is none.
func addDevRunFlags(cmd *cobra.Command) func(cfg node.Config, command []string) (*api.WorkflowInput, error) {
	path := cmd.Flags().String("run", "", "run the workflow in a `file`, and end with it")
	load := addInputFlag(cmd)
	return func(cfg node.Config, command []string) (*api.WorkflowInput, error) {
		switch {
		case *path == "" && typed(cmd.Flags(), "input"):
			return nil, usagef("--input needs --run")
		case *path == "":
			return nil, nil
		case len(command) > 0:
			return nil, usagef("give --run or a command, not both")
		}
		in, err := load(*path)
		if err != nil {
			return nil, err
		}
		return &in, checkDevHarnesses(in, cfg)
	}
}

// checkDevHarnesses refuses a workflow whose job would wait for ever, since no other node will come.
func checkDevHarnesses(in api.WorkflowInput, cfg node.Config) error {
	for _, j := range in.Jobs {
		if _, has := cfg.Harnesses[j.Spawn.Harness]; !has {
			return usagef("job %q needs the harness %q, and this muster dev has only %s: add it with --harness or --config",
				j.Key, j.Spawn.Harness, strings.Join(slices.Sorted(maps.Keys(cfg.Harnesses)), ", "))
		}
	}
	return nil
}

// runDevWorkflow runs the node of `muster dev --run` until the workflow has ended.
func (a *app) runDevWorkflow(interrupt context.Context, c *client.Client, cfg node.Config, in api.WorkflowInput) error {
	ctx, stop := context.WithCancel(interrupt)
	defer stop()
	nodeEnded := make(chan error, 1)
	go func() {
		defer stop()
		nodeEnded <- node.Run(ctx, cfg)
	}()
	// The workflow is submitted once the node can take it, so that no job begins by saying that there is none.
	var err error
	for _, err = range c.Follow(ctx, client.EventQuery{Types: []events.Type{events.TypeNodeOnline}}) {
		break
	}
	var w api.Workflow
	if err == nil {
		w, err = c.SubmitWorkflow(ctx, in)
	}
	if err == nil {
		w, err = a.followWorkflow(ctx, c, w.ID)
	}
	stop()
	switch nodeErr := <-nodeEnded; {
	case nodeErr != nil:
		return configError(nodeErr)
	case errors.Is(err, context.Canceled):
		a.err.Linef("Stopped. The workflow ends with this muster dev.")
		return exitStatus(signalled + unix.SIGINT)
	case err != nil:
		return err
	}
	return a.showResults(w)
}
