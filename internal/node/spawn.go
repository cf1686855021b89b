package node

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/shim"
	"github.com/muster/muster/internal/node/supervisor"
	"github.com/muster/muster/internal/node/worktree"
	"github.com/muster/muster/internal/wire"
)

// attempt is a spawn that has asked for its grant. It ends with its link.
type attempt struct {
	invocationID string
	input        wire.Launch
	harness      harness.Harness
	plan         harness.Plan
	worktree     *worktree.Tree
	// released has the agents that were declared absent meanwhile. A grant for one of them starts nothing.
	released map[string]bool
}

func (n *node) invoke(f *wire.Invoke) {
	switch name, isSpawn := strings.CutPrefix(f.Action, wire.CapSpawn); {
	case isSpawn:
		n.spawn(f, name)
	case f.Action == wire.ActionRelease:
		n.release(f)
	case f.Action == wire.ActionSeek:
		var sought wire.Stop
		if json.Unmarshal(f.Input, &sought) == nil {
			n.sought(sought)
		}
	case f.Action == events.ActionRemoveWorktree:
		n.removeWorktree(f)
	case f.Action == events.ActionPrompt || f.Action == events.ActionAnswer || f.Action == events.ActionInterrupt:
		n.steer(f)
	case f.Action == wire.ActionProbe:
		n.link.send(&wire.Result{InvocationID: f.InvocationID, Output: wire.JSON(wire.Probed{Agents: n.held()})})
	default:
		failure := fault.New(fault.HandlerUnavailable, "the node has no action %.64q", f.Action)
		n.reportResult(wire.Result{InvocationID: f.InvocationID, Error: string(failure.Code), Failure: failure}, nil)
	}
}

func (n *node) spawn(f *wire.Invoke, harnessName string) {
	if n.link.attempts[f.InvocationID] != nil {
		return
	}
	for _, l := range n.launches {
		if l.InvocationID == f.InvocationID {
			if l.result != nil {
				n.reportResult(*l.result, nil)
			}
			return
		}
	}
	a, failure := n.admit(f, harnessName)
	if failure != nil {
		n.log.Warn().Err(failure).Str("invocation_id", f.InvocationID).Msg("spawn refused")
		n.reportFailure(f.InvocationID, failure)
		return
	}
	n.link.attempts[f.InvocationID] = a
	n.askForGrant(n.link, a)
}

func (n *node) admit(f *wire.Invoke, harnessName string) (a *attempt, failure *fault.Error) {
	h, known := n.cfg.Harnesses[harnessName]
	a = &attempt{invocationID: f.InvocationID, harness: h, released: map[string]bool{}}
	switch err := json.Unmarshal(f.Input, &a.input); {
	case err != nil:
		return nil, fault.New(fault.SpawnFailed, "the spawn's input is malformed: %v", err)
	case a.input.Name == "":
		return nil, fault.New(fault.SpawnFailed, "the spawn has no name")
	case !known:
		return nil, fault.New(fault.HandlerUnavailable, "the node has no harness %.64q", harnessName)
	case n.leaving:
		return nil, fault.New(fault.HandlerUnavailable, "the node is shutting down")
	case n.cfg.MaxAgents > 0 && n.running()+len(n.link.attempts) >= n.cfg.MaxAgents:
		return nil, fault.New(fault.NodeCapacityExceeded, "the node already runs its max_agents of %d", n.cfg.MaxAgents)
	}
	a.input.Harness = harnessName
	if failure := n.ownFault(a); failure != nil {
		return nil, failure
	}
	if a.worktree, failure = n.worktreeFor(a.input); failure != nil {
		return nil, failure
	}
	a.plan, failure = h.InWorktree(a.worktree.Path()).Plan(a.input)
	return a, failure
}

// undecided lists the refusals that mean "not now". The node must ask for its grant again, because the server does
// not repeat a dispatch on the same link.
var undecided = []fault.Code{fault.WorkspaceBusy, fault.Unavailable, fault.OutcomeUnknown, fault.StorageFull}

