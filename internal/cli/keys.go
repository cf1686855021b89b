package cli

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/text/names"
	"github.com/muster/muster/internal/text/term"
)

func (a *app) keysCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "keys", Aliases: []string{"key"}, Short: "Make, rotate and revoke the workspace's keys"}
	cmd.AddCommand(
		a.createKeyCommand(),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the keys, without their secrets",
			Example: "  muster keys list",
			Args:    needs(), RunE: a.withClient(a.listKeys),
		},
		a.rotateKeyCommand(),
		a.revokeKeyCommand(),
	)
	return cmd
}

func (a *app) createKeyCommand() *cobra.Command {
	var (
		in              api.NewKey
		labels          []string
		ttl             millis
		workspace, data string
	)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a key, and print it",
		Long: `Make a key, and print it. It is shown only this once.

With no --scope, --harness or --label it is a full key, which may do anything in
the workspace. Any other is narrow, and so is every agent that it starts.

  To read:   nodes:read, agents:read, activity:read, stream:read, logs:read
  To change: agents:spawn, agents:release, agents:steer, actions:write, nodes:write

This needs a full key. If the last one is lost or leaked, name the workspace with
--workspace, and give the server's admin token in MUSTER_ADMIN_TOKEN or by --data.`,
		Example: `  muster keys create alice
  muster keys create ci --scope agents:spawn --scope agents:release --harness claude --label team=ci --ttl 90d
  muster keys create rescue --workspace acme --data /var/lib/muster`,
		Args: needs("NAME"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if in.Scopes, err = givenList(cmd, "scope", in.Scopes); err != nil {
				return err
			}
			if in.Limits.Harnesses, err = givenList(cmd, "harness", in.Limits.Harnesses); err != nil {
				return err
			}
			if typed(cmd.Flags(), "label") { // MUSTER_LABEL is for spawns.
				selector, refusal := names.Selector(labels)
				if refusal != nil {
					return usagef("--label: %s", refusal.Message)
				}
				in.Limits.Labels = selector
			}
			in.Name, in.ExpiresAt = args[0], fromNow(ttl)
			if typed(cmd.Flags(), "workspace") {
				return a.showNewKey(a.createKeyAsAdmin(cmd, workspace, data, in))
			} else if typed(cmd.Flags(), "data") {
				return usagef("--data gives the admin token, which belongs to no workspace: name one with --workspace")
			}
			return a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
				return a.showNewKey(c.CreateKey(cmd.Context(), in))
			})(cmd, args)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&in.Scopes, "scope", nil, "what it may do (repeatable; with only limits, all but actions:write and nodes:write)")
	flags.StringSliceVar(&in.Limits.Harnesses, "harness", nil, "let it start only this `harness` (repeatable)")
	flags.StringArrayVar(&labels, "label", nil, "put this `name=value` on all that it starts, and let it reach nothing else (repeatable)")
	flags.Var(&ttl, "ttl", "how long it lasts (default as long as the key that makes it)")
	flags.BoolVar(&in.NoNATS, "no-nats", false, "keep it from subscribing on NATS; the feed still serves it")
	flags.StringVar(&in.Description, "description", "", "what it is for")
	flags.StringVar(&workspace, "workspace", "", "make it with the admin token, for the workspace with this `name` or id")
	flags.StringVar(&data, "data", "", "with --workspace, read the admin token from the server's data `directory`")
	return cmd
}

// givenList refuses a flag that narrows a key and is empty, as from a variable that is not set. It would make a full key.
func givenList(cmd *cobra.Command, flag string, values []string) ([]string, error) {
	if values = trimEach(values); len(values) > 0 {
		return values, nil
	} else if typed(cmd.Flags(), flag) {
		return nil, usagef("--%s is empty: give it a value, or leave it out to allow them all", flag)
	}
	return nil, nil
}

// fromNow is the expiry after a time to live, or none for 0.
func fromNow(ttl millis) events.Time {
	if ttl == 0 {
		return events.Time{}
	}
	return events.At(time.Now().Add(ttl.duration()))
}

func (a *app) createKeyAsAdmin(cmd *cobra.Command, workspace, data string, in api.NewKey) (none api.Key, _ error) {
	admin, err := a.conn.admin(data, typed(cmd.Flags(), "data"))
	if err != nil {
		return none, err
	}
	c, err := a.clientFor(admin)
	if err != nil {
		return none, err
	}
	defer c.Close()
	key, err := c.CreateWorkspaceKey(cmd.Context(), workspace, in)
	return key, needsAdmin(admin, err)
}

func (a *app) showNewKey(k api.Key, err error) error {
	if err != nil {
		return err
	}
	return a.show(k, func() {
		a.out.Linef("%s", k.Token)
		a.err.Linef("This secret of the key %s (%s) is shown only this once. It may do: %s.", k.Name, k.ID, showRights(k.Scopes, k.Limits))
	})
}

func showRights(scopes []string, limits events.KeyLimits) string {
	rights := cmp.Or(strings.Join(scopes, ", "), "everything")
	if limited := showLimits(limits); limited != "" {
		rights += "; limited to " + limited
	}
	return rights
}

func showLimits(limits events.KeyLimits) string {
	var parts []string
	if len(limits.Harnesses) > 0 {
		parts = append(parts, "harness "+strings.Join(limits.Harnesses, " or "))
	}
	if len(limits.Labels) > 0 {
		parts = append(parts, showLabels(limits.Labels))
	}
	return strings.Join(parts, ", ")
}

