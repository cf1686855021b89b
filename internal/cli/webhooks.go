package cli

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/text/term"
)

func init() { register(groupRun, (*app).webhooksCommand) }

func (a *app) webhooksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "webhooks", Aliases: []string{"webhook"}, Short: "Have events sent to URLs"}
	cmd.AddCommand(
		a.createWebhookCommand(),
		&cobra.Command{
			Use: "list", Aliases: []string{"ls"}, Short: "List the webhooks, and how far behind each is",
			Example: "  muster webhooks list",
			Args:    needs(), RunE: a.withClient(a.listWebhooks),
		},
		&cobra.Command{
			Use: "attempts ID", Short: "List a webhook's latest attempts, newest first",
			Example: "  muster webhooks attempts $ID",
			Args:    needs("ID"), RunE: a.withClient(a.listAttempts),
		},
		a.deadLettersCommand(),
		a.replayWebhookCommand(),
		&cobra.Command{
			Use: "discard ID SEQUENCE", Short: "Forget a dead letter without sending it",
			Example: "  muster webhooks discard $ID 412",
			Args:    needs("ID", "SEQUENCE"), RunE: a.withClient(a.discardDeadLetter),
		},
		a.rotateWebhookCommand(),
		&cobra.Command{
			Use: "disable ID", Short: "Stop a webhook's deliveries, and keep its place",
			Example: "  muster webhooks disable $ID",
			Args:    needs("ID"), RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
				return a.showWebhook("is disabled")(c.DisableSubscription(cmd.Context(), args[0]))
			}),
		},
		&cobra.Command{
			Use: "enable ID", Short: "Let a webhook go on from where it was disabled",
			Example: "  muster webhooks enable $ID",
			Args:    needs("ID"), RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
				return a.showWebhook("is active")(c.EnableSubscription(cmd.Context(), args[0]))
			}),
		},
		&cobra.Command{
			Use: "rm ID", Aliases: []string{"remove", "delete"}, Short: "End a webhook",
			Example: "  muster webhooks rm $ID",
			Args:    needs("ID"), RunE: a.withClient(a.removeWebhook),
		},
	)
	return cmd
}

func addWebhookSecretFlag(cmd *cobra.Command) func() (string, error) {
	file := cmd.Flags().String("webhook-secret-file", "", "read the signing secret from this `file` (default MUSTER_WEBHOOK_SECRET, or a new one)")
	return func() (string, error) { return givenSecret("webhook-secret", *file) }
}

func (a *app) createWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create URL",
		Short: "Make a webhook, and print its secret",
		Example: `  muster webhooks create https://example.com/hook --event agent.exited --event 'node.status.*'
  muster webhooks create https://example.com/hook --ordered --header-from-env Authorization=HOOK_AUTH`,
		Args: needs("URL"),
	}
	in, flags := api.NewSubscription{Format: api.FormatCloudEvents, Headers: map[string]string{}}, cmd.Flags()
	flags.StringSliceVar(&in.Events, "event", []string{"*"}, "send events of this `type`, or with a prefix such as node.* (repeatable)")
	flags.BoolVar(&in.Ordered, "ordered", false, "hold each event until the one before it is delivered or given up")
	choiceVar(cmd, &in.Format, "format", "the body and signature", api.FormatCloudEvents, api.FormatRelaycast)
	headers := flags.StringArray("header-from-env", nil, "add a header whose value is in a variable, as `NAME=VARIABLE` (repeatable)")
	secret := addWebhookSecretFlag(cmd)

	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		in.URL, in.Events = args[0], trimEach(in.Events)
		for _, header := range *headers {
			name, variable, _ := strings.Cut(header, "=")
			if in.Headers[name] = os.Getenv(strings.TrimSpace(variable)); in.Headers[name] == "" {
				return usagef("--header-from-env takes NAME=VARIABLE, and the variable must be set")
			}
		}
		if in.Secret, err = secret(); err != nil {
			return err
		}
		return a.showWebhook("is created")(c.CreateSubscription(cmd.Context(), in))
	})
	return cmd
}

func (a *app) rotateWebhookCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rotate ID", Short: "Give a webhook a new secret, and print it",
		Example: "  muster webhooks rotate $ID --overlap 1h",
		Args:    needs("ID"),
	}
	overlap, secret := millis(api.DefaultOverlapMs), addWebhookSecretFlag(cmd)
	cmd.Flags().Var(&overlap, "overlap", "how long the old secret signs too; the relaycast format switches at once")
	cmd.RunE = a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		in := api.SecretRotation{OverlapMs: new(int64(overlap))}
		if in.Secret, err = secret(); err != nil {
			return err
		}
		return a.showWebhook("has a new secret")(c.RotateSubscriptionSecret(cmd.Context(), args[0], in))
	})
	return cmd
}