func (n *node) askForGrant(l *link, a *attempt) {
	if l.attempts[a.invocationID] != a {
		return
	}
	ask := &wire.AgentRegister{Name: a.input.Name, InvocationID: a.invocationID, SessionRef: a.input.SessionRef}
	l.request(ask, &ask.Request, func(reply *wire.Reply, refusal *wire.Refusal) {
		if l.attempts[a.invocationID] != a {
			return
		}
		if refusal != nil && slices.Contains(undecided, refusal.Code) {
			n.laterOn(l, func() { n.askForGrant(l, a) })
			return
		}
		delete(l.attempts, a.invocationID)
		var grant wire.Grant
		if refusal != nil {
			n.log.Info().Str("invocation_id", a.invocationID).Str("code", string(refusal.Code)).Str("reason", refusal.Message).Msg("spawn withdrawn")
		} else if err := json.Unmarshal(reply.Data, &grant); err != nil {
			n.reportFailure(a.invocationID, fault.New(fault.SpawnFailed, "the server's grant is malformed: %v", err))
		} else if held := n.launches[grant.AgentID]; held != nil {
			n.rejoin(held, a.invocationID)
		} else if !a.released[grant.AgentID] {
			n.start(a, grant)
		}
	})
}

func (n *node) start(a *attempt, grant wire.Grant) {
	grant.Name = cmp.Or(grant.Name, a.input.Name)
	neverStarted := func(why string) {
		frame := &wire.AgentDeregister{AgentID: grant.AgentID, Name: grant.Name, Exit: &wire.Exit{Detail: "the process did not start: " + why, NodeFault: true}}
		n.report(&report{frame: frame, request: &frame.Request})
	}
	record := supervisor.Launch{AgentID: grant.AgentID, Name: grant.Name, InvocationID: a.invocationID, Owner: n.link.owner()}
	if grant.Trace != nil && n.sup.MayHaveStarted(grant.AgentID, *grant.Trace) {
		n.recover(record, grant.Trace)
		return
	}
	if n.leaving {
		neverStarted("the node is shutting down")
		return
	}
	a.plan.Env.Identify(n.link.url, grant)
	if n.cfg.CAPEM != "" {
		a.plan.Env["MUSTER_CA_FILE"] = n.sup.Path(caFile)
	}
	n.dialer.receipt.save() // first, so that a server which loses this grant from its log can be shown the loss
	spec := a.spec()
	spec.Cgroup, record.WorktreeDir = n.cgroup, a.worktree.Path()
	agent, err := n.sup.Start(record, spec)
	if err != nil {
		neverStarted(err.Error())
		return
	}
	n.hold(agent)
	n.log.Info().Str("agent", grant.Name).Str("agent_id", grant.AgentID).Str("harness", a.input.Harness).Msg("starting agent")
}

func (a *attempt) spec() shim.Spec {
	h := a.harness
	spec := shim.Spec{
		Argv: a.plan.Argv, Env: a.plan.Env.List(), Cwd: a.plan.Cwd, Terminal: h.Terminal,
		ReadyMs: a.input.ReadyMs, StableMs: a.input.StableMs, ReadyNotify: h.Ready == harness.ReadyNotify,
		Task: a.plan.Input, TaskWhenReady: h.TaskVia == harness.TaskTyped, CloseStdin: h.CloseStdin,
		Needs: a.input.Needs, Limits: h.LimitsFor(a.input.Limits), Worktree: a.worktree,
	}
	spec.TaskInArgs = a.input.Task != "" && a.plan.Input == ""
	spec.Rules, spec.Protocol, spec.Output, spec.NoMail = h.Rules, h.Protocol, h.Output, h.Mail == harness.MailOff
	spec.ACP.Mode, spec.ACP.MCP = h.ACPMode, h.MCP
	if len(h.ResumeArgs) == 0 {
		spec.ACP.Resume = a.input.SessionRef
	}
	spec.ReadyActivity = h.Ready == harness.ReadyActivity
	if h.Ready != harness.ReadyAlive && !spec.ReadyNotify && !spec.ReadyActivity {
		spec.ReadyPattern = h.Ready
	}
	// A missing program goes to the shim all the same, so that the failure has a log like any other.
	if program, err := h.Program(); err != nil {
		spec.Problem = err.Error()
	} else {
		spec.Program = program
	}
	return spec
}
