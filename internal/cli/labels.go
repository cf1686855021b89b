package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/names"
)

// addSelector adds --label to a command that selects. The function that it returns
// gives the selector, or nil. MUSTER_LABEL is for spawns to be labelled by, and selects nothing.
func addSelector(cmd *cobra.Command, usage string) func() (*events.Labels, error) {
	var pairs []string
	cmd.Flags().StringArrayVar(&pairs, "label", nil, usage+" (repeatable)")
	return func() (selector *events.Labels, _ error) {
		if typed(cmd.Flags(), "label") {
			labels, err := names.Selector(pairs)
			if err != nil {
				return nil, usagef("--label: %s", err.Message)
			}
			selector = &labels
		}
		return selector, nil
	}
}

func showLabels(labels events.Labels) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return strings.Join(pairs, ", ")
}
