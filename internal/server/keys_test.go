package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/withhold"
	"github.com/muster/muster/internal/testing/servertest"
	"github.com/muster/muster/internal/wire"
)

func newKey(s *servertest.Server, maker servertest.Caller, in api.NewKey) servertest.Caller {
	return s.As(servertest.Data[api.Key](maker.Post("/v1/keys", in)).Token)
}

func holder(c servertest.Caller) api.Holder { return servertest.Data[api.Holder](c.Get("/v1/whoami")) }

func fromNow(d time.Duration) events.Time { return events.At(time.Now().Add(d)) }

func TestABadKeyIsRefused(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	defer appendsNothing(t, w)()
	for body, mention := range map[string]string{
		`{}`:                                               "name is required",
		`{"name":"k","scopes":[]}`:                         "scopes is empty",
		`{"name":"k","scopes":["agents:write"]}`:           api.ScopeSpawn,
		`{"name":"k","labels":{"a":"b"}}`:                  "labels",
		`{"name":"k","limits":{"cli":["sh"]}}`:             "cli",
		`{"name":"k","limits":{"harnesses":[]}}`:           "harnesses is empty",
		`{"name":"k","expires_at":"2001-01-01T00:00:00Z"}`: "in the past",
		`{"name":"k","scopes":["nodes:write"],"limits":{"labels":{"a":"b"}}}`: "limited by label",
	} {
		w.Post("/v1/keys", body).Refused(fault.InvalidRequest, mention)
	}
	// A Go program's empty list must reach the server too, or it would ask for a full key.
	for _, in := range []api.NewKey{
		{Name: "k", Scopes: []string{}},
		{Name: "k", Limits: events.KeyLimits{Harnesses: []string{}}},
		{Name: "k", Limits: events.KeyLimits{Labels: events.Labels{}}},
	} {
		if _, err := w.Client().CreateKey(t.Context(), in); !errors.Is(err, fault.InvalidRequest) {
			t.Errorf("%#v gave %v", in, err)
		}
	}
	w.Post("/v1/keys", api.NewKey{Name: api.DefaultKeyName}).Refused(fault.KeyExists)
	w.Post("/v1/keys/absent/rotate", "").Refused(fault.KeyNotFound)
	w.Post("/v1/keys/default/rotate", `{"overlap_ms":-1}`).Refused(fault.InvalidRequest)
}

func TestRotationOverlapsAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	rotate := func(overlap time.Duration) servertest.Caller {
		return s.As(servertest.Data[api.Key](w.Post("/v1/keys/k/rotate", api.KeyRotation{OverlapMs: overlap.Milliseconds()})).Token)
	}
	first := newKey(s, w.Caller, api.NewKey{Name: "k"})
	id := holder(first).ID
	second, third := rotate(time.Hour), rotate(2*time.Hour)
	s.Restart()
	if a, b, c := holder(first), holder(second), holder(third); a.ID != id || c.ID != id || !a.ExpiresAt.Before(b.ExpiresAt.Time) || !c.ExpiresAt.IsZero() {
		t.Errorf("a later rotation changed an earlier overlap: %v, %v, %v", a.ExpiresAt, b.ExpiresAt, c.ExpiresAt)
	}

	// A short overlap cuts the earlier ones short too, and its end stops a wait.
	fourth := rotate(300 * time.Millisecond)
	third.Get("/v1/deliveries?wait=60000").Refused(fault.Unauthorized)
	first.Get("/v1/whoami").Refused(fault.Unauthorized)
	fifth := rotate(0)
	fourth.Get("/v1/whoami").Refused(fault.Unauthorized)

	sixth := rotate(time.Hour)
	w.Delete("/v1/keys/k")
	fifth.Get("/v1/whoami").Refused(fault.Unauthorized)
	sixth.Get("/v1/whoami").Refused(fault.Unauthorized)
	w.Post("/v1/keys/"+id+"/rotate", "").Refused(fault.KeyNotFound, "revoked")
	if again := holder(newKey(s, w.Caller, api.NewKey{Name: "k"})); again.ID == id {
		t.Error("a new key of the same name has the old one's id")
	}
}

