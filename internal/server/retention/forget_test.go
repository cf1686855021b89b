package retention_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/retention"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// aging is a workspace whose history a test can make old.
type aging struct {
	*servertest.Workspace
	t      *testing.T
	server *servertest.Server
	node   *servertest.Node
}

func newAging(t *testing.T) aging {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	return aging{w, t, s, w.Node("alpha")}
}

func (w aging) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// trimAll reads the workspace key's mail, which would hold the log, and trims all that has happened.
func (w aging) trimAll() (first uint64) {
	w.t.Helper()
	w.readsMail(w.Caller)
	w.Observer(fmt.Sprint("marker-", w.Sequence()), api.ScopeStream)
	first, _ = trim(w.t, w.Workspace, 2*time.Hour, nil)
	return first
}

// forget keeps a day of rows, as of so much later. It then checks that a rebuild gives the same rows.
func (w aging) forget(later time.Duration) {
	w.t.Helper()
	w.trimAll()
	w.must(retention.Policy{ForgetAfter: 24 * time.Hour}.Forget(w.t.Context(), w.Writer(), time.Now().Add(later)))

	rebuilt, err := projections.Open(projections.Options{FS: vfs.NewMem()})
	w.must(err)
	defer rebuilt.Close()
	_, err = workspace.CatchUp(w.t.Context(), w.Writer().Log(), rebuilt, nil)
	if w.must(err); !bytes.Equal(w.dump(rebuilt), w.dump(w.Writer().Store())) {
		w.t.Error("the snapshot and the events after it give other rows than the server has")
	}
}

func (w aging) dump(store *projections.Store) (all []byte) {
	_, err := store.Dump(func(key, value []byte) error {
		all = append(append(append(all, key...), value...), '\n')
		return nil
	})
	w.must(err)
	return all
}

// holds fails unless the read models mention each text, or with `want` false none of them.
func (w aging) holds(want bool, texts ...string) {
	w.t.Helper()
	all := w.dump(w.Writer().Store())
	for _, text := range texts {
		if bytes.Contains(all, []byte(text)) != want {
			w.t.Errorf("the read models hold %q: %t, want %t", text, !want, want)
		}
	}
}

func (w aging) readsMail(c servertest.Caller) {
	mail, err := c.Client().Deliveries(w.t.Context(), client.DeliveryQuery{})
	if w.must(err); len(mail) > 0 {
		w.must(c.Client().AckThrough(w.t.Context(), mail[len(mail)-1].ID))
	}
}

const twoDays = 48 * time.Hour

func TestAForgottenLifecycleLeavesNothingAndItsKeyIsFree(t *testing.T) {
	w := newAging(t)
	spawn := func(name string) api.Invocation {
		in := api.SpawnInput{Name: name, Harness: servertest.Harness, Task: "the secret task of " + name, Labels: events.Labels{"ticket": name + "-T12"}}
		return servertest.Data[api.Invocation](w.With("Idempotency-Key", name).Post("/v1/agents/spawn", in))
	}
	gone := spawn("gone")
	_, agent := w.node.Start()
	w.node.Exit(agent.AgentID, 0)
	release := servertest.Data[api.Invocation](w.Post("/v1/agents/release", api.ReleaseInput{Name: "gone"}))
	running := spawn("running")
	w.node.Start()

	w.forget(time.Hour)
	if again := spawn("gone"); again.ID != gone.ID {
		t.Fatal("a key was forgotten before its time")
	}
	w.forget(twoDays)
	w.holds(false, "gone", gone.ID, release.ID, agent.AgentID)
	w.holds(true, "the secret task of running")
	w.Get("/v1/agents/gone").Refused(fault.AgentNotFound)
	w.Get("/v1/invocations/" + gone.ID).Refused(fault.InvocationNotFound)
	w.Post("/v1/agents/release", api.ReleaseInput{Name: "gone"}).Refused(fault.AgentNotFound)
	if spawn("gone").ID == gone.ID || spawn("running").ID != running.ID {
		t.Error("a key must last exactly as long as its invocation")
	}
}

