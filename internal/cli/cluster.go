package cli

import (
	"crypto/rand"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/storage/natsauth"
)

func init() { register(groupRun, (*app).clusterCommand) }

func (a *app) clusterCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "cluster", Short: "Set up a cluster"}
	cmd.AddCommand(&cobra.Command{
		Use:   "secrets",
		Short: "Print new secrets for a cluster, as environment variables",
		Long: `Print new secrets for a cluster, as environment variables. Nothing is stored or sent.

Every muster server needs those that begin with MUSTER_, and every NATS server
those that begin with NATS_.`,
		Example: "  (umask 077; muster cluster secrets > .env)",
		Args:    needs(), RunE: a.printClusterSecrets,
	})
	return cmd
}

func (a *app) printClusterSecrets(*cobra.Command, []string) error {
	identity, err := natsauth.NewIdentity()
	if err != nil {
		return err
	}
	lines := append([]string{
		"MUSTER_ADMIN_TOKEN=" + rand.Text(),
		"MUSTER_SEAL_KEY=" + rand.Text(),
		"MUSTER_NATS_SEED=" + identity.Seed,
		// NATS reads a variable that starts with a digit as a number.
		"NATS_ROUTE_PASSWORD=r" + rand.Text(),
	}, identity.Variables()...)
	values := map[string]string{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, "=")
		values[name] = value
	}
	return a.show(values, func() {
		for _, line := range lines {
			a.out.Linef("%s", line)
		}
	})
}
