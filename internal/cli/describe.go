package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/term"
)

// eventPrinter prints events, a line each.
type eventPrinter struct {
	app *app
	// nodes gives names for the ids in events.
	nodes map[string]string
}

func (a *app) newEventPrinter() *eventPrinter {
	return &eventPrinter{app: a, nodes: map[string]string{}}
}

// learnNodes is a courtesy: where the token may not list nodes, lines show their ids.
func (p *eventPrinter) learnNodes(ctx context.Context, c *client.Client) {
	nodes, _ := c.Nodes(ctx, client.NodeQuery{})
	for _, n := range nodes.Items {
		p.nodes[n.ID] = n.Name
	}
}

func (p *eventPrinter) print(e events.Event) error {
	if p.app.json {
		return p.app.out.JSON(e)
	}
	if enrolled, ok := e.Data.(*events.NodeEnrolled); ok {
		p.nodes[enrolled.NodeID] = enrolled.NodeName
	}
	at := e.Time.Local().Format("15:04:05.000")
	if day := e.Time.Local().Format(time.DateOnly); day != time.Now().Format(time.DateOnly) {
		at = day + " " + at
	}
	p.app.out.Linef("%s  %-21s  %s", term.Faint(fmt.Sprintf("%s %5d", at, e.Sequence)), e.Type(), p.describe(e))
	return p.app.out.Err()
}

