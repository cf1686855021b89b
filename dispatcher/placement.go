package dispatcher

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// need is what a spawn asks of a node.
type need struct {
	*events.SpawnTerms
	name     string
	callerID string
	tried    []string
	// avoid lists the nodes on which the spawn's job has lately failed.
	avoid []string
	// admitted is true once the spawn has been accepted. claimed is the id of the pool's node that it waits for,
	// if any.
	admitted bool
	claimed  string
}

func needOf(v *projections.Invocation) need {
	return need{SpawnTerms: v.Spawn, name: v.AgentName, callerID: v.CallerID, tried: v.Tried, admitted: true, claimed: v.Claim}
}

// placement is a node for a spawn, or the reasons why there is none.
type placement struct {
	node       *projections.Node
	rule       string
	passedOver []fault.PassedOver
	// unlisted counts the nodes that passedOver has no room for.
	unlisted int
	// claim is a place in a pool. If it is set, the spawn takes it before it is given a node.
	claim *claim
	// With neither a node nor a claim, `refusal` says why, and `waits` says whether the spawn queues instead of
	// failing.
	waits   bool
	refusal *fault.Error
	// byName is true if a node was passed over only because of the agent's name or its caller, so another spawn of
	// the same kind might fit.
	byName bool
}

// unfit returns why a node cannot take a spawn, or "". Reasons that waiting will not mend are checked first. It is
// called for many nodes, so `detail` is a function that formats its sentence only when it is needed.
func (s need) unfit(tx *decide.Tx, n *projections.Node) (reason string, detail func() string) {
	say := func(format string, args ...any) func() string {
		return func() string { return fmt.Sprintf(format, args...) }
	}
	capability := n.Capability(s.Capability)
	if n.Pool.Name != "" && s.Pool == nil && s.TargetNodeID == "" {
		return api.ReasonPooled, say("it is kept for the spawns of pool %s", n.Pool.Name)
	}
	if n.Described {
		if !n.CanConfirm() && !s.AllowUnconfirmed {
			return api.ReasonCannotConfirm, say("it cannot report exits; allow_unconfirmed uses it anyway")
		}
		if capability == nil {
			return api.ReasonNoHarness, say("it does not advertise %s", s.Capability)
		}
		if i := slices.IndexFunc(s.Tags, func(tag string) bool { return !n.HasTag(tag) }); i >= 0 {
			return api.ReasonMissingTag, say("it lacks the tag %q", s.Tags[i])
		}
		if s.Repo != "" && !n.HasRepo(s.Repo) {
			return api.ReasonMissingRepo, say("it lacks the repository key %q", s.Repo)
		}
		if i := slices.IndexFunc(s.Needs, func(name string) bool { return n.Capability(name) == nil }); i >= 0 {
			return api.ReasonUnsupportedInput, say("it does not advertise %s, and so could not do all that the spawn asks", s.Needs[i])
		}
		if why := s.lacksRepo(n); why != "" {
			return api.ReasonNoRepo, say("%s", why)
		}
		if what := s.notAllowed(capability.Metadata); what != "" {
			return api.ReasonInputNotAllowed, say("its %s does not take %s", s.Capability, what)
		}
	}
	// Unready's other reasons are about the node's harnesses in general, and were checked above for this one.
	if !n.Online || n.Pool.Retired != "" || n.Unsupported != "" || n.Drained || n.Quarantine != "" {
		reason, detail := n.Unready()
		return reason, say("%s", detail)
	}
	switch {
	case capability.Metadata.CheckFailed:
		return api.ReasonHarnessUnavailable, say("%s", capability.Metadata.Problem)
	case !n.Exact() && slices.Contains(s.tried, n.ID):
		return api.ReasonAlreadyTried, say("it was sent this spawn once, and could run it twice")
	case tx.OwesStop(n.ID, s.name):
		return api.ReasonOwesStop, say("it has yet to stop an earlier %s", s.name)
	case n.Full():
		return api.ReasonFull, say("all %d of its slots are taken", n.MaxAgents())
	case tx.Links[n.ID] == 0:
		return api.ReasonReconnecting, say("its link is down")
	}
	return "", nil
}

// notAllowed names an input that the harness would not apply.
func (s need) notAllowed(harness events.CapabilityMetadata) string {
	if s.HasArgs && !harness.AllowArgs {
		return "args"
	}
	for _, name := range s.EnvNames {
		if !slices.ContainsFunc(harness.AllowEnv, func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok }) {
			return fmt.Sprintf("env %.128q", name)
		}
	}
	return wire.AboveHighest(s.Limits, harness.HighestLimits)
}

// lasting maps each reason that waiting does not mend to the error code with which the spawn is refused.
var lasting = map[string]fault.Code{
	api.ReasonCannotConfirm:    fault.NodeCannotConfirm,
	api.ReasonNoHarness:        fault.CapabilityMismatch,
	api.ReasonNoRepo:           fault.CapabilityMismatch,
	api.ReasonMissingTag:       fault.CapabilityMismatch,
	api.ReasonMissingRepo:      fault.CapabilityMismatch,
	api.ReasonInputNotAllowed:  fault.InputNotAllowed,
	api.ReasonUnsupportedInput: fault.CapabilityMismatch,
}

// momentary reports whether a reason passes by itself within seconds, so that even a spawn without queue waits.
func momentary(tx *decide.Tx, n *projections.Node, reason string) bool {
	return reason == api.ReasonReconnecting || reason == api.ReasonOwesStop && tx.Links[n.ID] != 0
}

