package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/term"
)

// redrawEvery bounds how often the live table is drawn, however fast events come.
const redrawEvery = 100 * time.Millisecond

// workflowProgress shows on stderr where each job of a workflow stands: as a
// live table on a terminal, and elsewhere as a line for each change.
type workflowProgress struct {
	to   *term.Printer
	live *term.Live
	rows []*progressRow
	// byID finds a row by its job's id, or by the id of its attempt's spawn.
	byID map[string]*progressRow
}

type progressRow struct {
	name   string
	status events.JobStatus
	detail string
	// attempt names the attempt that is under way.
	attempt string
}

// followWorkflow shows a workflow's progress, and returns it once it has ended.
func (a *app) followWorkflow(ctx context.Context, c *client.Client, id string) (api.Workflow, error) {
	for {
		p := &workflowProgress{to: a.err, live: a.err.Live(), byID: map[string]*progressRow{}}
		// After a gap in the events, or a retry that came just after the end, it starts afresh.
		err := p.follow(ctx, c, id)
		if errors.Is(err, fault.InsufficientScope) { // A key without stream:read is told only the end.
			w, err := c.WaitWorkflow(ctx, id)
			if w.Status.Ended() {
				err = nil // The caller reports the jobs that failed.
			}
			return w, err
		}
		if err != nil && !errors.Is(err, fault.CursorTrimmed) && !errors.Is(err, fault.CursorMismatch) && !errors.Is(err, fault.CursorAhead) {
			return api.Workflow{}, err
		}
		if w, err := c.Workflow(ctx, id); err != nil || w.Status.Ended() {
			return w, err
		}
	}
}

// follow returns when no job is open.
func (p *workflowProgress) follow(ctx context.Context, c *client.Client, id string) error {
	from, err := p.list(ctx, c, id)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	feed, failed := make(chan events.Event), make(chan error, 1)
	go func() {
		failed <- sendEvents(ctx, c, client.EventQuery{After: from, Types: []events.Type{"job.*", events.TypeAgentActivityChanged}}, feed)
	}()
	redraw := time.NewTicker(redrawEvery)
	defer redraw.Stop()
	if p.live != nil {
		defer p.live.Erase()
	}
	for changed := true; slices.ContainsFunc(p.rows, func(r *progressRow) bool { return !r.status.Ended() }); {
		select {
		case e := <-feed:
			changed = p.take(e) || changed
		case err := <-failed:
			return err
		case <-redraw.C:
			if changed && p.live != nil {
				p.draw()
			}
			changed = false
		}
	}
	return nil
}

// sendEvents passes events to a channel until the feed fails or ctx ends.
func sendEvents(ctx context.Context, c *client.Client, q client.EventQuery, feed chan<- events.Event) error {
	for e, err := range c.Follow(ctx, q) {
		if err != nil {
			return err
		}
		select {
		case feed <- e:
		case <-ctx.Done():
		}
	}
	return nil
}

// list makes the rows, and returns the position in the log that they reflect.
func (p *workflowProgress) list(ctx context.Context, c *client.Client, id string) (from events.Cursor, _ error) {
	var jobs []api.AgentJob
	for q, more := (client.JobQuery{Workflow: id, Limit: api.MaxPage}), true; more; more = q.Before != "" {
		page, err := c.Jobs(ctx, q)
		if err != nil {
			return from, err
		}
		jobs, from, q.Before = append(jobs, page.Items...), cmp.Or(from, page.Cursor()), page.Next
	}
	questions, _ := c.Questions(ctx) // A token that may not list them still sees the rest.
	for _, j := range slices.Backward(jobs) {
		r := &progressRow{name: j.Name}
		p.rows, p.byID[j.ID] = append(p.rows, r), r
		detail := when(j.WaitingFor != "", "for "+j.WaitingFor)
		if j.Status == events.StatusRunning {
			last := j.Attempts[len(j.Attempts)-1]
			detail = p.attempting(r, last.AttemptRef)
			if i := slices.IndexFunc(questions.Items, func(q api.OpenQuestion) bool { return q.AgentName == last.AgentName }); i >= 0 {
				detail = r.asks(questions.Items[i].Question)
			}
		}
		p.set(r, j.Status, detail)
	}
	return from, nil
}

func (p *workflowProgress) attempting(r *progressRow, a events.AttemptRef) string {
	p.byID[a.InvocationID], r.attempt = r, fmt.Sprintf("attempt %d, as %s", a.Attempt, a.AgentName)
	return r.attempt
}

func (r *progressRow) asks(q events.Question) string {
	return fmt.Sprintf("asks, for muster answer %s: %.200s", q.ID, q.Text)
}

// take applies an event, and reports whether it was about this workflow.
func (p *workflowProgress) take(e events.Event) bool {
	id := e.Refs().InvocationID
	if about, ok := e.Data.(interface{ Job() events.AgentJobRef }); ok {
		id = about.Job().JobID
	}
	r := p.byID[id]
	if r == nil {
		return false
	}
	switch d := e.Data.(type) {
	case *events.JobWaiting:
		p.set(r, events.StatusWaiting, "for "+d.WaitingFor)
	case *events.JobAttemptStarted:
		p.set(r, events.StatusRunning, p.attempting(r, d.AttemptRef))
	case *events.AgentActivityChanged:
		if d.Question != nil {
			p.set(r, events.StatusRunning, r.asks(*d.Question))
		} else {
			p.set(r, events.StatusRunning, r.attempt)
		}
	case *events.JobAttemptEnded:
		if delete(p.byID, d.InvocationID); d.Failure != nil && d.Streak > 0 { // or else the job's end says it
			p.set(r, events.StatusWaiting, fmt.Sprintf("after attempt %d: %s", d.Attempt, d.Failure.Message))
		}
	case *events.JobEnded:
		p.set(r, d.Status, orZero(d.Failure).Message)
	case *events.JobRetried:
		p.set(r, events.StatusWaiting, "to run again")
	}
	return true
}

func (p *workflowProgress) set(r *progressRow, status events.JobStatus, detail string) {
	if p.live == nil && (r.status != status || r.detail != detail) {
		p.to.Linef("%s  %s  %s  %s", time.Now().Format(time.TimeOnly), r.name, status, detail)
	}
	r.status, r.detail = status, detail
}

// draw shows the jobs in their order. If they do not fit, those that run come first and those that are over last.
func (p *workflowProgress) draw() {
	shown := p.rows
	if room := p.live.Room(); len(shown) > room {
		rank := map[events.JobStatus]int{events.StatusRunning: -3, events.StatusFailed: -2, events.StatusWaiting: -1}
		shown = slices.SortedStableFunc(slices.Values(shown), func(a, b *progressRow) int { return rank[a.status] - rank[b.status] })[:room-1]
	}
	var rows []term.Row
	for _, r := range shown {
		rows = append(rows, term.Row{r.name, jobStatus(r.status), r.detail})
	}
	if hidden := len(p.rows) - len(shown); hidden > 0 {
		rows = append(rows, term.Row{term.Faint(fmt.Sprint(hidden, " more")), "", ""})
	}
	p.live.Draw(term.Row{"JOB", "STATUS", "DETAIL"}, rows)
}
