package mcp

import (
	"cmp"
	"context"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/node/agentlog"
	"github.com/muster/muster/internal/wire"
)

// addViews adds the tools that change nothing.
func (t tools) addViews(server *sdk.Server) {
	view := func(name, description string) sdk.Tool {
		return sdk.Tool{Name: name, Description: description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}}
	}
	add(server, view("wait", "Wait on a handle, or for an agent to finish its turn or exit, and return the result. It returns early if a new question holds the work up."), t.wait)
	add(server, view("agents", "List the running agents, and what each is doing."), t.agents)
	add(server, view("nodes", "List the machines, and the harnesses that each can run."), t.nodes)
	add(server, view("why", "Explain what became of an agent, a job, a node or a handle, and what to do next."), t.why)
	add(server, view("logs", "Read the end of an agent's output."), t.logs)
	add(server, view("questions", "List the questions that you may answer, oldest first."), t.questions)
}

// Page is the input that all lists share.
type Page struct {
	Skip int `json:"skip,omitempty" jsonschema:"How many rows to leave out at the start."`
}

type list[Row any] struct {
	Rows []Row `json:"rows,omitempty"`
	More int   `json:"more,omitempty" jsonschema:"How many rows follow these. Use skip to see them."`
	Failure
}

// listOf returns one page of items, which ends early if its rows are large.
func listOf[Item, Row any](items []Item, page Page, row func(Item) Row) (out list[Row]) {
	items = items[min(max(page.Skip, 0), len(items)):]
	for bytes := 0; len(out.Rows) < min(len(items), maxRows) && bytes < maxTextBytes; {
		next := row(items[len(out.Rows)])
		out.Rows, bytes = append(out.Rows, next), bytes+len(wire.JSON(next))
	}
	out.More = len(items) - len(out.Rows)
	return out
}

type agentsInput struct {
	Labels events.Labels `json:"labels,omitempty" jsonschema:"Only the agents that have all these labels."`
	Node   string        `json:"node,omitempty"`
	Page
}

type agentRow struct {
	ID       string               `json:"id"`
	Name     string               `json:"name"`
	Status   api.AgentStatus      `json:"status"`
	Activity events.ActivityState `json:"activity,omitempty"`
	Harness  string               `json:"harness,omitempty"`
	Node     string               `json:"node,omitempty"`
	ParentID string               `json:"parent_id,omitempty"`
	Labels   events.Labels        `json:"labels,omitempty"`
}

func (t tools) agents(ctx context.Context, _ *sdk.CallToolRequest, in agentsInput) (list[agentRow], error) {
	query := client.AgentQuery{Node: in.Node}
	if len(in.Labels) > 0 {
		query.Labels = &in.Labels
	}
	roster, err := t.client.Agents(ctx, query)
	return listOf(roster.Items, in.Page, func(a api.Agent) agentRow {
		row := agentRow{ID: a.ID, Name: a.Name, Status: a.Status, Harness: a.Harness, Node: a.NodeName, ParentID: a.ParentID, Labels: a.Labels}
		if a.Activity != nil {
			row.Activity = a.Activity.State
		}
		return row
	}), err
}

type nodeRow struct {
	Name      string   `json:"name"`
	Ready     bool     `json:"ready"`
	Reason    string   `json:"reason,omitempty" jsonschema:"Why it is not ready."`
	Harnesses []string `json:"harnesses,omitempty"`
	Agents    int      `json:"agents"`
	MaxAgents int      `json:"max_agents,omitempty"`
}

func (t tools) nodes(ctx context.Context, _ *sdk.CallToolRequest, page Page) (list[nodeRow], error) {
	fleet, err := t.client.Nodes(ctx, client.NodeQuery{})
	return listOf(fleet.Items, page, func(n api.Node) nodeRow {
		row := nodeRow{Name: n.Name, Ready: n.Ready, Reason: brief(cmp.Or(n.ReasonDetail, n.Reason)), Agents: n.ActiveAgents, MaxAgents: n.MaxAgents}
		for _, c := range n.Capabilities {
			if harness, ok := strings.CutPrefix(c.Name, wire.CapSpawn); ok {
				row.Harnesses = append(row.Harnesses, harness)
			}
		}
		return row
	}), err
}

// A question's text is never cut: the end of a command may be what matters.
type questionRow struct {
	events.Question
	Agent string `json:"agent,omitempty"`
	JobID string `json:"job_id,omitempty"`
}

func (t tools) questions(ctx context.Context, _ *sdk.CallToolRequest, page Page) (list[questionRow], error) {
	open, err := t.client.Questions(ctx)
	return listOf(open.Items, page, func(q api.OpenQuestion) questionRow {
		return questionRow{Question: q.Question, Agent: q.AgentName, JobID: q.JobID}
	}), err
}

type whyInput struct {
	Subject string `json:"subject" jsonschema:"A name, an id or a handle."`
}

type story struct {
	Steps   []string `json:"steps,omitempty" jsonschema:"The latest steps, oldest first."`
	State   string   `json:"state,omitempty"`
	Next    string   `json:"next,omitempty" jsonschema:"What to do."`
	LogTail string   `json:"log_tail,omitempty"`
	Failure
}

func (t tools) why(ctx context.Context, _ *sdk.CallToolRequest, in whyInput) (story, error) {
	const mostSteps = 12
	told, err := t.client.Why(ctx, in.Subject, nil)
	out := story{State: brief(told.State), Next: brief(told.Next), LogTail: told.LogTail}
	for _, step := range told.Steps[max(len(told.Steps)-mostSteps, 0):] {
		out.Steps = append(out.Steps, step.Time.Format(time.RFC3339)+" "+brief(step.Text))
	}
	return out, err
}

type logsInput struct {
	Agent string `json:"agent" jsonschema:"A name or an id."`
	Bytes int    `json:"bytes,omitempty" jsonschema:"How much of the end to read. The default is 4096, and the most is 16384."`
}

type logs struct {
	Text string `json:"text"`
	Failure
}

func (t tools) logs(ctx context.Context, _ *sdk.CallToolRequest, in logsInput) (logs, error) {
	text, err := t.tail(ctx, in.Agent, min(cmp.Or(max(in.Bytes, 0), wire.MaxTextBytes), maxTextBytes))
	return logs{Text: text}, err
}

// tail reads more than it returns, because most of a terminal agent's output only paints its screen.
func (t tools) tail(ctx context.Context, agent string, limit int) (string, error) {
	const rawBytes = 256 << 10
	var output []byte
	for chunk, err := range t.client.Logs(ctx, agent, &client.LogOptions{Offset: -rawBytes}) {
		if err != nil {
			return "", err
		}
		if output = append(output, chunk.Data...); len(output) >= rawBytes { // A busy agent's log has no end to reach.
			break
		}
	}
	return agentlog.End(agentlog.Text(output), limit), nil
}
