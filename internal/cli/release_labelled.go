package cli

import (
	"cmp"
	"context"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/text/term"
)

// releaseLabelled releases every agent and open spawn that has these labels. Each gets
// a release of its own, made like in, and one that fails does not keep the rest from theirs.
func (a *app) releaseLabelled(ctx context.Context, c *client.Client, labels events.Labels, in api.ReleaseInput, invoke *invokeFlags, dryRun bool) error {
	selected, err := c.Labelled(ctx, labels)
	if err != nil {
		return err
	}
	if dryRun || len(selected) == 0 {
		return showList(a, selected, "No agent or open spawn has "+showLabels(labels)+".", term.Row{"NAME", "ID"},
			func(r api.ReleaseInput) term.Row { return term.Row{r.Name, cmp.Or(r.AgentID, r.SpawnID)} })
	}
	a.err.Linef("Releasing the %d with %s:", len(selected), showLabels(labels))
	for _, r := range selected {
		a.err.Linef("  %s", withDetail(r.Name, cmp.Or(r.AgentID, r.SpawnID)))
	}

	// All are asked for before any is awaited, so that their graces run together.
	var outcomes tally
	releases := []api.Invocation{}
	for _, r := range selected {
		opts := invoke.opts
		if opts.IdempotencyKey != "" {
			opts.IdempotencyKey += "/" + cmp.Or(r.AgentID, r.SpawnID)
		}
		in.Name, in.AgentID, in.SpawnID = r.Name, r.AgentID, r.SpawnID
		if release, err := c.StartRelease(ctx, in, &opts); release.ID != "" {
			releases = append(releases, release)
		} else {
			outcomes.fail(a, r.Name, err)
		}
	}
	for i, release := range releases {
		if invoke.noWait {
			a.tell(release.ID)
			continue
		}
		ended, err := c.WaitInvocation(ctx, release.ID, &client.WaitOptions{Progress: invoke.opts.Progress})
		if ended.ID != "" {
			releases[i] = ended
		}
		outcomes.note(a, releases[i], err)
	}
	return cmp.Or(a.show(releases, func() {}), outcomes.status())
}

// tell prints a line for people. With --json the whole answer follows at the end instead.
func (a *app) tell(line any) {
	if !a.json {
		a.out.Linef("%s", line)
	}
}

// tally reports the outcomes of many releases, and keeps the worst for the exit status.
type tally struct{ failed, unproved bool }

func (t *tally) note(a *app, release api.Invocation, err error) {
	if err == nil {
		var summary term.Styled
		var proved bool
		if summary, proved, err = summarise(release); err == nil {
			a.tell(summary)
			t.unproved = t.unproved || !proved
			return
		}
	}
	t.fail(a, release.AgentName, err)
}

func (t *tally) fail(a *app, name string, err error) {
	a.err.Linef("%s %s: %s", term.Bad("error:"), name, err)
	if fault.From(err).Code == fault.OutcomeUnknown {
		t.unproved = true
	} else {
		t.failed = true
	}
}

func (t *tally) status() error {
	switch {
	case t.failed:
		return statusFailed
	case t.unproved:
		return statusUnproved
	}
	return nil
}