func TestTheAdminTokenReplacesTheLastKey(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	w.Delete("/v1/keys/" + api.DefaultKeyName)
	w.Get("/v1/agents").Refused(fault.Unauthorized)
	s.As(s.AdminToken()).Post("/v1/workspaces/absent/keys", api.NewKey{Name: "k"}).Refused(fault.WorkspaceNotFound)
	for i, workspace := range []string{"a", w.ID} {
		key := servertest.Data[api.Key](s.As(s.AdminToken()).Post("/v1/workspaces/"+workspace+"/keys", api.NewKey{Name: fmt.Sprint("rescue", i)}))
		if list := servertest.Data[[]api.Key](s.As(key.Token).Get("/v1/keys")); key.CreatedBy != events.ActorAdmin || list[0].Status != api.KeyRevoked || list[i+1].Token != "" {
			t.Errorf("the key is %+v, and the list %+v", key, list)
		}
	}
}

func TestNothingOutlastsTheKeyThatIssuesIt(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	w.Observer("lasting", api.ScopeAgents)
	ends := fromNow(time.Hour)
	brief := newKey(s, w.Caller, api.NewKey{Name: "brief", ExpiresAt: ends})
	observer := servertest.Data[api.ObserverToken](brief.Post("/v1/observer-tokens", api.NewObserverToken{Name: "o", Scopes: []string{api.ScopeAgents}}))
	if child := holder(newKey(s, brief, api.NewKey{Name: "child"})); !child.ExpiresAt.Equal(ends.Time) || !observer.ExpiresAt.Equal(ends.Time) {
		t.Errorf("a key that ends at %v made a key until %v and an observer until %v", ends, child.ExpiresAt, observer.ExpiresAt)
	}
	defer appendsNothing(t, w)()
	brief.Post("/v1/keys", api.NewKey{Name: "longer", ExpiresAt: fromNow(2 * time.Hour)}).Refused(fault.Forbidden)
	brief.Post("/v1/keys/brief/rotate", api.KeyRotation{ExpiresAt: fromNow(2 * time.Hour)}).Refused(fault.Forbidden)
	brief.Post("/v1/keys/default/rotate", "").Refused(fault.Forbidden)
	brief.Post("/v1/keys/default/rotate", api.KeyRotation{ExpiresAt: fromNow(time.Minute)}).Refused(fault.Forbidden)
	brief.Post("/v1/observer-tokens/lasting/rotate", "").Refused(fault.Forbidden)
	brief.Do(http.MethodPatch, "/v1/observer-tokens/o", api.ObserverPatch{ExpiresAt: new(fromNow(2 * time.Hour))}).Refused(fault.Forbidden)
}

