// Package qualify tries a node end to end: it spawns an agent, releases it, and
// looks for itself whether the agent is gone.
//
// The release's own output is the claim under test, so it is not enough. Each
// other witness must first see the agent running, which shows that it is not
// blind, and must then fail to find it.
package qualify

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/proc"
)

// Plan is what to try on each node.
type Plan struct {
	// Spawn has all but the name and the node. Its agent must run until it is stopped.
	Spawn api.SpawnInput
	// Release has all but the agent.
	Release api.ReleaseInput
}

// Result is the verdict on one node.
type Result struct {
	Node      string `json:"node"`
	AgentName string `json:"agent_name"`
	Passed    bool   `json:"passed"`
	Steps     []Step `json:"steps"`
}

// Step is one thing that was tried or looked at.
type Step struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	TookMs int64  `json:"took_ms"`
}

// Status is how a step went.
type Status string

// The statuses of a step.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Skipped Status = "skipped"
)

// skip is the error of a step that has nothing to look at.
type skip string

func (s skip) Error() string { return string(s) }

type trial struct {
	Result
	plan    Plan
	client  *client.Client
	since   events.Cursor
	spawned client.Spawned
	// local are the agent's processes on this machine, as they were before its release.
	local []proc.ID
}

// Node qualifies one node. It removes what it started even if ctx ends first.
func Node(ctx context.Context, c *client.Client, node string, plan Plan) Result {
	t := &trial{Result: Result{Node: node, AgentName: "qualify-" + strings.ToLower(rand.Text()[:16]), Passed: true}, plan: plan, client: c}
	if t.step(ctx, "spawn", t.spawn) && t.step(ctx, "running", t.running) && t.step(ctx, "release", t.release) {
		t.step(ctx, "process", t.processGone)
		t.step(ctx, "probe", t.unlisted)
		t.step(ctx, "roster", t.offRoster)
		t.step(ctx, "log", t.exitedOnce)
	}
	if !t.Passed {
		const patience = time.Minute
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
		t.step(ctx, "cleanup", t.cleanUp)
	}
	return t.Result
}

func (t *trial) step(ctx context.Context, name string, run func(context.Context) (string, error)) bool {
	began := time.Now()
	detail, err := run(ctx)
	s := Step{Name: name, Status: Passed, Detail: detail, TookMs: time.Since(began).Milliseconds()}
	if _, skipped := errors.AsType[skip](err); skipped {
		s.Status, s.Detail = Skipped, err.Error()
	} else if err != nil {
		s.Status, s.Detail, t.Passed = Failed, err.Error(), false
	}
	t.Steps = append(t.Steps, s)
	return s.Status != Failed
}

func (t *trial) spawn(ctx context.Context) (_ string, err error) {
	if t.since, err = t.client.Latest(ctx); err != nil {
		return "", err
	}
	in := t.plan.Spawn
	in.Name, in.Node = t.AgentName, t.Node
	// The request itself is never abandoned: it could arrive after the clean-up.
	once := &client.InvokeOptions{IdempotencyKey: t.AgentName}
	if _, err = t.client.StartSpawn(context.WithoutCancel(ctx), in, once); err == nil {
		t.spawned, err = t.client.Spawn(ctx, in, once)
	}
	if err != nil {
		if tail := fault.From(err).LogTail; tail != "" {
			err = fmt.Errorf("%w; its last output: %q", err, tail)
		}
		return "", err
	}
	return t.spawned.AgentID + " is confirmed", nil
}

func (t *trial) running(ctx context.Context) (_ string, err error) {
	if t.local, err = processesOf(ctx, t.AgentName); err != nil {
		return "", err
	}
	agent, err := t.client.Agent(ctx, t.spawned.AgentID, &client.AgentOptions{IncludeExited: true})
	if err != nil {
		return "", err
	} else if agent.Status != api.AgentActive {
		return "", fmt.Errorf("the agent is %s: the harness must run until it is stopped", agent.Status)
	}
	if listed, err := t.listed(ctx); err != nil {
		return "", err
	} else if !listed {
		return "", errors.New("the node does not list the agent that it confirmed")
	}
	return "it is on the roster, and the node lists it", nil
}

