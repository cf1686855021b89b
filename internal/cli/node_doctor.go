package cli

import (
	"maps"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/text/term"
)

// diagnosed is one harness in the output of `node doctor`.
type diagnosed struct {
	Harness string `json:"harness"`
	harness.Diagnosis
}

func (a *app) doctorCommand() *cobra.Command {
	var f nodeFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say whether each harness is installed and logged in",
		Long: `Say whether each harness is installed and logged in, and what to do if not. Run it as
the node's user, with the node's environment. It needs no server.

With no flags it looks at every preset, and exits 1 only if none of them works.
Otherwise it exits 1 if any harness does not.`,
		Example: "  muster node doctor\n  muster node doctor --config node.toml",
		Args:    needs(),
	}
	cmd.Flags().StringVar(&f.config, "config", "", "a node's TOML `file`")
	f.addHarnessFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := f.load(cmd.Flags().Changed)
		surveying := f.config == "" && len(f.harnesses) == 0
		if err == nil && surveying {
			cfg.Harnesses, err = allPresets()
		}
		if err != nil {
			return configError(err)
		}
		if len(cfg.Harnesses) == 0 {
			return usagef("%s has no [harness.NAME] table", f.config)
		}
		found := make([]diagnosed, len(cfg.Harnesses))
		var checks sync.WaitGroup
		for i, name := range slices.Sorted(maps.Keys(cfg.Harnesses)) {
			checks.Go(func() { found[i] = diagnosed{name, cfg.Harnesses[name].Diagnose(cmd.Context())} })
		}
		checks.Wait()
		if err := cmd.Context().Err(); err != nil {
			return err
		}
		if err := a.show(found, func() { a.printDiagnoses(found) }); err != nil {
			return err
		}
		healthy := len(slices.DeleteFunc(found, func(d diagnosed) bool { return d.Finding != harness.Healthy }))
		if healthy == 0 || !surveying && healthy < len(cfg.Harnesses) {
			return statusFailed
		}
		return nil
	}
	return cmd
}

func (a *app) printDiagnoses(found []diagnosed) {
	for _, d := range found {
		switch {
		case d.Finding != harness.Healthy:
			a.out.Linef("%s: %s", d.Harness, term.Bad(d.Finding))
			a.out.Linef("  %s", d.Problem)
		case d.LoggedIn:
			a.out.Linef("%s: %s, at %s", d.Harness, term.Good("installed and logged in"), d.Program)
		default:
			a.out.Linef("%s: %s, at %s", d.Harness, term.Good("installed"), d.Program)
		}
		if d.Advice != "" {
			a.out.Linef("  To fix it: %s", d.Advice)
		}
	}
}
