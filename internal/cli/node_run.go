package cli

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/text/textfile"
	"github.com/muster/muster/internal/version"
)

// nodeFlags are the settings of `node run` that the command line can lay over its config file.
type nodeFlags struct {
	config, name, data                          string
	harnesses, trust, tags, repoKeys            []string
	maxAgents                                   int
	logCapMB                                    int32
	heartbeat, checkEvery, stopAfter, lostAfter millis
	stopAgents                                  bool
}

func (a *app) runNodeCommand() *cobra.Command {
	var f nodeFlags
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run agents on this machine",
		Long: `Run agents on this machine. The node dials out to the server, so it needs no open port.

At its first start it needs MUSTER_TOKEN: a token from 'muster node enrol', or a
workspace key. It then keeps a credential of its own in --data.

Agents outlive this process, and the next one with the same --data takes them back.`,
		Example: `  muster node run --name box --data ~/.muster-node --harness claude --harness 'worker=python3 worker.py'
  muster node run --config node.toml`,
		Args: needs(),
	}
	logger := a.addLogFlag(cmd, "info")
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "a TOML `file` with these settings and richer harnesses; flags override it")
	flags.StringVar(&f.name, "name", "", "the node's `name` (default the one it enrolled under, else the host's)")
	flags.StringVar(&f.data, "data", "", "the `directory` for its credential, agents and logs")
	f.addHarnessFlags(flags)
	flags.StringSliceVar(&f.tags, "tag", nil, "a `tag` that spawns can ask for (repeatable)")
	flags.StringSliceVar(&f.repoKeys, "repo-key", nil, "the `key` of a repository that is checked out here (repeatable)")
	flags.IntVar(&f.maxAgents, "max-agents", 0, "the most agents at once (default no limit)")
	flags.Int32Var(&f.logCapMB, "log-cap-mb", 0, "the most of each agent's output to keep, in MiB (default 16)")
	flags.Var(&f.heartbeat, "heartbeat", "the time between heartbeats (default 5s)")
	flags.Var(&f.checkEvery, "check-every", "the time between checks of each harness (default 30s)")
	flags.Var(&f.stopAfter, "stop-after", "stop the agents after this long without a server (default never)")
	flags.Var(millisOrNever{&f.lostAfter}, "lost-after", "have the server give up the agents after this long offline, or never (default the server's)")
	flags.BoolVar(&f.stopAgents, "stop-agents", false, "stop the agents when this process is told to stop")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := f.load(flags.Changed)
		if err == nil {
			err = a.connectNode(&cfg)
		}
		if err == nil {
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // A log reader that has gone must not end the node.
			cfg.Version, cfg.Log = version.String(), logger()
			crashBySignal()
			err = node.Run(cmd.Context(), cfg)
		}
		return configError(err)
	}
	return cmd
}

// addHarnessFlags adds the flags that say what may run, and where it is trusted.
func (f *nodeFlags) addHarnessFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.harnesses, "harness", nil, "allow a preset such as claude, or a command as `NAME=COMMAND` (repeatable)")
	flags.StringArrayVar(&f.trust, "trust", nil, "have agents trust this `folder` and those within it (repeatable)")
}

// configError makes a node's complaint about its settings an error of usage.
func configError(err error) error {
	if errors.Is(err, fault.InvalidRequest) {
		return usagef("%s", strings.Replace(err.Error(), string(fault.InvalidRequest)+": ", "", 1))
	}
	return err
}

// load reads the config file, and lays over it each flag that was given.
func (f nodeFlags) load(given func(flag string) bool) (cfg node.Config, err error) {
	if f.config != "" {
		if cfg, err = node.LoadConfig(f.config); err != nil {
			return cfg, err
		}
	}
	override(given("name"), &cfg.Name, f.name)
	override(given("data"), &cfg.DataDir, f.data)
	override(given("tag"), &cfg.Tags, trimEach(f.tags))
	override(given("repo-key"), &cfg.RepoKeys, trimEach(f.repoKeys))
	override(given("max-agents"), &cfg.MaxAgents, f.maxAgents)
	override(given("log-cap-mb"), &cfg.LogCapBytes, int64(f.logCapMB)<<20)
	override(given("heartbeat"), &cfg.Heartbeat, f.heartbeat.duration())
	override(given("check-every"), &cfg.CheckEvery, f.checkEvery.duration())
	override(given("stop-after"), &cfg.StopAfter, f.stopAfter.duration())
	override(given("lost-after"), &cfg.LostAfter, max(f.lostAfter.duration(), node.Never))
	cfg.StopAgentsOnExit = f.stopAgents

	short, err := parseHarnesses(f.harnesses)
	all := map[string]harness.Harness{}
	maps.Copy(all, cfg.Harnesses)
	maps.Copy(all, short)
	cfg.Harnesses = all
	return cfg, cmp.Or(err, f.addTrust(all))
}

// addTrust lists the folders of --trust in every harness.
func (f nodeFlags) addTrust(harnesses map[string]harness.Harness) error {
	for _, folder := range f.trust {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return usagef("--trust: %q is not a folder", folder)
		}
	}
	for name, h := range harnesses {
		h.Trust = slices.Concat(h.Trust, f.trust)
		harnesses[name] = h
	}
	return nil
}

func override[T any](given bool, setting *T, value T) {
	if given {
		*setting = value
	}
}

func parseHarnesses(shortForms []string) (map[string]harness.Harness, error) {
	parsed := map[string]harness.Harness{}
	for _, short := range shortForms {
		name, h, err := harness.Parse(short)
		if err != nil {
			return nil, err
		}
		if _, twice := parsed[name]; twice {
			return nil, usagef("--harness gives %q twice", name)
		}
		parsed[name] = h
	}
	return parsed, nil
}

// connectNode takes a context only when one is named. A daemon must not move to
// another workspace because its user ran `muster context use`.
func (a *app) connectNode(cfg *node.Config) (err error) {
	var chosen contexts.Context
	if a.conn.context != "" {
		chosen, _, err = a.conn.resolve()
	} else {
		chosen, err = a.conn.given()
	}
	if err != nil {
		return err
	}
	override(len(cfg.URLs) == 0, &cfg.URLs, []string{client.DefaultURL})
	override(chosen.URL != "", &cfg.URLs, trimEach(strings.Split(chosen.URL, ",")))
	cfg.Token = chosen.Token
	if cfg.TLS, err = trust(chosen.CAFile); err == nil && chosen.CAFile != "" {
		cfg.CAPEM, err = textfile.Read(chosen.CAFile)
	}
	return err
}
