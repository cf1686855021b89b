package cli

import (
	"net/netip"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/server/outbound/webhooks"
)

// addWebhookFlags adds the server's flags for deliveries, and returns what reads
// them. The networks in allowed are allowed whatever the flags say.
func addWebhookFlags(cmd *cobra.Command, allowed ...string) func() (webhooks.Policy, error) {
	policy, f := webhooks.DefaultPolicy(), cmd.Flags()
	allow := f.StringSlice("webhook-allow", nil, "let webhooks reach this private `network` or address, such as 10.0.0.0/8 (repeatable)")
	f.DurationSliceVar(&policy.Retries, "webhook-retries", policy.Retries, "the `waits` between the tries of a webhook's event")
	f.DurationVar(&policy.Timeout, "webhook-timeout", policy.Timeout, "how long a webhook's endpoint has to answer")
	f.DurationVar(&policy.StallAfter, "webhook-stall-after", policy.StallAfter, "how long a webhook's NATS consumer may withhold an event before it is made again")

	return func() (webhooks.Policy, error) {
		const longestWait = 30 * 24 * time.Hour
		switch {
		case policy.Timeout <= 0:
			return policy, usagef("--webhook-timeout must be more than 0")
		case policy.StallAfter < time.Second:
			return policy, usagef("--webhook-stall-after must be at least 1s")
		case slices.Min(policy.Retries) <= 0 || slices.Max(policy.Retries) > longestWait:
			return policy, usagef("each of --webhook-retries must be more than 0, and at most %s", longestWait)
		}
		for _, given := range slices.Concat(allowed, trimEach(*allow)) {
			network, err := netip.ParsePrefix(given)
			if addr, notAddr := netip.ParseAddr(given); notAddr == nil {
				network, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
			}
			if err != nil {
				return policy, usagef("--webhook-allow is %q, and must be a network such as 10.0.0.0/8, or an address", given)
			}
			policy.Allow = append(policy.Allow, network)
		}
		return policy, nil
	}
}
