package verify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Served checks a workspace through its API: the whole log, and the lists of
// nodes, agents and invocations against the checker's own fold.
//
// The workspace may be busy. The lists are read first, and each page is compared
// when the replay reaches the sequence that the page says it reflects.
func Served(ctx context.Context, from *client.Client, grace time.Duration) (Report, error) {
	if _, err := from.Events(ctx, client.EventQuery{Limit: 1}); errors.Is(err, fault.CursorTrimmed) {
		return servedTrimmed(ctx, from)
	}
	a := &audit{
		Checker: New(grace), due: map[uint64][]func(){},
		invocationRows: history{rows: map[string]row{}}, exitRows: history{rows: map[string]row{}},
	}
	for _, read := range []func(context.Context, *client.Client) error{a.readNodes, a.readRoster, a.readInvocations, a.readExits} {
		if err := read(ctx, from); err != nil {
			return Report{}, err
		}
	}
	servedAt := time.Now()
	for e, err := range from.History(ctx, client.EventQuery{Limit: api.MaxPage}) {
		if err != nil {
			return Report{}, err
		}
		if a.report.Events == 0 && e.Sequence != 1 {
			break
		}
		a.add(e)
		if e.Sequence == e.CommitEnd && len(a.due) == 0 {
			break // a busy log runs on, and its last page may end inside a commit
		}
	}
	if a.report.Events == 0 {
		return Report{}, fault.New(fault.InsufficientScope, "this token does not see the whole log: use the workspace key")
	}
	a.finish()
	return a.End(servedAt), nil
}

// audit is a Checker that also compares what a server listed.
type audit struct {
	*Checker
	// due has the comparisons to make at each sequence.
	due                      map[uint64][]func()
	invocationRows, exitRows history
}

// history is a paged list, whose rows are kept as digests until they are compared.
type history struct {
	// from is the sequence of its first page. It must hold all that it could have by then.
	from uint64
	rows map[string]row
}

type row struct {
	digest   uint64
	sequence uint64
	// matched is set for an open invocation once it has been compared.
	matched bool
}

func (a *audit) at(sequence uint64, compare func()) {
	a.due[sequence] = append(a.due[sequence], compare)
}

func (a *audit) differs(sequence uint64, format string, args ...any) {
	a.report.Add(Finding{Severity: Violation, Check: ReadModels, Sequence: sequence, Message: fmt.Sprintf(format, args...)})
}

func (a *audit) readNodes(ctx context.Context, from *client.Client) error {
	list, err := from.Nodes(ctx, client.NodeQuery{})
	a.at(list.Sequence, func() {
		compareLive(a, "node", list.Items, a.nodes, func(n api.Node) (string, nodeFacts) { return n.ID, servedNode(n) }, (*node).facts)
	})
	return err
}

func (a *audit) readRoster(ctx context.Context, from *client.Client) error {
	list, err := from.Agents(ctx, client.AgentQuery{})
	a.at(list.Sequence, func() {
		compareLive(a, "roster entry", list.Items, a.roster, func(s api.Agent) (string, agentFacts) { return s.ID, servedAgent(s) }, (*agent).facts)
	})
	return err
}

// compareLive compares a complete list with what the checker holds now.
func compareLive[S, L any, F comparable](a *audit, what string, served []S, logged map[string]L, ofServed func(S) (string, F), ofLogged func(L) F) {
	unlisted := maps.Clone(logged)
	for _, item := range served {
		a.report.Compared++
		id, got := ofServed(item)
		if held, ok := unlisted[id]; !ok {
			a.differs(a.event.Sequence, "the %s %s is listed twice, or is not in the log", what, id)
		} else if want := ofLogged(held); got != want {
			a.differs(a.event.Sequence, "the %s %s is served as %+v, and the log has %+v", what, id, got, want)
		}
		delete(unlisted, id)
	}
	for _, id := range slices.Sorted(maps.Keys(unlisted)) {
		a.differs(a.event.Sequence, "the %s %s is not listed", what, id)
	}
}

func (a *audit) readInvocations(ctx context.Context, from *client.Client) error {
	page := func(before string) (client.List[api.Invocation], error) {
		return from.Invocations(ctx, client.InvocationQuery{Limit: api.MaxPage, Before: before})
	}
	return readHistory(a, &a.invocationRows, page, func(v api.Invocation, sequence uint64) (string, string) {
		if id := v.ID; !v.Status.Ended() {
			a.at(sequence, func() { a.compareOpen(id) })
		}
		return v.ID, servedInvocation(v).String()
	})
}

