package confinement_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/testing/rig"
)

// strangers is work of every kind that has nothing to do with the agent under test. Each name has "alien" in it.
type strangers struct {
	agent                                agent
	spawnID, jobID, workflowID, question string
}

func (f fleet) addStrangers() (s strangers) {
	ctx := f.Context()
	in := f.script("alien", "wide", asking)
	in.Labels, in.Worktree = events.Labels{"team": "alien"}, &events.Worktree{Repo: "app", Name: "alien-tree"}
	s.agent = f.spawn(f.Client, in)
	s.question = f.question(s.agent)
	row, err := f.Client.Agent(ctx, "alien", nil)
	must(f.t, err)
	s.spawnID = row.InvocationID

	job, err := f.Client.SubmitJob(ctx, api.JobInput{Key: "alien-job", Group: "alien-group", Spawn: rig.Script("alien-attempt", "sleep 600")})
	must(f.t, err)
	flow, err := f.Client.RunWorkflow(ctx, api.WorkflowInput{Key: "alien-flow", Jobs: []api.JobInput{{Key: "step", Spawn: rig.Script("alien-gone", "echo alien")}}})
	must(f.t, err)
	s.jobID, s.workflowID = job.ID, flow.ID
	f.succeeds(s.agent.token, "POST /v1/actions", `{"name":"alien-action","handler_agent":"alien"}`)
	f.succeeds(s.agent.token, "POST /v1/channels/general/join", "")
	f.succeeds(f.Key, "POST /v1/agents", `{"name":"alien-identity"}`)
	f.succeeds(s.agent.token, "POST /v1/dm", `{"to":"alien-identity","text":"alien"}`)
	return s
}

func (f fleet) succeeds(token, request, body string) string {
	f.t.Helper()
	reply, code := call(f.Workspace, token, request, body)
	if code != "" {
		f.t.Fatalf("%s: %s", request, reply)
	}
	return reply
}

