package chaos_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// names are what the callers contend for.
var names = []string{"ash", "birch", "cedar", "elm"}

const (
	// callerPatience is short, so that callers leave requests behind in a paused server and go on.
	callerPatience = 3 * time.Second
	// triesPerCommand bounds the repeats of a command whose outcome is unknown. Some stay unknown.
	triesPerCommand = 3
	graceMs         = 500
)

// caller makes one request at a time, each to a server of its choice. Its clients never resend.
type caller struct {
	*trial
	name    string
	dice    *rand.Rand
	servers []*client.Client
	tickets int
}

func (r *trial) startLoad(servers []*rig.Server) {
	var clients []*client.Client
	for _, s := range servers {
		c, err := client.New(client.Config{URLs: []string{s.URL}, Token: r.Key, RetryFor: -1, RequestTimeout: callerPatience})
		if err != nil {
			r.T.Fatal(err)
		}
		r.T.Cleanup(c.Close)
		clients = append(clients, c)
	}
	for _, n := range r.nodes {
		r.spawnBystander(n.Name)
	}

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	r.stopLoad = func() {
		cancel()
		running.Wait()
	}
	r.T.Cleanup(r.stopLoad)
	running.Go(func() { r.follow(ctx) })
	var started uint64
	start := func(count int, pace time.Duration, act func(*caller, context.Context)) {
		for range count {
			started++
			c := &caller{trial: r, name: fmt.Sprint("c", started), dice: rand.New(rand.NewPCG(r.seed, started)), servers: clients}
			running.Go(func() {
				for ctx.Err() == nil {
					act(c, ctx)
					time.Sleep(time.Duration(c.dice.Int64N(int64(2 * pace))))
				}
			})
		}
	}
	start(4, 300*time.Millisecond, (*caller).contend)
	start(2, 100*time.Millisecond, (*caller).read)
	start(2, 100*time.Millisecond, (*caller).write)
}

// spawnBystander starts an agent that must outlive every fault.
func (r *trial) spawnBystander(node string) {
	cmd := &command{ticket: "on-" + node, name: "on-" + node, action: events.ActionSpawn, bystander: true, called: r.now()}
	in := r.agents.input(cmd)
	in.Node = node
	spawned, err := r.Client.Spawn(r.Context(), in, cmd.options())
	if err != nil {
		r.T.Fatal(err)
	}
	cmd.id, cmd.status, cmd.accepted, cmd.ended = spawned.Invocation.ID, api.Completed, r.now(), r.now()
	r.history.commands = append(r.history.commands, cmd)
}

func (cmd *command) options() *client.InvokeOptions {
	return &client.InvokeOptions{IdempotencyKey: cmd.ticket, Labels: map[string]string{ticketLabel: cmd.ticket}}
}

// follow is a subscriber that looks at the real process as soon as it hears of an exit.
func (r *trial) follow(ctx context.Context) {
	tickets := map[string]string{}
	for e, err := range r.Client.Follow(ctx, client.EventQuery{}) {
		if err != nil {
			if ctx.Err() == nil {
				r.violated("the subscriber cannot go on: %v", err)
			}
			return
		}
		r.history.record(func() { r.history.followed = append(r.history.followed, e) })
		switch data := e.Data.(type) {
		case *events.InvocationRequested:
			tickets[data.InvocationID] = ticketOf(data)
		case *events.AgentExited:
			if data.Confirmed && r.agents.lives(tickets[data.InvocationID]) {
				r.violated("false exit: event %d says that %s has ended, and its process lives", e.Sequence, data.AgentID)
			}
		}
	}
}

func (c *caller) server() *client.Client { return c.servers[c.dice.IntN(len(c.servers))] }

func (c *caller) ticket() string {
	c.tickets++
	return fmt.Sprint(c.name, "-", c.tickets)
}

// excuse reports an error that no fault explains.
func (c *caller) excuse(err error) {
	expected := []error{fault.Unavailable, fault.OutcomeUnknown, fault.HandlerUnavailable, fault.WorkspaceBusy, context.Canceled, context.DeadlineExceeded}
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		c.violated("caller %s was told: %v", c.name, err)
	}
}

func (c *caller) saw(name string, kind stepKind, spawn string, called time.Duration) {
	s := step{name: name, kind: kind, spawn: spawn, from: called, to: c.now()}
	c.history.record(func() { c.history.looks = append(c.history.looks, s) })
}

// write is the cheapest commit, so that most faults land near one.
func (c *caller) write(ctx context.Context) {
	made, err := c.server().CreateIdentity(ctx, api.NewIdentity{Name: c.ticket()})
	if err != nil {
		c.excuse(err)
		return
	}
	c.history.record(func() { c.history.writes = append(c.history.writes, made.ID) })
}

func (c *caller) read(ctx context.Context) {
	name, called := names[c.dice.IntN(len(names))], c.now()
	switch agent, err := c.server().Agent(ctx, name, nil); {
	case err == nil:
		c.saw(name, listed, agent.InvocationID, called)
	case errors.Is(err, fault.AgentNotFound):
		c.saw(name, unlisted, "", called)
	default:
		c.excuse(err)
	}
}

// contend spawns or releases a name, whoever holds it.
func (c *caller) contend(ctx context.Context) {
	cmd := &command{ticket: c.ticket(), action: events.ActionSpawn, name: names[c.dice.IntN(len(names))], mortal: c.dice.IntN(4) == 0, called: c.now()}
	if c.dice.IntN(3) == 0 {
		cmd.action = events.ActionRelease
	}
	c.history.record(func() { c.history.commands = append(c.history.commands, cmd) })
	for range triesPerCommand {
		called := c.now()
		inv, err := c.send(ctx, cmd)
		switch {
		case inv.ID != "":
			c.history.record(func() { cmd.id, cmd.accepted = inv.ID, c.now() })
			c.await(ctx, cmd)
		case errors.Is(err, fault.OutcomeUnknown):
			c.history.record(func() { cmd.unsure = true })
			continue
		case errors.Is(err, fault.AgentExists):
			c.saw(cmd.name, taken, "", called)
		case errors.Is(err, fault.AgentNotFound):
			c.saw(cmd.name, vacant, "", called)
		default:
			c.excuse(err)
		}
		return
	}
}

func (c *caller) send(ctx context.Context, cmd *command) (api.Invocation, error) {
	if cmd.action == events.ActionRelease {
		return c.server().StartRelease(ctx, api.ReleaseInput{Name: cmd.name, GraceMs: new(int64(graceMs))}, cmd.options())
	}
	in := c.agents.input(cmd)
	in.DeadlineMs = 20_000
	return c.server().StartSpawn(ctx, in, cmd.options())
}

// await gives up on a slow invocation. The log must still show its end.
func (c *caller) await(ctx context.Context, cmd *command) {
	ctx, cancel := context.WithTimeout(ctx, 2*callerPatience)
	defer cancel()
	inv, err := c.server().WaitInvocation(ctx, cmd.id, nil)
	if !inv.Status.Ended() {
		c.excuse(err)
		return
	}
	c.history.record(func() {
		cmd.status, cmd.ended = inv.Status, c.now()
		if cmd.action == events.ActionSpawn && inv.Status == api.Completed {
			c.history.spawned++
		}
	})
}
