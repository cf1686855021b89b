package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/text/since"
	"github.com/muster/muster/internal/text/term"
)

// momentFlag is a flag that takes a time or a sequence. Its value stays nil unless it is given.
type momentFlag struct{ value **api.Moment }

func (momentFlag) Type() string   { return "time" }
func (momentFlag) String() string { return "" }

func (f momentFlag) Set(text string) error {
	moment, err := since.Moment(text, time.Now(), time.Local)
	*f.value = &moment
	return err
}

// momentVar adds a flag that takes a moment. It has no variable: MUSTER_UNTIL is that of 'muster wait', and one
// left over in a shell would turn the present into the past.
func momentVar(cmd *cobra.Command, value **api.Moment, name, usage string) {
	f := cmd.Flags().VarPF(momentFlag{value}, name, "", usage+" this `time`: an age (2h), a local or RFC 3339 time, or a sequence")
	f.Annotations = map[string][]string{typedOnly: {name}}
}

// addAt adds --at to a command that only reads. withClient then gives it a client of that moment.
func (a *app) addAt(cmd *cobra.Command) {
	momentVar(cmd, &a.at, "at", "show it as it was at")
}

// addSearch adds --search to a command that lists.
func addSearch(cmd *cobra.Command, words *string) {
	cmd.Flags().StringVar(words, "search", "", "only those whose names, labels and the like have all of these `words`")
}

// showMoment says which commit a list of the past reflects. It goes to stderr, which leaves JSON as it is.
func (a *app) showMoment(at *api.Moment) {
	if at != nil {
		a.err.Linef("%s", term.Warn(fmt.Sprintf("As it was at sequence %d, of %s.", at.Sequence, at.Time.Local().Format(time.DateTime+" MST"))))
	}
}