func TestAnOwnAgentCannotSeeOrTouchAStranger(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	me := f.spawn(f.Client, f.script("me", "own", ""))
	socket, _, err := websocket.Dial(f.Context(), f.Server.URL+"/v1/ws?token="+me.token, nil) //nolint:bodyclose // The library closes it.
	must(t, err)
	defer socket.CloseNow()
	s := f.addStrangers()
	ids := []string{s.agent.id, s.spawnID, s.jobID, s.workflowID, s.question}
	traces := regexp.MustCompile("alien|" + strings.Join(ids, "|"))
	// leak finds a trace of a stranger in a reply, other than what the request itself said.
	leak := func(request, reply string) string {
		for _, trace := range traces.FindAllString(reply, -1) {
			if !strings.Contains(request, trace) {
				return trace
			}
		}
		return ""
	}

	t.Run("reading", func(t *testing.T) {
		names := append(slices.Clone(ids), "alien", "alien-gone", "alien-job", "alien-group", "alien-flow", "alien-tree", "alien-action", "alpha", "me")
		telling := 0
		requests, now := reads(names...), f.Now().Sequence
		for _, request := range requests {
			if !strings.Contains(request, "?") {
				requests = append(requests, fmt.Sprint(request, "?at=", now))
			}
		}
		for _, request := range requests {
			reply, code := call(f.Workspace, me.token, request, "")
			if code == "" && traces.MatchString(reply) || leak(request, reply) != "" {
				t.Errorf("%s shows a stranger: %.600s", request, reply)
			}
			if reply, code := call(f.Workspace, f.Key, request, ""); code == "" && traces.MatchString(reply) {
				telling++
			}
		}
		if telling < 60 {
			t.Errorf("only %d of the requests show a stranger to the key, so they prove little", telling)
		}
		// Its own entry and its own spawn are all that there is to count.
		for list, total := range map[string]int{"agents": 1, "invocations": 1, "jobs": 0, "workflows": 0} {
			for _, query := range []string{"?counts=true", fmt.Sprint("?counts=true&at=", now)} {
				var reply struct{ Counts *api.Counts }
				must(t, json.Unmarshal([]byte(f.succeeds(me.token, "GET /v1/"+list+query, "")), &reply))
				if reply.Counts == nil || reply.Counts.Total != total {
					t.Errorf("%s%s counts %+v, want %d", list, query, reply.Counts, total)
				}
			}
		}
		if usage, err := me.Usage(f.Context(), client.UsageQuery{}); err != nil || len(usage.Items) != 1 || usage.Items[0].Launches != 1 {
			t.Errorf("its usage is %+v, %v", usage.Items, err)
		}
	})

	t.Run("touching", func(t *testing.T) {
		for _, c := range []struct {
			request, body string
			want          fault.Code
		}{
			{"POST /v1/agents/release", `{"name":"alien"}`, fault.AgentNotFound},
			{"POST /v1/agents/release", `{"name":"alien-gone"}`, fault.AgentNotFound},
			{"POST /v1/agents/release", `{"name":"alien-identity","delete_agent":true}`, fault.AgentNotFound},
			{"POST /v1/agents/release", `{"name":"x","agent_id":"` + s.agent.id + `"}`, fault.AgentNotFound},
			{"POST /v1/agents/release", `{"spawn_id":"` + s.spawnID + `"}`, fault.InvocationNotFound},
			{"POST /v1/nodes/alpha/actions/release/invoke", `{"input":{"name":"alien"}}`, fault.AgentNotFound},
			{"POST /v1/agents/alien/prompt", `{"text":"hello"}`, fault.AgentNotFound},
			{"POST /v1/agents/alien/interrupt", `{}`, fault.AgentNotFound},
			{"POST /v1/agents/alien/press", `{"keys":["enter"]}`, fault.AgentNotFound},
			{"POST /v1/questions/" + s.question + "/answer", `{"answer":"allow"}`, fault.QuestionNotFound},
			{"PATCH /v1/agents/alien", `{"persona":"x","status":"offline"}`, fault.AgentNotFound},
			{"POST /v1/agents/alien/rotate-token", ``, fault.AgentNotFound},
			{"POST /v1/dm", `{"to":"alien","text":"hello"}`, fault.AgentNotFound},
			{"POST /v1/dm", `{"to":"` + s.agent.id + `","text":"hello"}`, fault.AgentNotFound},
			{"POST /v1/actions/alien-action/invoke", `{}`, fault.ActionNotFound},
			{"POST /v1/jobs/alien-job/cancel", `{}`, fault.JobNotFound},
			{"POST /v1/jobs/" + s.jobID + "/retry", `{}`, fault.JobNotFound},
			{"POST /v1/workflows/alien-flow/cancel", `{}`, fault.WorkflowNotFound},
			{"POST /v1/workflows/" + s.workflowID + "/retry", `{}`, fault.WorkflowNotFound},
			{"POST /v1/jobs", `{"needs":["alien-flow/step"],"spawn":{"cli":"sh"}}`, fault.JobNotFound},
			{"POST /v1/agents/spawn", `{"name":"alien","cli":"sh"}`, fault.AgentExists},
			{"POST /v1/agents/spawn", `{"name":"x","cli":"sh","worktree":{"repo":"app","name":"alien-tree"}}`, fault.Forbidden},
			{"POST /v1/actions", `{"name":"mine","handler_agent":"me"}`, fault.Forbidden},
			{"DELETE /v1/actions/alien-action", ``, fault.Forbidden},
			{"POST /v1/subscriptions", `{"url":"` + f.Server.URL + `/hook","events":["*"]}`, fault.Forbidden},
			{"POST /v1/agents", `{"name":"x"}`, fault.Unauthorized},
			{"POST /v1/observer-tokens", `{"name":"x","scopes":["agents:read"]}`, fault.Unauthorized},
		} {
			if reply, code := call(f.Workspace, me.token, c.request, c.body); code != c.want || leak(c.request+c.body, reply) != "" {
				t.Errorf("%s %s: got %s, want %s and no stranger", c.request, c.body, reply, c.want)
			}
		}
	})

	t.Run("keys and groups are its own", func(t *testing.T) {
		// The stranger's job has this key, and holds the one place in this group for as long as the test runs.
		mine, err := me.RunJob(f.Context(), api.JobInput{Key: "alien-job", Group: "alien-group", Spawn: rig.Script("", "true")})
		must(t, err)
		again, err := me.Job(f.Context(), "alien-job")
		must(t, err)
		theirs, err := f.Client.Job(f.Context(), "alien-job")
		if must(t, err); again.ID != mine.ID || theirs.ID != s.jobID || mine.ID == s.jobID {
			t.Errorf("the key gave it %s and then %s, and gave the stranger %s", mine.ID, again.ID, theirs.ID)
		}
	})

	f.succeeds(f.Key, "POST /v1/dm", `{"to":"me","text":"the last word"}`)
	for heard := ""; !strings.Contains(heard, "the last word"); {
		_, frame, err := socket.Read(f.Context())
		must(t, err)
		if heard = string(frame); traces.MatchString(heard) {
			t.Errorf("its socket shows a stranger: %s", heard)
		}
	}
}