func TestAKeysLimitsPassToAllThatDescendsFromIt(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	limits := events.KeyLimits{Harnesses: []string{servertest.Harness}, Labels: events.Labels{"team": "red"}}
	key := newKey(s, w.Caller, api.NewKey{Name: "red", Scopes: []string{api.ScopeSpawn}, Limits: limits})
	keyID := holder(key).ID
	child := s.As(key.Spawn(w.Node("beta"), "child").Token) // Its mail goes to a node that nobody reads.
	grandchild := s.As(child.Spawn(n, "grandchild").Token)
	identity := s.As(servertest.Data[api.Agent](key.Post("/v1/agents", api.NewIdentity{Name: "identity"})).Token)
	servertest.Data[api.AgentJob](child.Post("/v1/jobs", api.JobInput{Spawn: api.SpawnInput{Harness: servertest.Harness, Node: n.ID}}))
	_, attempt := n.Start()
	servertest.Data[events.PoolSpec](w.Post("/v1/pools", `{"name":"p","harnesses":["other"],"max_nodes":1}`))

	check := func(c servertest.Caller) {
		t.Helper()
		for _, spawn := range []string{`"cli":"other"`, `"cli":"other","pool":"p"`, `"cli":"other","pool":"p","eager":false`, `"cli":"stub","labels":{"team":"blue"}`} {
			c.Post(spawnPath, `{"name":"x",`+spawn+`}`).Refused(fault.Forbidden, `"red"`)
			if !strings.Contains(spawn, "eager") {
				c.Post("/v1/jobs", `{"spawn":{`+spawn+`}}`).Refused(fault.Forbidden, `"red"`)
				c.Post("/v1/workflows", `{"jobs":[{"key":"a","spawn":{"cli":"stub"}},{"key":"b","spawn":{`+spawn+`}}]}`).Refused(fault.Forbidden, `"red"`)
			}
		}
		c.Post("/v1/agents/release", api.ReleaseInput{Name: "grandchild"}).Refused(fault.InsufficientScope, api.ScopeRelease)
		c.Get("/v1/agents/grandchild/logs").Refused(fault.InsufficientScope, api.ScopeLogs)
		c.Post("/v1/subscriptions", "").Refused(fault.InsufficientScope, "full key")
	}
	check(key)
	w.Delete("/v1/keys/red") // Its agents run on, and stay within its limits.
	s.Restart()
	for _, c := range []servertest.Caller{child, grandchild, identity, s.As(attempt.Token)} {
		check(c)
		if me := holder(c); me.KeyID != keyID || me.Output || !maps.Equal(servertest.Data[api.Agent](c.Get("/v1/agent")).Labels, limits.Labels) {
			t.Errorf("a descendant of the key is %+v", me)
		}
	}
}

