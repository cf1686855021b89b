package verify_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/eventtest"
	"github.com/muster/muster/internal/verify"
	"github.com/muster/muster/internal/wire"
)

type requested = events.InvocationRequested

func force(r *requested) { r.Release.Force = true }

func TestGoodLogsHaveNoFindings(t *testing.T) {
	for name, l := range map[string]*log{
		"a release":                      newLog().releasing("a").commit(exited("a", events.ExitReleased), released("a", "node_1")),
		"a release before its exit":      newLog().releasing("a").commit(released("a", "node_1"), exited("a", events.ExitReleased)),
		"a release after a crash":        newLog().running("a").commit(exited("a", events.ExitCrashed)).commit(release("a"), released("a", "node_1")),
		"a release of a lost agent":      newLog().lost("b").commit(release("b"), released("b", "")),
		"proof from a node that is back": newLog().lost("a").commit(release("a")).commit(stopped("a"), released("a", "node_1")),
		"a forced release": newLog().running("a").commit(with(release("a"), force), stop("a", events.StopRelease),
			unconfirmed(exited("a", events.ExitReleased)), released("a", "")),
		"a slot used again": newLog().commit(profile(1, wire.CapProbe)).running("a").commit(exited("a", events.ExitCrashed)).running("b"),
		"a requeue": newLog().commit(profile(1, wire.CapProbe), spawn("a"), dispatched("a")).
			commit(&events.InvocationRequeued{InvocationRef: spawnRef("a")}, dispatched("a")),
		"a sweep in two commits":     newLog().running("a").commit(&events.NodeRemoved{NodeRef: n1}).commit(unconfirmed(exited("a", events.ExitNodeLost))),
		"a deadline that is met":     newLog().commit(spawn("a")).busy(61 * time.Second).commit(failed("a")),
		"a deadline after a restart": newLog().commit(spawn("a")).wait(time.Hour).commit(&events.WriterStarted{}).busy(46 * time.Second).commit(failed("a")),
	} {
		if r := l.check(); len(r.Findings) > 0 {
			t.Errorf("%s: %v", name, r.Findings)
		}
	}
}

