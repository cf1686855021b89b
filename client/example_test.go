package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// The examples run against `muster dev`, whose node "local" has the harness "sh".
func Example() {
	ctx := context.Background()
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}

	agent, err := c.Spawn(ctx, api.SpawnInput{Name: "fixer", Harness: "sh", Task: "sleep 600", StableMs: new(int64(100))}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(agent.Name, "runs on", agent.Invocation.NodeName)

	proof, err := c.Release(ctx, api.ReleaseInput{AgentID: agent.AgentID, Reason: "merged"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("process gone:", proof.ProcessAbsent)
	// Output:
	// fixer runs on local
	// process gone: true
}

// A failure has a code to branch on, and all that is known of the process.
func ExampleClient_Spawn_failure() {
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	in := api.SpawnInput{Name: "doomed", Harness: "sh", Task: "echo not logged in; exit 7", StableMs: new(int64(60_000))}
	if _, err := c.Spawn(context.Background(), in, nil); errors.Is(err, fault.SpawnFailed) {
		failure := fault.From(err)
		fmt.Println(*failure.ExitCode, failure.LogTail)
	}
	// Output: 7 not logged in
}

// A key of the caller's own makes a spawn safe to repeat after the caller's own crash.
func ExampleClient_StartSpawn() {
	ctx := context.Background()
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	in := api.SpawnInput{Name: "ticket-42", Harness: "sh", Task: "exit", StableMs: new(int64(0))}
	opts := &client.InvokeOptions{IdempotencyKey: "ticket-42/attempt-1"}
	first, err := c.StartSpawn(ctx, in, opts)
	if err != nil {
		log.Fatal(err)
	}
	again, err := c.StartSpawn(ctx, in, opts)
	if err != nil {
		log.Fatal(err)
	}
	ended, err := c.WaitInvocation(ctx, again.ID, nil)
	fmt.Println(first.ID == again.ID, ended.Status, err)
	// Output: true completed <nil>
}

// A short job has no stability window. Its exit is there however late it is asked for.
func ExampleClient_WaitExit() {
	ctx := context.Background()
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	job, err := c.Spawn(ctx, api.SpawnInput{Name: "job", Harness: "sh", Task: "echo all green; exit", StableMs: new(int64(0))}, nil)
	if err != nil {
		log.Fatal(err)
	}
	exit, err := c.WaitExit(ctx, job.AgentID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(exit.Reason, *exit.ExitCode, exit.LogTail)
	// Output: completed 0 all green
}

// List, then watch from the list's cursor: no exit can fall between the two.
func ExampleClient_Exits() {
	ctx := context.Background()
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	roster, err := c.Agents(ctx, client.AgentQuery{})
	if err != nil {
		log.Fatal(err)
	}
	if _, err := c.Spawn(ctx, api.SpawnInput{Name: "flaky", Harness: "sh", Task: "exit 3", StableMs: new(int64(0))}, nil); err != nil {
		log.Fatal(err)
	}
	for exit, err := range c.Exits(ctx, roster.Cursor()) {
		if err != nil {
			log.Fatal(err)
		}
		// Handle the exit, then save exit.Cursor to resume from.
		if exit.AgentName == "flaky" {
			fmt.Println(exit.AgentName, exit.Reason, *exit.ExitCode)
			break
		}
	}
	// Output: flaky crashed 3
}

func ExampleClient_Follow() {
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	for e, err := range c.Follow(context.Background(), client.EventQuery{Types: []events.Type{"node.status.*"}}) {
		if err != nil {
			log.Fatal(err)
		}
		if online, ok := e.Data.(*events.NodeOnline); ok {
			fmt.Println(online.NodeName, "is online")
			break
		}
	}
	// Output: local is online
}

// A cursor that the log cannot honour is an error, never a silent skip.
func ExampleClient_Follow_badCursor() {
	c, err := client.New(client.ConfigFromEnv())
	if err != nil {
		log.Fatal(err)
	}
	for _, err := range c.Follow(context.Background(), client.EventQuery{After: events.Cursor{Sequence: 1e12}}) {
		fmt.Println(errors.Is(err, fault.CursorAhead))
	}
	// Output: true
}