func TestAKeyWithALabelMeetsNoStranger(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	red := newKey(s, w.Caller, api.NewKey{Name: "red", Limits: events.KeyLimits{Labels: events.Labels{"team": "red"}}})
	stranger := w.With("Idempotency-Key", "shared").Spawn(n, "stranger")
	w.Identity("stranger-identity")
	servertest.Data[api.Invocation](w.Post(spawnPath, `{"name":"stranger-queued","cli":"absent","queue":true}`))
	flow := servertest.Data[api.Workflow](w.Post("/v1/workflows", `{"key":"stranger-flow","jobs":[{"key":"a","approval":true,"spawn":{"cli":"stub"}}]}`))
	approval := servertest.Data[[]api.OpenQuestion](w.Get("/v1/questions"))[0]
	spawnID := servertest.Data[api.Agent](w.Get("/v1/agents/stranger")).InvocationID

	mine := red.With("Idempotency-Key", "shared").Spawn(n, "mine")
	servertest.Data[api.Workflow](red.Post("/v1/workflows", `{"key":"my-flow","jobs":[{"key":"a","approval":true,"spawn":{"cli":"stub"}}]}`))
	servertest.Data[api.Invocation](w.Post(spawnPath, `{"name":"given","cli":"stub","labels":{"team":"red","size":"l"}}`))
	n.Start()
	servertest.Data[api.Agent](w.Post("/v1/agents", api.NewIdentity{Name: "stranger-last"}))

	ids := []string{"stranger", stranger.AgentID, spawnID, flow.ID, flow.Jobs[0].ID, n.ID}
	for _, c := range []servertest.Caller{red, s.As(mine.Token)} {
		var all string
		for pattern, replies := range readAll(t, c, ids) {
			all += replies
			for reply := range strings.Lines(replies) { // A refusal may repeat what was asked for.
				if strings.HasPrefix(reply, `{"ok":true`) && (strings.Contains(reply, "stranger") || strings.Contains(reply, stranger.AgentID)) {
					t.Errorf("%s shows a stranger: %s", pattern, reply)
				}
			}
		}
		if !strings.Contains(all, "my-flow") || !strings.Contains(all, `"given"`) {
			t.Error("it is not shown the work that has its label")
		}

		unchanged := appendsNothing(t, w)
		for _, name := range []string{"stranger", stranger.AgentID, "stranger-queued"} {
			c.Post("/v1/agents/release", api.ReleaseInput{Name: name}).Refused(fault.AgentNotFound, "no agent")
			c.Post("/v1/agents/"+name+"/prompt", api.PromptInput{Text: "hi"}).Refused(fault.AgentNotFound, "no agent")
			c.Post("/v1/dm", api.NewMessage{To: name, Text: "hi"}).Refused(fault.AgentNotFound, "no agent")
			c.Do(http.MethodPatch, "/v1/agents/"+name, `{"persona":"x"}`).Refused(fault.AgentNotFound)
		}
		c.Post("/v1/agents/release", api.ReleaseInput{SpawnID: spawnID}).Refused(fault.InvocationNotFound)
		c.Post("/v1/agents/stranger-identity/rotate-token", "").Refused(fault.AgentNotFound)
		c.Post(spawnPath, `{"name":"stranger","cli":"stub","reuse":true}`).Refused(fault.AgentExists, "taken")
		c.Post("/v1/questions/"+approval.ID+"/answer", api.AnswerInput{Answer: api.Allow}).Refused(fault.QuestionNotFound)
		c.Post("/v1/workflows/stranger-flow/cancel", "").Refused(fault.WorkflowNotFound)
		c.Post("/v1/jobs/"+flow.Jobs[0].ID+"/cancel", "").Refused(fault.JobNotFound)
		c.Post("/v1/jobs", `{"key":"stranger-flow/a","spawn":{"cli":"stub"}}`).Refused(fault.JobExists, "taken")
		c.Post("/v1/workflows", `{"key":"stranger-flow","jobs":[{"key":"a","spawn":{"cli":"stub"}}]}`).Refused(fault.JobExists, "taken")
		c.Post("/v1/jobs", `{"needs":["stranger-flow/a"],"spawn":{"cli":"stub"}}`).Refused(fault.JobNotFound)
		unchanged()
	}

	own := servertest.Data[[]api.OpenQuestion](red.Get("/v1/questions"))
	if len(own) != 1 {
		t.Fatalf("its questions are %+v", own)
	}
	servertest.Data[api.Invocation](red.Post("/v1/questions/"+own[0].ID+"/answer", api.AnswerInput{Answer: api.Deny}))
	servertest.Data[api.Invocation](red.Post("/v1/agents/release", api.ReleaseInput{Name: "given"}))
}

func TestANarrowKeyGainsNothingFromAWiderOnesWork(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	key := newKey(s, w.Caller, api.NewKey{Name: "k", Scopes: []string{api.ScopeSpawn, api.ScopeRelease}})
	w.Identity("boss")
	servertest.Data[api.AgentJob](w.Post("/v1/jobs", `{"key":"theirs","approval":true,"spawn":{"cli":"stub"}}`))
	servertest.Data[api.AgentJob](key.Post("/v1/jobs/theirs/cancel", ""))
	servertest.Data[events.PoolSpec](w.Post("/v1/pools", `{"name":"p","harnesses":["stub"],"max_nodes":1}`))
	servertest.Data[api.DeferredAgent](w.Post(spawnPath, `{"name":"later","cli":"stub","pool":"p","eager":false,"env":{"SECRET":"theirs"}}`))

	key.Post("/v1/agents/boss/rotate-token", "").Refused(fault.Forbidden)
	key.Post("/v1/agents/boss/takeover", "").Refused(fault.Forbidden)
	key.Post("/v1/jobs/theirs/retry", "").Refused(fault.Forbidden)
	key.Post("/v1/jobs", `{"needs":["theirs"],"spawn":{"cli":"stub"}}`).Refused(fault.InsufficientScope, api.ScopeLogs)
	key.Post(spawnPath, `{"name":"later","cli":"stub","pool":"p"}`).Refused(fault.AgentExists)

	// An agent is mailed the exit of one that it releases, and so its tail.
	agent, stranger := s.As(key.Spawn(n, "mine").Token), w.Spawn(n, "stranger")
	servertest.Data[api.Invocation](agent.Post("/v1/agents/release", api.ReleaseInput{Name: "stranger"}))
	n.Granted(&wire.AgentDeregister{Request: servertest.Request(), AgentID: stranger.AgentID, Exit: &wire.Exit{Code: new(1), LogTail: "private words"}})
	w.AwaitEvent(client.EventQuery{Types: []events.Type{events.TypeAgentExited}})
	for _, shown := range []string{agent.Get("/v1/deliveries").Body, key.Get("/v1/agents/" + stranger.AgentID).Body} {
		if strings.Contains(shown, "private words") || !strings.Contains(shown, withhold.Notice) {
			t.Errorf("without logs:read it is shown %s", shown)
		}
	}
}