func TestUnreadMailHoldsTheRowsThatItTellsOf(t *testing.T) {
	w := newAging(t)
	boss := w.Identity("boss")
	agent := boss.Spawn(w.node, "worker")
	w.node.Exit(agent.AgentID, 0)
	message := api.NewMessage{To: "boss", Text: "hello"}
	send := func() string {
		return servertest.Data[api.SentMessage](w.With("Idempotency-Key", "k").Post("/v1/dm", message)).ID
	}
	w.forget(twoDays)
	w.holds(true, agent.AgentID)

	sent := send()
	w.readsMail(boss)
	w.forget(time.Hour)
	if send() != sent {
		t.Error("a message's key was forgotten before its time")
	}
	w.forget(twoDays)
	if w.holds(false, agent.AgentID); send() == sent {
		t.Error("a message's key was not forgotten")
	}
}

func TestAnOwedStopAndALivingChildHoldTheirAgents(t *testing.T) {
	w := newAging(t)
	other := w.Node("beta") // The parent's mail goes to its node.
	parent := w.Spawn(other, "parent")
	child := w.server.As(parent.Token).Spawn(w.node, "child")
	other.Exit(parent.AgentID, 0)
	forced := w.Spawn(w.node, "forced")
	servertest.Data[api.Invocation](w.Post("/v1/agents/release", api.ReleaseInput{Name: "forced", Force: true}))

	w.forget(twoDays)
	for _, id := range []string{parent.AgentID, forced.AgentID} {
		a := servertest.Data[api.Agent](w.Get("/v1/agents/" + id))
		servertest.Data[api.Invocation](w.Get("/v1/invocations/" + a.InvocationID))
	}
	w.node.Exit(child.AgentID, 0)
	w.node.Exit(forced.AgentID, 0)
	w.forget(twoDays)
	w.holds(false, parent.AgentID, child.AgentID, forced.AgentID)
}

func TestAnAncestorStaysForARecentExitAndForAWorktree(t *testing.T) {
	w := newAging(t)
	beta, gamma := w.Node("beta"), w.Node("gamma") // A parent's mail goes to its node.
	w.node.Profile.Capabilities = append(w.node.Profile.Capabilities, events.Capability{Name: wire.CapWorktrees}, events.Capability{Name: wire.CapRepo + "app"})
	w.node.Link()
	elder, maker := w.Spawn(beta, "elder"), w.Spawn(beta, "maker")
	parent := w.server.As(elder.Token).Spawn(gamma, "parent")
	child := w.server.As(parent.Token).Spawn(w.node, "child")
	in := api.SpawnInput{Name: "user", Harness: servertest.Harness, Worktree: &events.Worktree{Repo: "app", Name: "fix"}}
	servertest.Data[api.Invocation](w.server.As(maker.Token).Post("/v1/agents/spawn", in))
	_, user := w.node.Start()
	w.node.Granted(&wire.WorktreeMade{Request: servertest.Request(), AgentID: user.AgentID, Path: "/trees/fix", Mark: "m"})
	w.node.Exit(user.AgentID, 0)
	gamma.Exit(parent.AgentID, 0)
	beta.Exit(elder.AgentID, 0)
	beta.Exit(maker.AgentID, 0)
	w.trimAll()
	w.node.Exit(child.AgentID, 0)

	w.must(retention.Policy{ForgetAfter: 24 * time.Hour}.Forget(t.Context(), w.Writer(), time.Now().Add(twoDays)))
	w.holds(false, user.AgentID)
	for _, a := range []wire.Grant{child, parent, elder, maker} {
		servertest.Data[api.Agent](w.Get("/v1/agents/" + a.AgentID))
	}
	w.forget(twoDays)
	w.holds(false, child.AgentID, parent.AgentID, elder.AgentID)
	servertest.Data[api.Agent](w.Get("/v1/agents/" + maker.AgentID))
}