func choose(tx *decide.Tx, s need) placement {
	// This is asked at every placement, since a stranger may make the worktree while the spawn waits.
	if err := s.checkWorktreeReach(tx); err != nil {
		return placement{refusal: err, byName: true}
	}
	if s.Pool != nil {
		return choosePooled(tx, s)
	}
	if w := worktreeRow(tx, s.Worktree); w != nil {
		return chooseWorktreeNode(tx, s, w)
	}
	if s.TargetNodeID != "" {
		return chooseNamed(tx, s)
	}
	return chooseAny(tx, s)
}

func chooseNamed(tx *decide.Tx, s need) placement {
	n := tx.Node(s.TargetNodeID)
	if n.Removed {
		return placement{refusal: projections.NoSuchNode(n.Name)}
	}
	reason, detail := s.unfit(tx, n)
	if reason == "" {
		return placement{node: n, rule: "named"}
	}
	code, lasts := lasting[reason]
	p := passOver(n, reason, detail(), cmp.Or(code, fault.HandlerUnavailable))
	p.waits, p.byName = s.Queue && !lasts || momentary(tx, n, reason), reason == api.ReasonOwesStop
	return p
}

// passOver returns the refusal of a spawn that only this one node could have taken.
func passOver(n *projections.Node, reason, detail string, code fault.Code) placement {
	why := fault.New(code, "node %s cannot take the spawn: %s", n.Name, detail)
	why.NodeID, why.PassedOver = n.ID, []fault.PassedOver{{NodeID: n.ID, NodeName: n.Name, Reason: reason, Detail: detail}}
	return placement{passedOver: why.PassedOver, refusal: why}
}

// overallCode picks the error code for a spawn that no node can take. It blames the input only if every node was
// passed over for a lasting reason, and some for the input.
func overallCode(counts map[string]int) fault.Code {
	for reason := range counts {
		if lasting[reason] == "" && reason != api.ReasonPooled {
			return fault.HandlerUnavailable
		}
	}
	if counts[api.ReasonInputNotAllowed] > 0 {
		return fault.InputNotAllowed
	} else if counts[api.ReasonUnsupportedInput] > 0 {
		return fault.CapabilityMismatch
	}
	return fault.HandlerUnavailable
}

// apply dispatches a pending spawn, has it wait, or fails it.
func (p placement) apply(tx *decide.Tx, v *projections.Invocation) {
	switch {
	case p.claim != nil:
		p.claim.take(tx, v)
	case p.node != nil:
		ref := v.InvocationRef
		ref.NodeID = p.node.ID
		if p.rule == ruleTrial {
			tx.Blame.PutOffTrial(p.node.ID, v.Spawn.Capability, tx.Now)
		}
		tx.Emit(v.Cause, &events.InvocationDispatched{InvocationRef: ref, NodeName: p.node.Name, Rule: p.rule, PassedOver: p.passedOver})
	case !p.waits:
		tx.Fail(v, p.refusal)
	case v.WaitingFor == "" || !sameReasons(v.PassedOver, p.passedOver):
		what := "a node that can take " + v.Spawn.Capability
		if len(v.Spawn.Tags) > 0 {
			what += " and is tagged " + strings.Join(v.Spawn.Tags, ", ")
		}
		if v.Spawn.Pool != nil && len(p.passedOver) == 0 {
			what = "a free node: " + p.refusal.Message
		} else if v.Spawn.Pool != nil || v.Spawn.TargetNodeID != "" {
			what = "node " + p.passedOver[0].NodeName + ": " + p.passedOver[0].Detail
		}
		tx.Emit(v.Cause, &events.InvocationWaiting{InvocationRef: v.InvocationRef, WaitingFor: what, PassedOver: p.passedOver, Unlisted: p.unlisted})
	}
}

// sameReasons reports whether two lists give the same reasons, for whichever nodes. A waiting spawn emits a new
// event only when its reasons change.
func sameReasons(a, b []fault.PassedOver) bool { return hasReasonsOf(a, b) && hasReasonsOf(b, a) }

func hasReasonsOf(list, other []fault.PassedOver) bool {
	return !slices.ContainsFunc(other, func(wanted fault.PassedOver) bool {
		return !slices.ContainsFunc(list, func(p fault.PassedOver) bool { return p.Reason == wanted.Reason })
	})
}

// PlaceWaiting tries again to place each spawn that has no node, oldest first.
func PlaceWaiting(tx *decide.Tx) {
	// Placing a spawn never frees a slot. So once one spawn finds no node, later spawns of the same kind need not
	// be tried.
	unplaced := map[string]placement{}
	for _, v := range tx.InvocationsOn("") {
		if v.Spawn == nil {
			continue
		}
		s := needOf(v)
		kind := tx.Kinds[v.InvocationID]
		if kind == "" {
			kind = s.kind()
			tx.Kinds[v.InvocationID] = kind
		}
		kind += strings.Join(s.tried, " ")
		p, known := unplaced[kind]
		if !known {
			p = choose(tx, s)
		}
		if p.refusal != nil && !p.byName && s.Pool == nil {
			unplaced[kind] = p
		}
		p.apply(tx, v)
		tx.Boundary()
	}
}

// kind returns a key that is equal for spawns that the same nodes could take, leaving aside their names and the
// nodes that they have tried.
func (s need) kind() string {
	terms := *s.SpawnTerms
	terms.StableMs, terms.SessionRef, terms.Metadata, terms.SealedEnv = 0, "", nil, ""
	terms.Labels, terms.Owned, terms.JobID, terms.Rights = nil, false, "", ""
	terms.Likeness = "" // it only ranks nodes that fit, and the key is used when no node fits
	return string(wire.JSON(terms))
}