func (t *trial) listed(ctx context.Context) (bool, error) {
	probe, err := t.client.ProbeNode(ctx, t.Node)
	return slices.ContainsFunc(probe.Agents, func(a api.ProbedAgent) bool { return a.Name == t.AgentName && !a.Exited }), err
}

func (t *trial) release(ctx context.Context) (string, error) {
	in := t.plan.Release
	in.AgentID = t.spawned.AgentID
	out, err := t.client.Release(ctx, in, nil)
	if err == nil && (!out.Confirmed || !out.ProcessAbsent || !out.RosterAbsent || out.AttestedBy == nil || *out.AttestedBy != t.spawned.NodeID) {
		err = fmt.Errorf("the release completed without the node's proof: %s", out.Invocation.Output)
	}
	return "the node attests that no process is left", err
}

func (t *trial) processGone(ctx context.Context) (string, error) {
	if len(t.local) == 0 {
		return "", skip("the agent did not run on this machine as this user")
	}
	left, err := t.survivors(ctx)
	if len(left) > 0 {
		err = fmt.Errorf("pids %v still run", pids(left))
	}
	return fmt.Sprintf("pids %v are gone from this machine", pids(t.local)), err
}

func (t *trial) unlisted(ctx context.Context) (string, error) {
	listed, err := t.listed(ctx)
	if listed {
		err = errors.New("the node said that the process was gone, and still lists it")
	}
	return "the node, asked again, does not list it", err
}

func (t *trial) offRoster(ctx context.Context) (string, error) {
	roster, err := t.client.Agents(ctx, client.AgentQuery{})
	if slices.ContainsFunc(roster.Items, func(a api.Agent) bool { return a.Name == t.AgentName }) {
		err = errors.New("the agent is still on the roster")
	}
	return "it is off the roster", err
}

func (t *trial) exitedOnce(ctx context.Context) (string, error) {
	exits := 0
	for e, err := range t.client.History(ctx, client.EventQuery{After: t.since, Agent: t.spawned.AgentID, Types: []events.Type{"agent.*"}}) {
		if err != nil {
			return "", err
		}
		switch d := e.Data.(type) {
		case *events.AgentExited:
			if exits++; d.Reason != events.ExitReleased || !d.Confirmed || d.InvocationID != t.spawned.Invocation.ID {
				return "", fmt.Errorf("event %d has it exit as %s, confirmed: %t, from %s", e.Sequence, d.Reason, d.Confirmed, d.InvocationID)
			}
		case *events.AgentStopRequested:
			if exits > 0 {
				return "", fmt.Errorf("event %d has it turn up after its exit", e.Sequence)
			}
		}
	}
	if exits != 1 {
		return "", fmt.Errorf("the log has %d agent.exited for it", exits)
	}
	return "one agent.exited, as released", nil
}

// cleanUp goes by name, which also cancels a spawn whose outcome was never seen.
func (t *trial) cleanUp(ctx context.Context) (string, error) {
	const deadlineMs = 5_000
	in := api.ReleaseInput{Name: t.AgentName, Reason: t.plan.Release.Reason, GraceMs: new(int64(0)), DeadlineMs: deadlineMs}
	_, err := t.client.Release(ctx, in, nil)
	if errors.Is(err, fault.AgentNotFound) {
		return "", skip("nothing was started")
	}
	detail := "it is off the roster"
	if err != nil {
		in.Force, detail = true, "it is off the roster, and its node still owes the stop"
		_, err = t.client.Release(ctx, in, nil)
	}
	killed, killErr := t.killSurvivors(ctx)
	if len(killed) > 0 {
		detail += fmt.Sprintf("; pids %v were killed from here", killed)
	} else if listed, _ := t.listed(ctx); listed && err == nil { // a node that cannot be asked has failed already
		err = errors.New("its node still lists it, and owes its stop")
	}
	if err = errors.Join(err, killErr); err != nil {
		return "", fmt.Errorf("%s may be left: %w", t.AgentName, err)
	}
	return detail, nil
}