func (a *app) listKeys(cmd *cobra.Command, c *client.Client, _ []string) error {
	keys, err := c.Keys(cmd.Context())
	if err != nil {
		return err
	}
	return showList(a, keys.Items, "No keys.",
		term.Row{"NAME", "STATUS", "CREATED", "EXPIRES", "OVERLAP ENDS", "ID", "LIMITS", "SCOPES"},
		func(k api.Key) term.Row {
			return term.Row{
				k.Name, k.Status, term.Ago(k.CreatedAt.Time), term.Ago(k.ExpiresAt.Time), term.Ago(k.OverlapUntil.Time), k.ID,
				showLimits(k.Limits), cmp.Or(strings.Join(k.Scopes, ","), "all"),
			}
		})
}

func (a *app) rotateKeyCommand() *cobra.Command {
	var overlap, ttl millis
	cmd := &cobra.Command{
		Use:   "rotate NAME|ID",
		Short: "Give a key a new secret, and print it",
		Long: `Give a key a new secret, and print it. The old secret ends at once, or after
--overlap. The key keeps its id, scopes and limits, and its agents and jobs run on.

A saved context that has the old secret of the key in use is given the new one.
The key that a workspace was made with is called "default".`,
		Example: `  muster keys rotate default --overlap 1h > key.txt
  muster keys rotate ci --ttl 90d`,
		Args: needs("NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			me, err := c.WhoAmI(cmd.Context())
			if err != nil {
				return err
			}
			key, err := c.RotateKey(cmd.Context(), args[0], api.KeyRotation{OverlapMs: int64(overlap), ExpiresAt: fromNow(ttl)})
			if err := a.showNewKey(key, err); err != nil {
				return err
			}
			if key.OverlapUntil.IsZero() {
				a.err.Linef("Its old secret has ended.")
			} else {
				a.err.Linef("Its old secret ends %s, or when you run 'muster keys revoke --old %s'.", term.Ago(key.OverlapUntil.Time), key.ID)
			}
			if key.ID != me.ID {
				return nil
			}
			return a.replaceSavedToken(key.Token)
		}),
	}
	cmd.Flags().Var(&overlap, "overlap", "how long the old secret goes on working, at most a week (default not at all)")
	cmd.Flags().Var(&ttl, "ttl", "give the key a new expiry, this long from now")
	return cmd
}

// replaceSavedToken puts a new secret into the saved contexts that have the one in use.
func (a *app) replaceSavedToken(secret string) error {
	inUse, name, err := a.conn.resolve()
	if err != nil || name == "" {
		a.err.Linef("That is the key in use here: set MUSTER_TOKEN to the new secret.")
		return err
	}
	dir, err := a.conn.dir()
	if err != nil {
		return err
	}
	if err := errors.Join(dir.ReplaceToken(inUse.Token, secret), dir.ReplaceDevToken(inUse.Token, secret)); err != nil {
		return err
	}
	a.err.Linef("The context %s now has the new secret.", name)
	return nil
}

func (a *app) revokeKeyCommand() *cobra.Command {
	var old bool
	cmd := &cobra.Command{
		Use:   "revoke NAME|ID",
		Short: "End a key, and the streams and connections that use it",
		Long: `End a key, with its streams, attachments and NATS connections. The agents, jobs,
nodes and tokens that it made are left as they are.

If no full key is left, only the server's admin token can make another.`,
		Example: `  muster keys revoke ci
  muster keys revoke --old default`,
		Args: needs("NAME"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			end, status, said := c.RevokeKey, api.KeyRevoked, "%s is revoked"
			if old {
				end, status, said = c.EndKeyOverlap, "overlap_ended", "%s has only its latest secret"
			}
			if err := end(cmd.Context(), args[0]); err != nil {
				return err
			}
			return a.show(map[string]string{"status": status}, func() { a.out.Linef(said, args[0]) })
		}),
	}
	cmd.Flags().BoolVar(&old, "old", false, "end only the old secrets that a rotation left working")
	return cmd
}

func (a *app) whoAmICommand() *cobra.Command {
	return &cobra.Command{
		Use: "whoami", Short: "Say whose token is in use, and what it may do",
		Example: "  muster whoami",
		Args:    needs(),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			me, err := c.WhoAmI(cmd.Context())
			if err != nil {
				return err
			}
			return a.show(me, func() { a.showHolder(me) })
		}),
	}
}

func (a *app) showHolder(me api.Holder) {
	kind := string(me.Kind)
	if me.Kind == events.TokenWorkspace {
		kind = "key"
	}
	a.out.Linef("The %s %s (%s), in the workspace %s", kind, cmp.Or(me.Name, "token"), me.ID, me.WorkspaceID)
	if me.Kind == events.TokenWorkspace || len(me.Scopes) > 0 {
		a.out.Linef("It may do: %s", showRights(me.Scopes, me.Limits))
	}
	if me.Rights == events.RightsOwn {
		a.out.Linef("It reaches only itself and its descendants")
	}
	if !me.ExpiresAt.IsZero() {
		a.out.Linef("This secret ends %s", term.Ago(me.ExpiresAt.Time))
	}
}

func init() {
	register(groupRun, (*app).keysCommand)
	register(groupRun, (*app).whoAmICommand)
}