func (a *audit) readExits(ctx context.Context, from *client.Client) error {
	page := func(before string) (client.List[api.Agent], error) {
		return from.Agents(ctx, client.AgentQuery{Status: api.AgentExited, Limit: api.MaxPage, Before: before})
	}
	return readHistory(a, &a.exitRows, page, func(s api.Agent, _ uint64) (string, string) { return s.ID, exitFacts(s.Name, s.Exit) })
}

func readHistory[T any](a *audit, h *history, page func(before string) (client.List[T], error), facts func(T, uint64) (id, text string)) error {
	for before := ""; ; {
		list, err := page(before)
		if err != nil {
			return err
		}
		if before == "" {
			h.from = list.Sequence
		}
		a.at(list.Sequence, func() {}) // the replay must get that far
		for _, item := range list.Items {
			id, text := facts(item, list.Sequence)
			if _, twice := h.rows[id]; twice {
				a.differs(list.Sequence, "%s is listed twice", id)
			}
			h.rows[id] = row{digest: a.digest("row", text), sequence: list.Sequence}
		}
		if before = list.Next; before == "" {
			return nil
		}
	}
}

func (a *audit) add(e events.Event) {
	refs := e.Refs()
	ending := a.invocations[refs.InvocationID] // the checker is about to forget it
	a.Add(e)
	switch d := e.Data.(type) {
	case *events.InvocationCompleted:
		a.compareEnded(ending, func(f *invocationFacts) { f.Status, f.Output = api.Completed, canonical(d.Output) })
	case *events.InvocationFailed:
		a.compareEnded(ending, func(f *invocationFacts) { f.Status, f.Code = api.Failed, d.Failure.Code })
	case *events.AgentExited:
		a.compareFinal(&a.exitRows, d.AgentID, e.Sequence, exitFacts(d.AgentName, d))
	case *events.IdentityRemoved:
		a.compareFinal(&a.exitRows, d.AgentID, e.Sequence, exitFacts(d.AgentName, nil))
	}
	if compare, ok := a.due[e.Sequence]; ok && e.Sequence == e.CommitEnd {
		for _, f := range compare {
			f()
		}
		delete(a.due, e.Sequence)
	}
}

// compareOpen compares an invocation that was served as open. If it is not, its row stays unmatched.
func (a *audit) compareOpen(id string) {
	if r, listed := a.invocationRows.rows[id]; listed && a.invocations[id] != nil {
		a.compareRow(id, r, a.invocations[id].facts().String())
		a.invocationRows.rows[id] = row{matched: true}
	}
}

func (a *audit) compareEnded(v *invocation, end func(*invocationFacts)) {
	if v != nil {
		facts := v.facts()
		end(&facts)
		a.compareFinal(&a.invocationRows, v.InvocationID, v.sequence, facts.String())
	}
}

// compareFinal compares a row that this event changes for the last time. It has belonged in its list since a sequence.
func (a *audit) compareFinal(h *history, id string, since uint64, facts string) {
	switch r, listed := h.rows[id]; {
	case !listed && since <= h.from:
		a.differs(h.from, "%s is not listed", id)
	case !listed, r.matched:
	case r.sequence < a.event.Sequence:
		a.differs(r.sequence, "%s is served as ended, and it ends at event %d", id, a.event.Sequence)
	default:
		a.compareRow(id, r, facts)
	}
	delete(h.rows, id)
}

func (a *audit) compareRow(id string, r row, facts string) {
	a.report.Compared++
	if r.digest != a.digest("row", facts) {
		a.differs(r.sequence, "%s is not served as the log has it: %s", id, facts)
	}
}

// finish reports what the replay never came to.
func (a *audit) finish() {
	for _, id := range slices.Sorted(maps.Keys(a.invocations)) {
		if _, listed := a.invocationRows.rows[id]; !listed && a.invocations[id].sequence <= a.invocationRows.from {
			a.differs(a.invocationRows.from, "%s is not listed", id)
		}
	}
	for _, rows := range []map[string]row{a.invocationRows.rows, a.exitRows.rows} {
		for _, id := range slices.Sorted(maps.Keys(rows)) {
			if !rows[id].matched {
				a.differs(rows[id].sequence, "%s is served in a state that the log does not reach", id)
			}
		}
	}
	for _, sequence := range slices.Sorted(maps.Keys(a.due)) {
		a.differs(sequence, "a list reflects this sequence, and no commit of the log ends there")
	}
}
