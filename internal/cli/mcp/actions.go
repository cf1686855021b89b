package mcp

import (
	"context"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// addActions adds the tools that change something.
func (t tools) addActions(server *sdk.Server) {
	add(server, sdk.Tool{Name: "spawn", Description: "Start an agent, and return once it is proved alive. To get the result of its task, wait on its agent_id."}, t.spawn)
	add(server, sdk.Tool{Name: "prompt", Description: "Give a running agent a message, and return the result of that turn."}, t.prompt)
	add(server, sdk.Tool{Name: "release", Description: "Stop an agent, and return once it is proved gone."}, t.release)
	add(server, sdk.Tool{Name: "run_job", Description: "Have a new agent do one task, with retries, and return its result. The agent is then stopped."}, t.runJob)
	add(server, sdk.Tool{Name: "cancel_job", Description: "Cancel a job, and return once its agent is proved gone."}, t.cancelJob)
	add(server, sdk.Tool{Name: "answer", Description: "Answer another agent's question. Allowing a permission lets its command run, so read the question first."}, t.answer)
}

// Work is what an agent is to do, and where.
type Work struct {
	Harness   string            `json:"harness" jsonschema:"What to run, such as claude. The tool nodes lists the harnesses."`
	Task      string            `json:"task,omitempty" jsonschema:"The first message. The agent sees nothing else of your conversation."`
	Args      []string          `json:"args,omitempty" jsonschema:"Arguments, for a harness that takes them."`
	Model     string            `json:"model,omitempty"`
	Cwd       string            `json:"cwd,omitempty" jsonschema:"The working directory on its node."`
	Node      string            `json:"node,omitempty" jsonschema:"A node's name, or self for your own. By default muster chooses."`
	Worktree  *events.Worktree  `json:"worktree,omitempty" jsonschema:"Run in this git worktree of one of the node's repositories. The first use makes it."`
	Labels    map[string]string `json:"labels,omitempty"`
	MaxRunMs  int64             `json:"max_run_ms,omitempty" jsonschema:"Stop it after this long."`
	MaxIdleMs int64             `json:"max_idle_ms,omitempty" jsonschema:"Stop it after this long with no output and no activity."`
}

func (t tools) spawnInput(w Work) api.SpawnInput {
	return api.SpawnInput{
		Harness: w.Harness, Task: w.Task, Args: w.Args, Model: w.Model, Cwd: w.Cwd, Node: w.Node,
		Worktree: w.Worktree, Labels: w.Labels, MaxRunMs: w.MaxRunMs, MaxIdleMs: w.MaxIdleMs, Owned: t.owns,
	}
}

type spawnInput struct {
	Name string `json:"name" jsonschema:"The agent's name, which must be free."`
	Work
	StableMs *int64 `json:"stable_ms,omitempty" jsonschema:"How long it must live to count as started. The default is 2000. Use 0 for a program that ends at once."`
	Patience
}

func (t tools) spawn(ctx context.Context, call *sdk.CallToolRequest, in spawnInput) (outcome, error) {
	spawn := t.spawnInput(in.Work)
	spawn.Name, spawn.StableMs = in.Name, in.StableMs
	v, err := t.client.StartSpawn(ctx, spawn, nil)
	return t.follow(ctx, call, ofInvocation(v), err, in.Patience)
}

type promptInput struct {
	Agent string `json:"agent" jsonschema:"A name or an id."`
	Text  string `json:"text"`
	Patience
}

func (t tools) prompt(ctx context.Context, call *sdk.CallToolRequest, in promptInput) (outcome, error) {
	v, err := t.client.StartPrompt(ctx, in.Agent, api.PromptInput{Text: in.Text}, nil)
	return t.follow(ctx, call, ofInvocation(v), err, in.Patience)
}

type releaseInput struct {
	Agent  string `json:"agent" jsonschema:"A name or an id."`
	Reason string `json:"reason,omitempty"`
	Patience
}

func (t tools) release(ctx context.Context, call *sdk.CallToolRequest, in releaseInput) (outcome, error) {
	v, err := t.client.StartRelease(ctx, api.ReleaseInput{Name: in.Agent, Reason: in.Reason}, nil)
	return t.follow(ctx, call, ofInvocation(v), err, in.Patience)
}

type jobInput struct {
	Work
	Key      string   `json:"key,omitempty" jsonschema:"A name for the job. The same key always gives the same job, and never runs it again."`
	Attempts int      `json:"attempts,omitempty" jsonschema:"How many attempts may fail before the job does. The default is 1."`
	Needs    []string `json:"needs,omitempty" jsonschema:"The keys or ids of jobs that must succeed first."`
	Patience
}

func (t tools) runJob(ctx context.Context, call *sdk.CallToolRequest, in jobInput) (outcome, error) {
	j, err := t.client.SubmitJob(ctx, api.JobInput{Key: in.Key, Spawn: t.spawnInput(in.Work), Attempts: in.Attempts, Needs: in.Needs})
	out, err := t.follow(ctx, call, ofJob(j), err, in.Patience)
	out.Warnings = j.Warnings // Only the submission knows that a known key came with other input.
	return out, err
}

type cancelInput struct {
	Job string `json:"job" jsonschema:"A key or an id."`
	Patience
}

func (t tools) cancelJob(ctx context.Context, call *sdk.CallToolRequest, in cancelInput) (outcome, error) {
	j, err := t.client.CancelJob(ctx, in.Job, api.CancelInput{})
	out, err := t.follow(ctx, call, ofJob(j), err, in.Patience)
	if out.Status == statusCancelled { // That is what was asked for, so it is no error.
		out.Error = nil
	}
	return out, err
}

type answerInput struct {
	QuestionID string `json:"question_id"`
	Answer     string `json:"answer" jsonschema:"allow, deny, one of the question's options, or text."`
}

// An answer ends within its deadline of 30 s, so it needs no handle.
func (t tools) answer(ctx context.Context, _ *sdk.CallToolRequest, in answerInput) (outcome, error) {
	v, err := t.client.Answer(ctx, in.QuestionID, api.AnswerInput{Answer: in.Answer}, nil)
	if err != nil {
		return outcome{Status: statusFailed, Handle: v.ID}, err
	}
	return ofInvocation(v), nil
}
