package cli

import (
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/cli/gcpace"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/version"
)

func init() { register(groupRun, (*app).serveCommand) }

func (a *app) serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Long: `Run the server, with its log in DIR/log and its read models in DIR/projections.

The admin token makes workspaces, and the sealing key keeps secrets out of the
log. They come from MUSTER_ADMIN_TOKEN and MUSTER_SEAL_KEY, or from the files
that the flags name. Without those they are generated as DIR/admin-token and
DIR/seal-key. Back the sealing key up with the log.

With --nats the log is in an outside cluster, which any number of servers can
share. Each needs its own --data, and the same secrets: see 'muster cluster secrets'.`,
		Example: `  muster serve --data ./data
  muster serve --data /var/lib/muster --listen 0.0.0.0:7420 --lost-after never`,
		Args: needs(),
	}
	cfg := server.Config{Version: version.String()}
	var adminTokenFile, sealKeyFile string
	f := cmd.Flags()
	f.StringVar(&cfg.DataDir, "data", "", "the `directory` for the log and the read models")
	f.StringVar(&cfg.Listen, "listen", server.DefaultListen, "the `address` of the HTTP API; port 0 picks a free one")
	f.StringVar(&cfg.NATSListen, "nats-listen", "", "the `address` for NATS clients")
	f.StringVar(&adminTokenFile, "admin-token-file", "", "read the admin token from this `file`")
	f.StringVar(&sealKeyFile, "seal-key-file", "", "read the sealing key from this `file`")
	f.BoolVar(&cfg.ReplaceSealKey, "replace-seal-key", false, "accept a new sealing key, and give up the secrets that the old one sealed")
	f.BoolVar(&cfg.OpenSignup, "open-signup", false, "let anyone make a workspace, without the admin token")
	f.IntVar(&cfg.QueueSize, "queue-size", workspace.DefaultQueueSize, "how many spawns may wait to be written in a workspace before it is busy")
	network := addNetworkFlags(cmd, &cfg)
	capacity := addCapacityFlags(cmd, &cfg)
	policy := addPolicyFlags(cmd)
	webhookPolicy := addWebhookFlags(cmd)
	logger := a.addLogFlag(cmd, "info")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		const maxQueueSize = 1 << 20
		switch {
		case cfg.DataDir == "":
			return usagef("--data is missing: name a directory for the log")
		case cfg.QueueSize < 1 || cfg.QueueSize > maxQueueSize:
			return usagef("--queue-size is %d, and must be from 1 to %d", cfg.QueueSize, maxQueueSize)
		}
		if cfg.Policy, err = policy(); err != nil {
			return err
		}
		if err := capacity(); err != nil {
			return err
		}
		if err := network(); err != nil {
			return err
		}
		if cfg.Webhooks, err = webhookPolicy(); err != nil {
			return err
		}
		if cfg.AdminToken, err = givenSecret("admin-token", adminTokenFile); err != nil {
			return err
		}
		if cfg.SealKey, err = givenSecret("seal-key", sealKeyFile); err != nil {
			return err
		}
		crashBySignal()
		gcpace.Start()
		cfg.Log = logger()
		s, err := server.Start(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		select {
		case <-cmd.Context().Done():
			cfg.Log.Info().Msg("stopping")
		case <-s.Done():
		}
		return s.Stop()
	}
	return cmd
}

// givenSecret returns a secret from its variable or its file, or "" if there is neither.
func givenSecret(name, file string) (string, error) {
	value := os.Getenv(envName(name))
	switch {
	case file == "":
		return value, nil
	case value != "":
		return "", usagef("%s and --%s-file are both set: give one", envName(name), name)
	}
	return readSecret(file)
}

// addPolicyFlags adds the server's timers and gates, and returns what reads them.
func addPolicyFlags(cmd *cobra.Command) func() (*decide.Policy, error) {
	policy, f := decide.DefaultPolicy(), cmd.Flags()
	of := func(d time.Duration) *millis { return new(millis(d.Milliseconds())) }
	offline, lost, grace, accept, hold := of(policy.OfflineAfter), of(policy.LostAfter), of(policy.RestartGrace), of(policy.AcceptTimeout), of(policy.OutageHold)
	f.Var(offline, "offline-after", "how long a node may be without a link before it is offline")
	f.Var(millisOrNever{lost}, "lost-after", "how long a node may stay offline before its agents exit as lost, or never")
	f.Var(grace, "restart-grace", "how long nodes have to return after the server starts or stalls")
	f.Var(accept, "accept-timeout", "how long a node may ignore a dispatch before it is quarantined")
	f.Var(hold, "outage-hold", "what is added to --lost-after while most of the fleet is offline")
	silent := of(policy.ProvisionerTimeout)
	f.Var(silent, "provisioner-timeout", "how long a provisioner is healthy after its last heartbeat")
	f.IntVar(&policy.MaxDepth, "max-depth", policy.MaxDepth, "how many generations of owned helpers an agent may have")
	f.IntVar(&policy.MaxDescendants, "max-descendants", policy.MaxDescendants, "how many owned helpers and jobs an agent may have at once, theirs included")
	rights := f.String("agent-rights", "", "set to `own` to limit the token of every new agent and identity to itself and its descendants, whatever its harness says")
	oldest := f.StringSlice("min-node-version", nil, "give no work to nodes older than this `product/version`, such as muster/1.2.0 (repeatable)")

	return func() (*decide.Policy, error) {
		if *accept == 0 || silent.duration() < time.Second {
			return nil, usagef("--accept-timeout must be more than 0, and --provisioner-timeout at least 1s")
		}
		if policy.MaxDepth < 0 || policy.MaxDescendants < 0 {
			return nil, usagef("--max-depth and --max-descendants must be 0 or more")
		}
		if policy.OwnRights = *rights == string(events.RightsOwn); !policy.OwnRights && *rights != "" {
			return nil, usagef("--agent-rights is %.64q, and takes only own: leave it out to let each harness choose", *rights)
		}
		policy.ProvisionerTimeout = silent.duration()
		policy.OfflineAfter, policy.RestartGrace, policy.AcceptTimeout, policy.OutageHold = offline.duration(), grace.duration(), accept.duration(), hold.duration()
		policy.LostAfter = max(lost.duration(), decide.Never)
		policy.MinVersions = map[string]string{}
		for _, given := range *oldest {
			product, least, _ := strings.Cut(strings.TrimSpace(given), "/")
			if least = strings.TrimPrefix(least, "v"); product == "" || !semver.IsValid("v"+least) {
				return nil, usagef("--min-node-version is %q, and must be a product and a version, such as muster/1.2.0", given)
			}
			policy.MinVersions[product] = least
		}
		return &policy, nil
	}
}
