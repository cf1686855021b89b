package projections

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// Usage sums the agents with these labels that run now, or that exited after the time `since`. It has a group for
// each value of the label named `by`, in the order of those values. It reads every such agent, so its cost grows
// with the time that it covers.
func (s *Store) Usage(by string, labels events.Labels, since, now time.Time) (List[api.UsageGroup], error) {
	return list(s, func(db pebble.Reader, out *List[api.UsageGroup]) error {
		groups := map[string]api.UsageGroup{}
		add := func(_ string, a *Agent) bool {
			if !a.OnRoster() && a.LeftAt.Before(since) {
				return false // History is scanned latest first.
			}
			if a.NodeID != "" && a.Labels.Includes(labels) {
				value := a.Labels[by]
				groups[value] = a.addTo(groups[value], now)
			}
			return true
		}
		for _, status := range []api.AgentStatus{"", api.AgentExited} {
			f := AgentFilter{Status: status, Labels: labels}
			in, err := f.span(db, Page{})
			if err = errors.Join(err, agents.scan(db, in, add)); err != nil {
				return err
			}
		}
		for _, value := range slices.Sorted(maps.Keys(groups)) {
			group := groups[value]
			group.Value = value
			out.Items = append(out.Items, group)
		}
		return nil
	})
}

func (a *Agent) addTo(g api.UsageGroup, now time.Time) api.UsageGroup {
	g.Launches++
	if a.Exit == nil {
		g.Running++
		g.RunMs += max(0, now.Sub(a.CreatedAt.Time).Milliseconds())
	} else {
		g.RunMs += a.Exit.RanMs
		g.Usage = g.Plus(a.Exit.Usage)
	}
	return g
}