func TestEachFaultIsFound(t *testing.T) {
	edit := func(l *log, change func(*events.Event)) *log {
		change(l.last())
		return l
	}
	placed := func(change func(*requested), before ...events.Payload) *log {
		return newLog().commit(before...).commit(with(spawn("a"), change), dispatched("a"))
	}
	asIs := func(*requested) {}
	namedA := func(r *requested) { r.AgentName = "a" }
	keyed := func(r *requested) { r.IdempotencyKey = "k" }
	identity := &events.IdentityRegistered{IdentityRef: events.IdentityRef{AgentID: "agt_i", AgentName: "a"}}
	requeued := &events.InvocationRequeued{InvocationRef: spawnRef("a")}
	crashed := func(change func(*events.AgentExited)) *log {
		return newLog().running("a").commit(with(exited("a", events.ExitCrashed), change))
	}
	output := func(e *events.InvocationCompleted, text string) *events.InvocationCompleted {
		e.Output = []byte(text)
		return e
	}

	for _, c := range []struct {
		check verify.Check
		says  string
		log   *log
	}{
		{verify.Contiguous, "follows event 5", edit(newLog().commit(offline()), func(e *events.Event) { e.Sequence, e.CommitEnd = 7, 7 })},
		{verify.WholeCommits, "ends inside", edit(newLog().commit(offline()), func(e *events.Event) { e.CommitEnd++ })},
		{verify.WholeCommits, "ends before", edit(newLog().commit(offline()), func(e *events.Event) { e.CommitEnd-- })},
		{verify.WholeCommits, "starts a commit inside", edit(newLog().commit(offline()), func(e *events.Event) { e.CommitEnd += 5 }).commit(spawn("a"))},
		{verify.UniqueIDs, "event id", edit(newLog().commit(offline()), func(e *events.Event) { e.ID = fmt.Sprintf("%026d", 1) })},
		{verify.UniqueIDs, "invocation id", newLog().commit(spawn("a"), failed("a"), spawn("a"))},
		{verify.UniqueIDs, "idempotency key", newLog().commit(with(spawn("a"), keyed), with(spawn("b"), keyed))},
		{verify.UniqueIDs, "agent id", crashed(func(*events.AgentExited) {}).commit(with(registered("a"), func(r *events.AgentRegistered) { r.InvocationID = "" }))},
		{verify.OneWorkspace, "first event", newLog().commit(&events.WorkspaceCreated{})},
		{verify.OneWorkspace, "ws_2", edit(newLog().commit(offline()), func(e *events.Event) { e.Workspace = "ws_2" })},

		{verify.EndsOnce, "ended already", newLog().running("a").commit(failed("a"))},
		{verify.EndsOnce, "never requested", newLog().commit(failed("a"))},
		{verify.EndsOnce, "without a code", newLog().commit(spawn("a"), &events.InvocationFailed{InvocationRef: spawnRef("a")})},
		{verify.EndsOnce, "waits for", newLog().commit(spawn("a"), &events.InvocationWaiting{InvocationRef: spawnRef("a")})},
		{verify.Deadline, "no deadline", newLog().commit(with(spawn("a"), func(r *requested) { r.DeadlineMs = 0 }))},
		{verify.Deadline, "steadily", newLog().commit(spawn("a")).busy(2 * time.Minute).commit(failed("a"))},
		{verify.Deadline, "steadily", newLog().commit(spawn("a")).busy(2 * time.Minute)},
		{verify.Deadline, "steadily", newLog().commit(spawn("a")).busy(2*time.Minute).commit(&events.WriterStarted{}, failed("a"))},

		{verify.Placement, "offline", placed(asIs, offline())},
		{verify.Placement, "drained", placed(asIs, &events.NodeDrained{NodeRef: n1})},
		{verify.Placement, "quarantine", placed(asIs, &events.NodeQuarantined{NodeRef: n1})},
		{verify.Placement, "unsupported", placed(asIs, with(profile(0, wire.CapProbe), func(u *events.NodeUpdated) { u.Unsupported = "old" }))},
		{verify.Placement, "no free slot", placed(asIs, profile(1, wire.CapProbe), spawn("b"), dispatched("b"))},
		{verify.Placement, "no free slot", placed(asIs, &events.NodeEnrolled{NodeRef: n1, Grant: events.NodeGrant{MaxAgents: 1}}, spawn("b"), dispatched("b"), registered("b"))},
		{verify.Placement, "owes a stop", placed(asIs, stop("a", events.StopStray))},
		{verify.Placement, "cannot confirm", placed(asIs, profile(0))},
		{verify.Placement, "caller named", placed(func(r *requested) { r.Spawn.TargetNodeID = "node_2" })},
		{verify.Placement, "spawn:other", placed(func(r *requested) { r.Spawn.Capability = "spawn:other" })},
		{verify.Placement, "gpu", placed(func(r *requested) { r.Spawn.Tags = []string{"gpu"} })},
		{verify.Placement, "already", placed(asIs).commit(dispatched("a"))},
		{verify.Placement, "taken back", newLog().starting("a").commit(requeued)},
		{verify.Placement, "with no node", newLog().commit(spawn("a"), requeued)},

		{verify.SpawnProof, "no agent registered", placed(asIs).commit(spawned("a"))},
		{verify.SpawnProof, "no agent.started", newLog().starting("a").commit(spawned("a"))},
		{verify.SpawnProof, "after its agent", newLog().starting("a").commit(exited("a", events.ExitSpawnFailed), spawned("a"))},
		{verify.SpawnProof, "being stopped", newLog().starting("a").wait(time.Minute).commit(started("a"), stop("a", events.StopSpawnFailed), spawned("a"))},
		{verify.SpawnProof, "the output", newLog().starting("a").commit(output(spawned("a"), `{"spawned":true}`))},
		{verify.SpawnProof, "not an open spawn", placed(asIs).commit(failed("a"), registered("a"))},
		{verify.SpawnProof, "not dispatched", placed(asIs).commit(requeued, registered("a"))},
		{verify.SpawnProof, "has the agent", newLog().starting("a").commit(with(registered("b"), func(r *events.AgentRegistered) { r.InvocationID = "inv_a" }))},
		{verify.SpawnProof, "asked for the name", placed(asIs).commit(with(registered("a"), func(r *events.AgentRegistered) { r.AgentName = "b" }))},
		{verify.SpawnProof, "started already", newLog().running("a").commit(started("a"))},
		{verify.SpawnProof, "after its spawn", newLog().starting("a").commit(failed("a"), stop("a", events.StopSpawnFailed), started("a"))},
		{verify.SpawnProof, "stays open", newLog().starting("a").commit(exited("a", events.ExitSpawnFailed))},
		{verify.Window, "inside its window", newLog().starting("a").wait(100*time.Millisecond).commit(started("a"), spawned("a"))},

		{verify.OneHolder, "agt_a has the name", newLog().running("a").commit(with(spawn("b"), namedA))},
		{verify.OneHolder, "open spawn", newLog().commit(spawn("a"), with(spawn("b"), namedA))},
		{verify.OneHolder, "agt_a has the name", newLog().running("a").commit(identity)},
		{verify.OneHolder, "open spawn", newLog().commit(spawn("a"), identity)},
		{verify.OneHolder, "node node_1", newLog().commit(&events.NodeEnrolled{NodeRef: events.NodeRef{NodeID: "node_2", NodeName: "n1"}})},

		{verify.ExitsOnce, "exited already", newLog().running("a").commit(exited("a", events.ExitCrashed), exited("a", events.ExitCrashed))},
		{verify.ExitsOnce, "never registered", newLog().commit(exited("a", events.ExitCrashed))},
		{verify.ExitsOnce, "registered as", crashed(func(e *events.AgentExited) { e.InvocationID = "rel_a" })},
		{verify.ExitsOnce, "metadata.fleet", crashed(func(e *events.AgentExited) { e.Metadata.Fleet.InvocationID = "" })},
		{verify.ExitsOnce, "not an identity", newLog().commit(&events.IdentityRemoved{IdentityRef: identity.IdentityRef})},
		{verify.ExitReason, "no reason", crashed(func(e *events.AgentExited) { e.Reason = "" })},
		{verify.ExitReason, "with status 0", crashed(func(e *events.AgentExited) { e.ExitCode = new(0) })},
		{verify.ExitReason, "both", crashed(func(e *events.AgentExited) { e.ExitCode, e.Signal = new(1), "SIGKILL" })},
		{verify.ExitReason, "not with status 0", newLog().running("a").commit(exited("a", events.ExitCompleted))},
		{verify.ExitReason, "nobody released", newLog().running("a").commit(exited("a", events.ExitReleased))},
		{verify.ExitReason, "had started", newLog().running("a").commit(exited("a", events.ExitSpawnFailed))},
		{verify.ExitReason, "claims proof", newLog().running("a").commit(offline(), exited("a", events.ExitNodeLost))},
		{verify.ExitReason, "is online", newLog().running("a").commit(unconfirmed(exited("a", events.ExitNodeLost)), stop("a", events.StopNodeLost))},

		{verify.Stops, "owes no stop", newLog().running("a").commit(offline(), unconfirmed(exited("a", events.ExitNodeLost)))},
		{verify.Stops, "left running", newLog().starting("a").commit(failed("a"))},
		{verify.Stops, "owed no stop", newLog().commit(stopped("a"))},
		{verify.Stops, "must end in agent.exited", newLog().releasing("a").commit(stopped("a"))},
		{verify.Stops, "as stray", newLog().running("a").commit(stop("a", events.StopStray))},

		{verify.ReleaseProof, "still on the roster", newLog().running("a").commit(release("a"), released("a", "node_1")).commit(exited("a", events.ExitReleased))},
		{verify.ReleaseProof, "has not said so", newLog().lost("a").commit(release("a"), released("a", "node_1"))},
		{verify.ReleaseProof, "attested by server", newLog().releasing("a").commit(exited("a", events.ExitReleased), released("a", api.AttestedByServer))},
		{verify.ReleaseProof, "never on the roster", newLog().commit(release("a"), released("a", "node_1"))},
		{verify.ReleaseProof, "disagree", newLog().lost("a").commit(release("a"),
			output(released("a", ""), `{"released":true,"name":"a","agent_id":"agt_a","roster_absent":true,"process_absent":true}`))},
		{verify.ReleaseProof, "without saying", newLog().lost("a").commit(release("a"), output(released("a", ""), `{}`))},

		{verify.Unconfirmed, "exited unconfirmed", newLog().releasing("a").commit(unconfirmed(exited("a", events.ExitReleased)))},
		{verify.Unconfirmed, "completed unconfirmed", newLog().releasing("a").commit(exited("a", events.ExitReleased), released("a", ""))},
		{verify.Unconfirmed, "started unconfirmed", newLog().starting("a").commit(&events.AgentStarted{AgentRef: ref("a")})},

		{verify.NodeStatus, "online already", newLog().commit(&events.NodeOnline{NodeRef: n1})},
		{verify.NodeStatus, "not online", newLog().commit(offline(), offline())},
		{verify.NodeStatus, "not in quarantine", newLog().commit(&events.NodeRecovered{NodeRef: n1})},
		{verify.NodeStatus, "not drained", newLog().commit(&events.NodeUndrained{NodeRef: n1})},
		{verify.NodeStatus, "not in an outage", newLog().commit(&events.OutageEnded{})},
		{verify.NodeStatus, "not enrolled", newLog().commit(&events.NodeRemoved{NodeRef: n1}, &events.NodeOnline{NodeRef: n1})},
		{verify.RemovedNode, "agt_a", newLog().running("a").commit(&events.NodeRemoved{NodeRef: n1}).busy(time.Minute)},
	} {
		wantOnly(t, c.log.check(), verify.Violation, c.check, c.says)
	}
}