func TestAnOwnAgentDoesAHelpersJob(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	ctx := f.Context()
	boss, err := f.Client.CreateIdentity(ctx, api.NewIdentity{Name: "boss"})
	must(t, err)
	parent := f.Server.Client(boss.Token)
	tree := &events.Worktree{Repo: "app", Name: "ticket"}
	inTree := func(in api.SpawnInput) api.SpawnInput { in.Worktree = tree; return in }
	me := f.spawn(parent, inTree(f.script("me", "own", asking)))
	sibling := f.spawn(parent, inTree(f.script("sibling", "own", "")))
	child := f.spawn(me.Client, inTree(f.script("child", "wide", asking)))
	grandchild := f.spawn(child.Client, f.script("grandchild", "sh", ""))

	roster, err := me.Agents(ctx, client.AgentQuery{})
	must(t, err)
	var seen []string
	for _, a := range roster.Items {
		seen = append(seen, a.Name+" "+string(a.Rights))
	}
	if want := []string{"me own", "child own", "grandchild own"}; !slices.Equal(seen, want) {
		t.Errorf("it sees %q, want %q", seen, want)
	}
	if shared, err := me.Worktree(ctx, "app", "ticket"); err != nil || !slices.Equal(shared.Agents, []string{"me", "child"}) {
		t.Errorf("its worktree is %+v, %v", shared, err)
	}

	for to, want := range map[string]fault.Code{"boss": "", boss.ID: "", grandchild.name: "", sibling.name: fault.AgentNotFound} {
		if reply, code := call(f.Workspace, me.token, "POST /v1/dm", fmt.Sprintf(`{"to":%q,"text":"hello"}`, to)); code != want {
			t.Errorf("mail to %s: %s", to, reply)
		}
	}
	f.succeeds(boss.Token, "POST /v1/actions", `{"name":"review","handler_agent":"boss"}`)
	f.succeeds(me.token, "POST /v1/actions/review/invoke", `{}`)

	// Nobody below it can answer its question or type to it, and nor can it. It can answer its child's.
	mine := f.question(me)
	for a, want := range map[agent]fault.Code{me: fault.Forbidden, child: fault.QuestionNotFound, grandchild: fault.QuestionNotFound} {
		_, err := a.Answer(ctx, mine, api.AnswerInput{Answer: api.Allow}, nil)
		refused(t, err, want)
	}
	refused(t, child.Press(ctx, "me", "enter"), fault.AgentNotFound)
	_, err = child.StartPrompt(ctx, "me", api.PromptInput{Text: "allow"}, nil)
	refused(t, err, fault.AgentNotFound)
	f.succeeds(me.token, "POST /v1/questions/"+f.question(child)+"/answer", `{"answer":"allow"}`)
	if f.question(me) != mine {
		t.Error("its question has been answered")
	}

	flow, err := me.RunWorkflow(ctx, api.WorkflowInput{Key: "flow", Jobs: []api.JobInput{
		{Key: "first", Spawn: rig.Script("", `echo 42 >"$MUSTER_RESULT"`)},
		{Key: "second", Needs: []string{"first"}, Spawn: rig.Script("", `cat "$MUSTER_NEEDS" >"$MUSTER_RESULT"`)},
	}})
	if must(t, err); !strings.Contains(flow.Jobs[1].Result, "42") {
		t.Errorf("its workflow ended as %+v", flow)
	}
	_, err = me.Release(ctx, api.ReleaseInput{Name: "grandchild"}, nil)
	must(t, err)
	feed := f.succeeds(me.token, "GET /v1/events?limit=1000", "")
	for _, want := range []events.Type{events.TypeAgentExited, events.TypeJobEnded, events.TypeWorkflowEnded, events.TypeDMSent, events.TypeInvocationCompleted} {
		if !strings.Contains(feed, string(want)) {
			t.Errorf("its feed lacks %s", want)
		}
	}
	for _, request := range []string{"GET /v1/why/grandchild", "GET /v1/why/flow", "GET /v1/jobs/flow%2Ffirst", "GET /v1/agents/child/logs"} {
		f.succeeds(me.token, request, "")
	}
	if exited := f.succeeds(me.token, "GET /v1/agents?status=exited", ""); !strings.Contains(exited, grandchild.id) {
		t.Errorf("its history lacks its grandchild: %s", exited)
	}
}

func TestRightsAreNeverWidened(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	job := func(by *client.Client, name, harness string) agent {
		_, err := by.SubmitJob(f.Context(), api.JobInput{Spawn: f.script(name, harness, "")})
		must(t, err)
		return f.running(name)
	}
	me := f.spawn(f.Client, f.script("me", "own", ""))
	wide := []agent{f.spawn(f.Client, f.script("plain", "sh", "")), job(f.Client, "wide-job", "wide")}
	own := []agent{f.spawn(me.Client, f.script("child", "wide", "")), job(me.Client, "my-job", "wide"), job(f.Client, "plain-job", "sh")}
	me.token = regexp.MustCompile(`at_live_\w+`).FindString(f.succeeds(me.token, "POST /v1/agents/me/rotate-token", ""))
	own = append(own, me)

	// The server's rule is for new agents. Those that run keep what the log gave them.
	f.Server.Kill()
	f.Server.Args = append(f.Server.Args, "--agent-rights", "own")
	f.Server.Start()
	later := f.script("later", "wide", "")
	later.Queue = true
	identity, err := f.Client.CreateIdentity(f.Context(), api.NewIdentity{Name: "identity"})
	must(t, err)
	own = append(own, f.spawn(f.Client, later), agent{name: identity.Name, token: identity.Token})

	for want, agents := range map[fault.Code][]agent{"": wide, fault.AgentNotFound: own} {
		for _, a := range agents {
			if reply, code := call(f.Workspace, a.token, "GET /v1/agents/plain", ""); code != want {
				t.Errorf("%s asks for a stranger, and gets %.200s", a.name, reply)
			}
		}
	}
}
