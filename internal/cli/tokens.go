package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) tokensCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "tokens", Aliases: []string{"token"}, Short: "Manage read-only observer tokens"}
	cmd.AddCommand(
		a.createTokenCommand(),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the observer tokens",
			Example: "  muster tokens list",
			Args:    needs(), RunE: a.withClient(a.listTokens),
		},
		&cobra.Command{
			Use: "rotate NAME|ID", Short: "Replace a token's secret, and print the new one",
			Example: "  muster tokens rotate wallboard > token.txt",
			Args:    needs("NAME"), RunE: a.withClient(a.rotateToken),
		},
		&cobra.Command{
			Use: "revoke NAME|ID", Short: "End a token and the connections that use it",
			Example: "  muster tokens revoke wallboard",
			Args:    needs("NAME"), RunE: a.withClient(a.revokeToken),
		},
	)
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
	var (
		in  api.NewObserverToken
		ttl millis
	)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make an observer token, and print it",
		Example: `  TOKEN=$(muster tokens create wallboard)
  muster tokens create pager --scope stream:read --scope activity:read --type agent.exited --ttl 720h`,
		Args: needs("NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			in.Name, in.Scopes, in.Filters.EventTypes = args[0], trimEach(in.Scopes), trimEach(in.Filters.EventTypes)
			if err := feed.CheckTypes("--type", in.Filters.EventTypes); err != nil {
				return configError(err)
			}
			in.ExpiresAt = fromNow(ttl)
			return a.showNewToken(c.CreateObserverToken(cmd.Context(), in))
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&in.Scopes, "scope", []string{api.ScopeNodes, api.ScopeAgents, api.ScopeActivity, api.ScopeStream}, "what it may read (repeatable); only "+api.ScopeLogs+" shows agents' output")
	flags.StringSliceVar(&in.Filters.EventTypes, "type", nil, "show it only events of this `type` (repeatable)")
	flags.StringVar(&in.Description, "description", "", "what it is for")
	flags.BoolVar(&in.NoNATS, "no-nats", false, "keep it from subscribing on NATS, where output cannot be withheld; the feed still serves it")
	flags.Var(&ttl, "ttl", "how long it lasts (default for ever)")
	return cmd
}

func (a *app) showNewToken(t api.ObserverToken, err error) error {
	if err != nil {
		return err
	}
	return a.show(t, func() {
		a.out.Linef("%s", t.Token)
		a.err.Linef("This secret of the token %s (%s) is shown only this once.", t.Name, t.ID)
	})
}

func (a *app) listTokens(cmd *cobra.Command, c *client.Client, _ []string) error {
	tokens, err := c.ObserverTokens(cmd.Context())
	if err != nil {
		return err
	}
	return showList(a, tokens.Items, "No observer tokens. 'muster tokens create NAME' makes one.",
		term.Row{"NAME", "STATUS", "SCOPES", "CREATED", "EXPIRES", "ID"},
		func(t api.ObserverToken) term.Row {
			return term.Row{t.Name, t.Status, strings.Join(t.Scopes, ","), term.Ago(t.CreatedAt.Time), term.Ago(t.ExpiresAt.Time), t.ID}
		})
}

func (a *app) rotateToken(cmd *cobra.Command, c *client.Client, args []string) error {
	return a.showNewToken(c.RotateObserverToken(cmd.Context(), args[0]))
}

func (a *app) revokeToken(cmd *cobra.Command, c *client.Client, args []string) error {
	if err := c.RevokeObserverToken(cmd.Context(), args[0]); err != nil {
		return err
	}
	return a.show(map[string]string{"status": "revoked"}, func() { a.out.Linef("%s is revoked", args[0]) })
}

func init() { register(groupRun, (*app).tokensCommand) }
