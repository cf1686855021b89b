package cli

import (
	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/text/term"
)

// presetRow is a preset as `node presets` shows it.
type presetRow struct {
	Name  string `json:"name"`
	About string `json:"about"`
	TOML  string `json:"toml"`
}

func (a *app) presetsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "presets [NAME]",
		Aliases: []string{"preset"},
		Short:   "List the harnesses that ship with muster, or print one",
		Long: `List the harnesses that ship with muster, or print one as TOML.

To change a key, write it in the node's config under preset = "NAME". The other keys then follow muster's upgrades.`,
		Example:   "  muster node presets\n  muster node presets claude",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: harness.PresetNames(),
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 1 {
				row, err := describePreset(args[0])
				if err != nil {
					return usagef("%v", err)
				}
				return a.show(row, func() { a.out.Quote("", row.TOML) })
			}
			var rows []presetRow
			for _, name := range harness.PresetNames() {
				row, err := describePreset(name)
				if err != nil {
					return err
				}
				rows = append(rows, row)
			}
			return showList(a, rows, "", term.Row{"NAME", "RUNS"}, func(row presetRow) term.Row { return term.Row{row.Name, row.About} })
		},
	}
}

func describePreset(name string) (presetRow, error) {
	h, err := harness.Preset(name)
	if err != nil {
		return presetRow{}, err
	}
	text, err := harness.PresetText(name)
	return presetRow{Name: name, About: h.About, TOML: text}, err
}

func allPresets() (map[string]harness.Harness, error) { return parseHarnesses(harness.PresetNames()) }
