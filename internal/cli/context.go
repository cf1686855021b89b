package cli

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/secret/token"
	"github.com/muster/muster/internal/text/term"
)

// contextView is a context without its secret.
type contextView struct {
	Name      string `json:"name,omitempty"`
	URL       string `json:"url"`
	TokenKind string `json:"token_kind,omitempty"`
	CAFile    string `json:"ca_file,omitempty"`
	Current   bool   `json:"current"`
}

func viewContext(name string, c contexts.Context, current bool) contextView {
	kind, _ := token.Parse(c.Token)
	if kind == "" && c.Token != "" {
		kind = "other"
	}
	return contextView{name, c.URL, string(kind), c.CAFile, current}
}

func (a *app) contextCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "context",
		Short: "Show the server in use, and keep several by name",
		Long: `A context is a saved URL and token. Commands use the first of:

  1. --context
  2. --url, MUSTER_URL, --token-file and MUSTER_TOKEN
  3. MUSTER_CONTEXT, or the context chosen with 'muster context use'
  4. a running 'muster dev', which is also the context "dev"`,
		Example: `  MUSTER_TOKEN=$KEY muster context set prod --url https://muster.example.com
  muster context use prod
  muster --context dev agents`,
		Args: needs(),
		RunE: func(*cobra.Command, []string) error {
			chosen, name, err := a.conn.resolve()
			if err != nil {
				return err
			}
			v := viewContext(name, chosen, true)
			return a.show(v, func() {
				a.out.Fields(
					term.Row{"Context", cmp.Or(v.Name, "none")},
					term.Row{"URL", v.URL},
					term.Row{"Token", cmp.Or(v.TokenKind, "none")},
					term.Row{"CA file", v.CAFile},
				)
			})
		},
	}
	cmd.AddCommand(
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the contexts",
			Example: "  muster context list",
			Args:    needs(), RunE: a.listContexts,
		},
		&cobra.Command{
			Use: "set NAME", Short: "Save the given URL, token and CA file under a name",
			Long:    "Save the given URL, token and CA file under a name, in a file that only you can read.\nThe first context that is saved becomes the current one.",
			Example: "  muster context set prod --url https://muster.example.com --token-file key.txt",
			Args:    needs("NAME"), RunE: a.setContext,
		},
		&cobra.Command{
			Use: "use NAME", Short: "Make a context the current one",
			Example: "  muster context use prod\n  muster context use dev",
			Args:    needs("NAME"), RunE: a.useContext,
		},
		&cobra.Command{
			Use: "token", Short: "Print the token in use, for another tool",
			Example: "  export MUSTER_TOKEN=$(muster context token)",
			Args:    needs(), RunE: a.printToken,
		},
		&cobra.Command{
			Use: "rm NAME", Short: "Forget a context",
			Example: "  muster context rm staging",
			Args:    needs("NAME"), RunE: a.removeContext,
		},
	)
	return cmd
}

func (a *app) listContexts(*cobra.Command, []string) error {
	dir, err := a.conn.dir()
	if err != nil {
		return err
	}
	saved, err := dir.Load()
	if err != nil {
		return err
	}
	var views []contextView
	for _, name := range slices.Sorted(maps.Keys(saved.Contexts)) {
		views = append(views, viewContext(name, saved.Contexts[name], name == saved.Current))
	}
	if devs := dir.Devs(); len(devs) > 0 {
		views = append(views, viewContext(devContext, devs[0], cmp.Or(saved.Current, devContext) == devContext))
	}
	return showList(a, views, "No contexts. 'muster context set' saves one.",
		term.Row{"NAME", "URL", "TOKEN", "CURRENT"},
		func(v contextView) term.Row { return term.Row{v.Name, v.URL, v.TokenKind, when(v.Current, "yes")} })
}

func (a *app) printToken(*cobra.Command, []string) error {
	chosen, err := a.conn.resolveWithToken()
	if err != nil {
		return err
	}
	return a.show(map[string]string{"url": chosen.URL, "token": chosen.Token}, func() { a.out.Linef("%s", chosen.Token) })
}

func (a *app) setContext(_ *cobra.Command, args []string) error {
	name := args[0]
	given, err := a.conn.given()
	switch {
	case err != nil:
		return err
	case name == devContext || name == "" || name != strings.TrimSpace(name):
		return usagef("%q cannot be the name of a saved context", name)
	case given.Token == "":
		return usagef("there is no token to save: set MUSTER_TOKEN or pass --token-file")
	}
	given.URL = cmp.Or(given.URL, client.DefaultURL)
	if given.CAFile != "" {
		if given.CAFile, err = filepath.Abs(given.CAFile); err != nil {
			return err
		}
	}
	if _, err := a.clientFor(given); err != nil {
		return err
	}
	return a.changeContexts(name, "saved", func(s *contexts.Saved) error {
		if len(s.Contexts) == 0 {
			s.Current = name
		}
		s.Contexts[name] = given
		return nil
	})
}

func (a *app) useContext(_ *cobra.Command, args []string) error {
	name := args[0]
	return a.changeContexts(name, "is current", func(s *contexts.Saved) error {
		if _, ok := s.Contexts[name]; !ok && name != devContext {
			return noSuchContext(name)
		}
		s.Current = name
		return nil
	})
}

func (a *app) removeContext(_ *cobra.Command, args []string) error {
	name := args[0]
	return a.changeContexts(name, "removed", func(s *contexts.Saved) error {
		if _, ok := s.Contexts[name]; !ok {
			return noSuchContext(name)
		}
		delete(s.Contexts, name)
		if s.Current == name {
			s.Current = ""
		}
		return nil
	})
}

func (a *app) changeContexts(name, done string, change func(*contexts.Saved) error) error {
	dir, err := a.conn.dir()
	if err != nil {
		return err
	}
	if err := dir.Update(change); err != nil {
		return err
	}
	return a.show(map[string]string{"name": name, "file": dir.File()}, func() { a.out.Linef("context %s %s", name, done) })
}

func init() { register(groupOther, (*app).contextCommand) }
