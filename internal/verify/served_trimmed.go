package verify

import (
	"context"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
)

// servedTrimmed checks what is left of a log.
func servedTrimmed(ctx context.Context, from *client.Client) (Report, error) {
	workspace, err := from.Workspace(ctx)
	if err != nil {
		return Report{}, err
	}
	start, err := from.Earliest(ctx)
	if err != nil {
		return Report{}, err
	}
	end, err := from.Latest(ctx)
	if err != nil {
		return Report{}, err
	}
	c := NewTrimmed(start.Sequence + 1)
	for e, err := range from.History(ctx, client.EventQuery{After: start, Limit: api.MaxPage}) {
		if err != nil {
			return Report{}, err
		}
		if e.Sequence != c.event.Sequence+1 { // the server reports damage as an error, so this is a token's filter
			break
		}
		if c.Add(e); e.Sequence == end.Sequence {
			break
		}
	}
	if c.event.Sequence != end.Sequence {
		return Report{}, fault.New(fault.InsufficientScope, "this token does not see the whole log: use the workspace key")
	}
	report := c.End(time.Time{})
	report.Name = workspace.Name
	report.Unchecked = append(report.Unchecked, "the read models: --data compares those of a stopped server with the snapshot and the events after it")
	return report, nil
}
