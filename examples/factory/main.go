// Factory takes tickets to the main branch. For each, one agent implements and another
// reviews, until the review passes, and then the branch is merged. Six agents run at a time.
//
//	export MUSTER_URL=http://127.0.0.1:7420 MUSTER_TOKEN=...
//	go run ./examples/factory T1 T2 T3
//
// It keeps no state. Every step is a job with a key, so when it is killed and started again
// it runs from the top, gets the results that it had before, and carries on where it was.
// node.toml has the nodes' side, and ticket.toml is the same without the loop, as a workflow file.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
)

func main() {
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	var tickets errgroup.Group
	for _, ticket := range os.Args[1:] {
		tickets.Go(func() error { return ship(context.Background(), c, ticket) })
	}
	if err := tickets.Wait(); err != nil {
		log.Fatal(err)
	}
}

func ship(ctx context.Context, c *client.Client, ticket string) error {
	run := func(step, harness, task, group string, limit int) (string, error) {
		job, err := c.RunJob(ctx, api.JobInput{Key: ticket + "/" + step, Attempts: 5, Group: group, GroupLimit: limit, Spawn: api.SpawnInput{
			Harness: harness, Task: task, Worktree: &events.Worktree{Repo: "app", Name: ticket}, MaxRunMs: 30 * 60_000,
		}})
		log.Println(ticket, step, job.Status, job.Result)
		return job.Result, err
	}
	task := "Fix " + ticket + ", and commit."
	for round := 1; round <= 3; round++ {
		summary, err := run(fmt.Sprint("implement-", round), "claude", task, "agents", 6)
		if err != nil {
			return err
		}
		review, err := run(fmt.Sprint("review-", round), "codex", "Review this branch. Begin with LGTM if it can be merged. Its author says: "+summary, "agents", 6)
		if err != nil {
			return err
		}
		if strings.HasPrefix(review, "LGTM") {
			_, err = run("merge", "merge", "", "main-branch", 1)
			return err
		}
		task = "Address this review of your fix for " + ticket + ", and commit: " + review
	}
	return fmt.Errorf("%s did not pass its review in three rounds", ticket)
}
