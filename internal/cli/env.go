package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// fromEnv is the annotation on a flag whose value came from the environment.
const fromEnv = "muster_from_env"

// typedOnly is the annotation on a flag that has no variable, because that is another command's or would mislead.
const typedOnly = "muster_typed_only"

// ownLaunch lists the variables by which a node tells an agent about itself.
// Inside an agent they are not flags: a worker that it spawns must not resume
// its session, or be given the model of another harness.
var ownLaunch = []string{"MUSTER_MODEL", "MUSTER_NEEDS", "MUSTER_SESSION_REF", "MUSTER_WORKTREE", "MUSTER_RESULT"}

func envName(flag string) string {
	return "MUSTER_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// flagsFromEnv fills each flag that the command line left out from its
// variable. An empty variable is unset. A repeatable flag takes a value a line.
func flagsFromEnv(flags *pflag.FlagSet) (err error) {
	hosted := os.Getenv("MUSTER_AGENT_ID") != ""
	flags.VisitAll(func(f *pflag.Flag) {
		name := envName(f.Name)
		value := strings.TrimSpace(os.Getenv(name))
		// MUSTER_VERSION is what install scripts call the release to fetch.
		cobras := f.Annotations[cobra.FlagSetByCobraAnnotation] != nil
		if err != nil || f.Changed || value == "" || cobras || f.Annotations[typedOnly] != nil || hosted && slices.Contains(ownLaunch, name) {
			return
		}
		values := []string{value}
		if _, repeatable := f.Value.(pflag.SliceValue); repeatable {
			values = strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
		}
		for _, v := range values {
			if bad := flags.Set(f.Name, strings.TrimSpace(v)); bad != nil {
				err = usagef("%s: %w", name, bad)
				return
			}
		}
		err = flags.SetAnnotation(f.Name, fromEnv, []string{name})
	})
	return err
}

// typed reports whether a flag was on the command line itself.
func typed(flags *pflag.FlagSet, name string) bool {
	f := flags.Lookup(name)
	return f.Changed && f.Annotations[fromEnv] == nil
}