func TestADeferredAgentHasNoTokenToReplace(t *testing.T) {
	t.Parallel()
	w := servertest.Start(t).Workspace("a")
	servertest.Data[events.PoolSpec](w.Post("/v1/pools", `{"name":"p","harnesses":["stub"],"max_nodes":1}`))
	servertest.Data[api.DeferredAgent](w.Post(spawnPath, `{"name":"later","cli":"stub","pool":"p","eager":false}`))
	w.Post("/v1/agents/later/rotate-token", "").Refused(fault.Forbidden, "deferred")
	w.Post("/v1/agents/later/takeover", "").Refused(fault.Forbidden, "deferred")
}

func TestEventsAndStoriesNameWhoAsked(t *testing.T) {
	t.Parallel()
	s := servertest.Start(t)
	w := s.Workspace("a")
	n := w.Node("alpha")
	n.Obey()
	alice, bob, boss := newKey(s, w.Caller, api.NewKey{Name: "alice"}), newKey(s, w.Caller, api.NewKey{Name: "bob"}), w.Identity("boss")
	servertest.Data[api.Invocation](boss.Post(spawnPath+"?wait=60000", api.SpawnInput{Name: "w1", Harness: servertest.Harness}))
	servertest.Data[api.Invocation](alice.Post("/v1/agents/release?wait=60000", api.ReleaseInput{Name: "w1"}))
	servertest.Data[api.AgentJob](alice.Post("/v1/jobs", `{"key":"merge","approval":true,"spawn":{"cli":"stub"}}`))
	question := servertest.Data[[]api.OpenQuestion](w.Get("/v1/questions"))[0]
	servertest.Data[api.Invocation](bob.Post("/v1/questions/"+question.ID+"/answer", api.AnswerInput{Answer: api.Deny}))

	actors := map[events.Type]string{
		events.TypeTokenIssued: holder(w.Caller).ID, events.TypeAgentStarted: holder(boss).ID,
		events.TypeAgentExited: holder(alice).ID, events.TypeJobApprovalAnswered: holder(bob).ID,
	}
	for _, e := range w.Events(client.EventQuery{}) {
		if want := actors[e.Type()]; e.Cause.RequestID != "" && (e.Cause.Actor == "" || want != "" && e.Cause.Actor != want) {
			t.Errorf("%s names %q, want %q", e.Type(), e.Cause.Actor, want)
		}
	}
	for subject, sentences := range map[string][]string{
		"w1":    {"boss asked for the spawn", "The key alice asked for the release"},
		"merge": {"submitted by the key alice", "denied by the key bob"},
	} {
		story := string(servertest.Data[json.RawMessage](w.Get("/v1/why/" + subject)))
		if slices.ContainsFunc(sentences, func(s string) bool { return !strings.Contains(story, s) }) {
			t.Errorf("the story of %s lacks one of %q: %s", subject, sentences, story)
		}
	}
}
