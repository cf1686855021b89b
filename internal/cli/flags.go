package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/text/units"
)

// millis is a duration flag that is kept in milliseconds, as the API takes it.
type millis int64

func (m *millis) duration() time.Duration { return time.Duration(*m) * time.Millisecond }

func (m *millis) Type() string { return "duration" }

func (m *millis) String() string {
	if *m == 0 {
		return "0"
	}
	return m.duration().String()
}

func (m *millis) Set(s string) error {
	ms, err := units.Millis(s)
	if err == nil {
		*m = millis(ms)
	}
	return err
}

// millisOrNever is a millis that also takes "never", which the API writes as -1.
type millisOrNever struct{ *millis }

func (m millisOrNever) Set(s string) error {
	if strings.TrimSpace(s) == "never" {
		*m.millis = -1
		return nil
	}
	if err := m.millis.Set(s); err != nil {
		return fmt.Errorf("%w, or never", err)
	}
	return nil
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func (c choice[T]) Type() string   { return "string" }
func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(s string) error {
	if s = strings.ToLower(strings.TrimSpace(s)); !slices.Contains(c.allowed, s) {
		return fmt.Errorf("want one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = T(s)
	return nil
}

// choiceVar adds a flag that takes, and completes to, one of the allowed words.
func choiceVar[T ~string](cmd *cobra.Command, value *T, name, usage string, allowed ...T) {
	words := make([]string, len(allowed))
	for i, word := range allowed {
		words[i] = string(word)
	}
	cmd.Flags().Var(choice[T]{value, words}, name, usage+": "+strings.Join(words, ", "))
	completeFlag(cmd, name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