// runJob submits a job, and has its one attempt exit.
func (w aging) runJob(in api.JobInput) (api.AgentJob, wire.Grant) {
	w.t.Helper()
	job := w.submit(in)
	_, agent := w.node.Start()
	w.node.Exit(agent.AgentID, 0)
	job, err := w.Client().WaitJob(w.t.Context(), job.ID)
	w.must(err)
	return job, agent
}

func (w aging) submit(in api.JobInput) api.AgentJob {
	w.t.Helper()
	in.Spawn.Harness = servertest.Harness
	job, err := w.Client().SubmitJob(w.t.Context(), in)
	w.must(err)
	return job
}

func (w aging) cancel(key string) {
	_, err := w.Client().CancelJob(w.t.Context(), key, api.CancelInput{})
	w.must(err)
}

func TestAJobStaysWhileAnotherNeedsIt(t *testing.T) {
	w := newAging(t)
	first, attempt := w.runJob(api.JobInput{Key: "first"})
	second := w.submit(api.JobInput{Key: "second", Needs: []string{"first"}, Approval: true})
	w.cancel("second")
	alone, _ := w.runJob(api.JobInput{Key: "alone"})
	waiting := w.submit(api.JobInput{Key: "waiting", Needs: []string{"second"}, When: events.WhenAlways, Approval: true})
	flow, err := w.Client().SubmitWorkflow(t.Context(), api.WorkflowInput{Key: "flow", Jobs: []api.JobInput{
		{Key: "a", Approval: true, Spawn: api.SpawnInput{Harness: servertest.Harness}},
		{Key: "b", Approval: true, Spawn: api.SpawnInput{Harness: servertest.Harness}},
	}})
	w.must(err)
	w.cancel("flow/a")

	w.forget(twoDays)
	w.holds(false, alone.ID, "alone")
	for _, path := range []string{"jobs/" + first.ID, "jobs/" + second.ID, "agents/" + attempt.AgentID, "jobs/" + flow.Jobs[0].ID} {
		servertest.Data[any](w.Get("/v1/" + path))
	}
	w.cancel("waiting")
	_, err = w.Client().RetryJob(t.Context(), "waiting", api.RetryInput{})
	w.must(err)
	w.cancel("waiting")
	w.cancel("flow/b")
	w.forget(twoDays)
	w.holds(false, first.ID, second.ID, waiting.ID, attempt.AgentID, flow.ID, flow.Jobs[0].ID)
	if counts, err := w.Writer().Store().JobRows().Counts(); err != nil || counts != (api.JobCounts{}) {
		t.Errorf("the jobs are counted as %+v, %v", counts, err)
	}
	if again := w.submit(api.JobInput{Key: "first", Approval: true}); again.ID == first.ID {
		t.Error("a forgotten job's key is not free")
	}
}

func TestTheWriterRefusesToForgetWhatIsUsedAfterTheSearch(t *testing.T) {
	for name, use := range map[string]func(aging){
		"a need": func(w aging) { w.submit(api.JobInput{Needs: []string{"old"}, When: events.WhenAlways, Approval: true}) },
		"a retry": func(w aging) {
			_, err := w.Client().RetryJob(w.t.Context(), "old", api.RetryInput{})
			w.must(err)
			w.cancel("old")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newAging(t)
			old := w.submit(api.JobInput{Key: "old", Approval: true})
			w.cancel("old")
			found, err := w.Writer().Store().Forgettable(w.trimAll(), time.Now().Add(time.Hour))
			if err != nil || len(found) != 1 || !slices.Contains(found[0].JobIDs, old.ID) {
				t.Fatalf("the search found %v, %v", found, err)
			}
			use(w)
			if _, err := w.Writer().Do(t.Context(), decide.Forget(found), events.Cause{}); !errors.Is(err, fault.WorkspaceBusy) {
				t.Errorf("forgetting gave %v", err)
			}
		})
	}
}