func TestWhatAStallOrAClockStepCouldExplainIsAWarning(t *testing.T) {
	for _, c := range []struct {
		check verify.Check
		log   *log
	}{
		{verify.Deadline, newLog().commit(spawn("a")).wait(time.Hour)},
		{verify.Deadline, newLog().commit(spawn("a")).wait(time.Hour).busy(time.Minute).commit(failed("a"))},
		{verify.Window, newLog().starting("a").wait(-time.Hour).commit(started("a"), spawned("a"))},
		{verify.Window, newLog().starting("a").wait(1800*time.Millisecond).commit(started("a"), spawned("a"))},
		{verify.RemovedNode, newLog().running("a").commit(&events.NodeRemoved{NodeRef: n1}).wait(time.Hour)},
	} {
		wantOnly(t, c.log.check(), verify.Warning, c.check, "unless")
	}
}

func wantOnly(t *testing.T, r verify.Report, s verify.Severity, check verify.Check, says string) {
	t.Helper()
	if len(r.Findings) != 1 || r.Findings[0].Severity != s || r.Findings[0].Check != check || !strings.Contains(r.Findings[0].Message, says) {
		t.Errorf("want one %s of %s that says %q, got %v", s, check, says, r.Findings)
	}
}

func TestNonsenseIsCountedAndTheListIsBounded(t *testing.T) {
	c := verify.New(verify.DefaultGrace)
	for range 50 {
		for _, e := range eventtest.Full() {
			c.Add(e)
		}
	}
	if r := c.End(time.Time{}); r.Violations < 1000 || len(r.Findings) > 400 {
		t.Errorf("%d violations, %d listed", r.Violations, len(r.Findings))
	}
}

func BenchmarkChecker(b *testing.B) {
	l := newLog()
	for i := range 10_000 {
		x := fmt.Sprint(i)
		l.releasing(x).commit(exited(x, events.ExitReleased), released(x, "node_1"))
	}
	for b.Loop() {
		l.check()
	}
	b.ReportMetric(float64(b.N*len(l.events))/b.Elapsed().Seconds(), "events/s")
}
