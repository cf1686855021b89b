package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/datacheck"
	"github.com/muster/muster/internal/text/term"
	"github.com/muster/muster/internal/verify"
)

func (a *app) verifyCommand() *cobra.Command {
	var (
		data   string
		strict bool
		grace  = millis(verify.DefaultGrace.Milliseconds())
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a log keeps muster's promises, and that the read models match it",
		Long: `Replay a workspace's log through a checker that shares no code with what wrote it,
and compare the read models with the log. Nothing is changed.

A violation is a broken promise, and gives exit status 1. A warning is lateness
or haste that a stall of the server or a step of its clock could also explain.`,
		Example: `  muster verify                         # one workspace, through the API, with its key
  muster verify --data /var/lib/muster  # every workspace of a stopped server`,
		Args: needs(),
	}
	flags := cmd.Flags()
	flags.StringVar(&data, "data", "", "check this data `directory` of a stopped server, and not a served workspace")
	flags.BoolVar(&strict, "strict", false, "fail on a warning too")
	flags.Var(&grace, "restart-grace", "the server's --restart-grace, by which a deadline may be passed after a restart")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if data != "" {
			reports, err := datacheck.Run(cmd.Context(), data, grace.duration())
			if err != nil {
				return err
			}
			return a.verdict(reports, strict)
		}
		return a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			report, err := verify.Served(cmd.Context(), c, grace.duration())
			if err != nil {
				return err
			}
			return a.verdict([]verify.Report{report}, strict)
		})(cmd, args)
	}
	return cmd
}

func (a *app) verdict(reports []verify.Report, strict bool) error {
	ok := true
	for _, r := range reports {
		ok = ok && r.Violations == 0 && (!strict || r.Warnings == 0)
	}
	result := struct {
		OK         bool            `json:"ok"`
		Workspaces []verify.Report `json:"workspaces"`
	}{ok, reports}
	err := a.show(result, func() {
		if len(reports) == 0 {
			a.err.Linef("There are no workspaces to check.")
		}
		for _, r := range reports {
			a.printReport(r)
		}
	})
	if err == nil && !ok {
		return statusFailed
	}
	return err
}

func (a *app) printReport(r verify.Report) {
	counts := fmt.Sprintf("violations: %d, warnings: %d", r.Violations, r.Warnings)
	verdict := term.Good("ok")
	if r.Violations > 0 {
		verdict = term.Bad("FAILED (" + counts + ")")
	} else if r.Warnings > 0 {
		verdict = term.Warn("no promise is proved broken (" + counts + ")")
	}
	a.out.Linef("%s: %s", r.Name, verdict)
	a.out.Linef("  %d events checked, %d rows of the read models compared", r.Events, r.Compared)
	for _, what := range r.Unchecked {
		a.out.Linef("  %s %s", term.Warn("not checked:"), what)
	}
	for _, f := range r.Findings {
		a.out.Linef("  %s", f)
	}
	if unlisted := r.Violations + r.Warnings - len(r.Findings); unlisted > 0 {
		a.out.Linef("  and %d more", unlisted)
	}
}

func init() { register(groupWatch, (*app).verifyCommand) }