func (a *app) replayWebhookCommand() *cobra.Command {
	var in api.Replay
	cmd := &cobra.Command{
		Use: "replay ID", Short: "Send events to a webhook again",
		Example: `  muster webhooks replay $ID --dead
  muster webhooks replay $ID --sequence 412
  muster webhooks replay $ID --from 400`,
		Args: needs("ID"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if in == (api.Replay{}) {
				return usagef("give one of --sequence, --dead and --from")
			}
			return a.showWebhook("will be sent them again")(c.ReplaySubscription(cmd.Context(), args[0], in))
		}),
	}
	flags := cmd.Flags()
	flags.Uint64Var(&in.Sequence, "sequence", 0, "try this one event once")
	flags.BoolVar(&in.DeadLetters, "dead", false, "try each dead letter once")
	flags.Uint64Var(&in.From, "from", 0, "start again at this `sequence`")
	return cmd
}

// showWebhook returns what prints a changed webhook. Only a new secret goes to stdout, so that a script can keep it.
func (a *app) showWebhook(news string) func(api.Subscription, error) error {
	return func(s api.Subscription, err error) error {
		if err != nil {
			return err
		}
		return a.show(s, func() {
			a.err.Linef("The webhook %s %s.", s.ID, news)
			if len(s.NeverSent) > 0 {
				a.err.Linef("muster sends no %s.", strings.Join(s.NeverSent, ", "))
			}
			if s.Secret != "" {
				a.err.Linef("Its secret is shown only this once:")
				a.out.Linef("%s", s.Secret)
			}
		})
	}
}

func (a *app) listWebhooks(cmd *cobra.Command, c *client.Client, _ []string) error {
	list, err := c.Subscriptions(cmd.Context())
	if err != nil {
		return err
	}
	return showList(a, list.Items, "No webhooks. 'muster webhooks create URL' makes one.",
		term.Row{"ID", "URL", "EVENTS", "FORMAT", "STATUS", "WAITING", "DEAD", "LAST ERROR"},
		func(s api.Subscription) term.Row {
			progress := orZero(s.Progress)
			waiting := when(s.Progress != nil, fmt.Sprint(progress.Pending+uint64(progress.Unsettled))) //nolint:gosec // a count
			return term.Row{s.ID, s.URL, strings.Join(s.Events, ","), s.Format, webhookStatus(s), waiting, strconv.Itoa(s.DeadLetters), s.LastError}
		})
}

func webhookStatus(s api.Subscription) term.Styled {
	switch {
	case !s.Active:
		return term.Bad(withDetail("disabled", s.DisabledReason))
	case s.LastError != "":
		return term.Warn("failing")
	}
	return term.Good("active")
}

func (a *app) listAttempts(cmd *cobra.Command, c *client.Client, args []string) error {
	list, err := c.SubscriptionAttempts(cmd.Context(), args[0])
	if err != nil {
		return err
	}
	return showList(a, list.Items, "No attempts since the server started.",
		term.Row{"WHEN", "SEQUENCE", "TYPE", "TRY", "TOOK", "NEXT TRY", "RESULT"},
		func(t api.WebhookAttempt) term.Row {
			result := term.Bad(t.Error)
			if t.Delivered {
				result = term.Good(strconv.Itoa(t.Status))
			}
			return term.Row{term.Ago(t.At.Time), fmt.Sprint(t.Sequence), string(t.EventType), cmp.Or(when(t.Try > 0, strconv.Itoa(t.Try)), "replay"),
				term.Millis(t.DurationMs), term.Ago(t.NextTryAt.Time), result}
		})
}

func (a *app) deadLettersCommand() *cobra.Command {
	var q client.DeadLetterQuery
	cmd := &cobra.Command{
		Use: "dead ID", Short: "List the events that a webhook ran out of tries for",
		Example: "  muster webhooks dead $ID",
		Args:    needs("ID"),
		RunE: a.withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			page, err := c.DeadLetters(cmd.Context(), args[0], q)
			if err != nil {
				return err
			}
			defer a.showNext(page.Next)
			return showList(a, page.Items, "No dead letters.", term.Row{"SEQUENCE", "TYPE", "TRIES", "FAILED", "ERROR"},
				func(d api.DeadLetter) term.Row {
					return term.Row{fmt.Sprint(d.Sequence), string(d.EventType), strconv.Itoa(d.Tries), term.Ago(d.FailedAt.Time), d.Error}
				})
		}),
	}
	cmd.Flags().IntVar(&q.Limit, "limit", 0, "the size of a page")
	cmd.Flags().StringVar(&q.Before, "before", "", "go on from an earlier page")
	return cmd
}

func (a *app) discardDeadLetter(cmd *cobra.Command, c *client.Client, args []string) error {
	sequence, err := strconv.ParseUint(args[1], 10, 64)
	if err != nil {
		return usagef("SEQUENCE is %q, and must be a number", args[1])
	}
	if err := c.DiscardDeadLetter(cmd.Context(), args[0], sequence); err != nil {
		return err
	}
	return a.show(map[string]uint64{"discarded": sequence}, func() { a.out.Linef("event %d is not a dead letter now", sequence) })
}

func (a *app) removeWebhook(cmd *cobra.Command, c *client.Client, args []string) error {
	if err := c.DeleteSubscription(cmd.Context(), args[0]); err != nil {
		return err
	}
	return a.show(map[string]string{"id": args[0], "status": "deleted"}, func() { a.out.Linef("%s is deleted", args[0]) })
}
