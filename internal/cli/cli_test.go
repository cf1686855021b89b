package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/internal/testing/eventtest"
	"github.com/muster/muster/internal/text/term"
)

// The behaviour of each command is tested through the binary, in e2e/cli.

func TestEveryCommandHasAnExampleAndTakesNoSecretAsAFlag(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if cmd.Name() == "completion" {
			return
		}
		if cmd.Short == "" || cmd.Example == "" && !cmd.HasSubCommands() {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			if strings.HasSuffix(f.Name, "token") || strings.HasSuffix(f.Name, "secret") || strings.HasSuffix(f.Name, "password") {
				t.Errorf("%s --%s would put a secret in argv", cmd.CommandPath(), f.Name)
			}
		})
		for _, sub := range cmd.Commands() {
			check(sub)
		}
	}
	check(new(app).rootCommand())
}

func TestEveryEventIsOneLineThatSaysMoreThanItsType(t *testing.T) {
	for _, e := range eventtest.Full() {
		var out strings.Builder
		if err := (&app{out: term.New(&out)}).newEventPrinter().print(e); err != nil {
			t.Fatal(err)
		}
		if _, rest, _ := strings.Cut(out.String(), string(e.Type())); strings.TrimSpace(rest) == "" || strings.Count(out.String(), "\n") != 1 {
			t.Errorf("got %q", out.String())
		}
	}
}

func TestVariablesFillOnlyTheFlagsThatWereLeftOut(t *testing.T) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	name, tags, harnesses := flags.String("name", "", ""), flags.StringSlice("tag", []string{"default"}, ""), flags.StringArray("harness", nil, "")
	var lostAfter millis
	flags.Var(millisOrNever{&lostAfter}, "lost-after", "")
	t.Setenv("MUSTER_NAME", "from the variable")
	t.Setenv("MUSTER_TAG", "a,b")
	t.Setenv("MUSTER_HARNESS", "x=echo a,b\r\ny=true\r\n")
	t.Setenv("MUSTER_LOST_AFTER", " never\r")
	if err := flags.Parse([]string{"--name", "typed"}); err != nil {
		t.Fatal(err)
	}
	if err := flagsFromEnv(flags); err != nil {
		t.Fatal(err)
	}
	if *name != "typed" || !slices.Equal(*tags, []string{"a", "b"}) || !slices.Equal(*harnesses, []string{"x=echo a,b", "y=true"}) || lostAfter != -1 {
		t.Errorf("got %q, %q, %q and %d", *name, *tags, *harnesses, lostAfter)
	}
	if !typed(flags, "name") || typed(flags, "tag") {
		t.Error("the source of a value is not known")
	}
}