// describe says what an event means. A type with no wording of its own shows its data.
func (p *eventPrinter) describe(e events.Event) term.Styled {
	refs := e.Refs()
	node, agent := cmp.Or(p.nodes[refs.NodeID], refs.NodeID), refs.AgentName
	plain := func(format string, args ...any) term.Styled { return term.Plain(fmt.Sprintf(format, args...)) }
	of := func(inv events.InvocationRef) string { return inv.Action + when(agent != "", " of "+agent) }

	switch d := e.Data.(type) {
	case *events.WorkspaceCreated:
		return plain("%s (%s)", d.Name, d.WorkspaceID)
	case *events.WriterStarted:
		return plain("server %s, version %s", d.Server, d.Version)
	case *events.TokenIssued:
		return plain("%s token %s", d.Kind, cmp.Or(d.Name, d.TokenID))
	case *events.TokenRevoked:
		return plain("%s", d.TokenID)

	case *events.NodeEnrolled:
		return plain("%s (%s)", d.NodeName, d.NodeID)
	case *events.NodeUpdated:
		var offers []string
		for _, c := range d.Profile.Capabilities {
			offers = append(offers, when(strings.HasPrefix(c.Name, harnessPrefix), withDetail(c.Name, c.Metadata.Problem)))
		}
		return plain("%s offers %s", d.NodeName, cmp.Or(phrases(offers...), "no harness"))
	case *events.NodeOnline:
		return term.Good(d.NodeName + " is online")
	case *events.NodeOffline:
		return term.Bad(withDetail(d.NodeName+" is offline", string(d.Reason)))
	case *events.NodeQuarantined:
		return term.Bad(withDetail(d.NodeName, d.Detail))
	case *events.NodeRecovered, *events.NodeDrained, *events.NodeUndrained, *events.NodeRemoved:
		return term.Plain(node)
	case *events.NodeCloned:
		return term.Bad("a second daemon with the credential of " + node + " was refused")
	case *events.OutageStarted:
		return term.Bad(fmt.Sprintf("%d of %d nodes went offline within a minute", d.Offline, d.Nodes))

	case *events.InvocationRequested:
		return plain("%s%s (%s)", of(d.InvocationRef), when(d.CallerName != "", " by "+d.CallerName), d.InvocationID)
	case *events.InvocationWaiting:
		return term.Warn(of(d.InvocationRef) + " waits for " + d.WaitingFor)
	case *events.InvocationDispatched:
		return plain("%s sent to %s", of(d.InvocationRef), withDetail(d.NodeName, d.Rule))
	case *events.InvocationRequeued:
		return term.Warn(withDetail(of(d.InvocationRef)+" taken back from "+node, d.Detail))
	case *events.InvocationCompleted:
		return term.Good(of(d.InvocationRef) + " completed")
	case *events.InvocationFailed:
		return term.Bad(of(d.InvocationRef) + ": " + d.Failure.Error())

	case *events.AgentRegistered:
		return plain("%s on %s (%s)", agent, node, d.AgentID)
	case *events.AgentStarted:
		return term.Plain(withDetail(agent+" started", phrases(pid(d.PID), when(!d.Confirmed, "unconfirmed"))))
	case *events.AgentStopRequested:
		return plain("%s is to stop %s (%s)", node, agent, d.Reason)
	case *events.AgentStopCompleted:
		return term.Plain(withDetail(node+" has stopped "+agent, phrases(ending(d.ExitCode, d.Signal), when(!d.Confirmed, "unconfirmed"))))
	case *events.AgentExited:
		return exitStyle(*d)(agent + " " + exitWords(*d))
	case *events.AgentActivityChanged:
		return describeActivity(d)
	case *events.AgentTurnEnded:
		return describeTurn(agent, d.Turn)
	case *events.AgentAttached:
		return plain("%s at the terminal of %s (%s)", cmp.Or(d.CallerName, "the workspace key"), agent, d.Mode)
	case *events.IdentityRegistered, *events.IdentityRemoved:
		return plain("%s (%s)", agent, refs.AgentID)

	case *events.WorktreeCreated:
		return plain("%s/%s on %s (%s)", d.Repo, d.Name, node, d.Path)
	case *events.WorktreeLost:
		return term.Bad(d.Repo + "/" + d.Name + " is on " + node + ", which is lost")
	case *events.WorktreeRemoved:
		return describeRemoval(*d, node)

	case *events.WebhookCreated:
		return plain("%s takes %s", d.SubscriptionID, strings.Join(d.Events, ", "))
	case *events.WebhookSecretRotated:
		return plain("%s has a new secret", d.SubscriptionID)
	case *events.WebhookProgressed:
		return plain("%s has dealt with events up to %d", d.SubscriptionID, d.Through)
	case *events.WebhookDeliveryFailed:
		return term.Bad(fmt.Sprintf("%s did not get event %d: %s", d.SubscriptionID, d.EventSequence, d.Error))

	case *events.DMSent:
		return plain("%s to %s: %.200s", d.SenderName, agent, d.Text)
	case *events.MailboxAcknowledged:
		return plain("%s has delivery %d%s", cmp.Or(agent, "the workspace key"), d.Seq, when(d.Cumulative, " and all before it"))
	case *events.HistoryForgotten:
		if len(d.AgentIDs)+len(d.InvocationIDs)+len(d.JobIDs) == 0 {
			return plain("forgot some of what came before sequence %d", d.Before)
		}
		return plain("forgot what ended long ago: agents %d, invocations %d, jobs %d", len(d.AgentIDs), len(d.InvocationIDs), len(d.JobIDs))
	case *events.MailboxExpired:
		return term.Warn(fmt.Sprintf("%s left deliveries up to %d unread", cmp.Or(agent, "the workspace key"), d.UpToSeq))
	}
	if words := describeJob(e); words != "" {
		return term.Plain(words)
	}
	data, _ := json.Marshal(e.Data) // it was decoded from JSON
	return term.Plain(string(data))
}

// describeExit says how an agent ended, such as "crashed (exit status 7, ran 3s)".
func describeExit(x events.AgentExited) term.Styled { return exitStyle(x)(exitWords(x)) }

func exitWords(x events.AgentExited) string {
	return withDetail(string(x.Reason), phrases(
		ending(x.ExitCode, x.Signal),
		when(x.RanMs > 0, "ran "+term.Millis(x.RanMs)),
		x.ReleaseReason,
		x.Detail,
		when(!x.Confirmed, "unconfirmed: it may still be running"),
		x.Unproved,
	))
}

func exitStyle(x events.AgentExited) func(string) term.Styled {
	switch {
	case !x.Confirmed:
		return term.Warn
	case x.Reason == events.ExitCompleted, x.Reason == events.ExitReleased:
		return term.Good
	}
	return term.Bad
}

// phrases joins the parts that are not empty.
func phrases(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), ", ")
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func pid(n int) string { return when(n != 0, fmt.Sprint("pid ", n)) }

func orZero[T any](p *T) (zero T) {
	if p == nil {
		return zero
	}
	return *p
}
