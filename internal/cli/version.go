package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this build",
		Example: "  muster version --json",
		Args:    needs(),
		RunE: func(*cobra.Command, []string) error {
			v := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.show(v, func() { a.out.Linef("muster %s (%s, %s)", v.Version, v.Go, v.Platform) })
		},
	}
}

func init() { register(groupOther, (*app).versionCommand) }
