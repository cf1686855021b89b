package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/cli/gcpace"
	"github.com/muster/muster/internal/server/outbound/feed"
	"github.com/muster/muster/internal/text/term"
)

func init() { register(groupRun, (*app).benchCommand) }

// benchMode is what `muster bench` measures.
type benchMode string

const (
	benchLifecycle benchMode = "lifecycle"
	benchExit      benchMode = "exit"
	benchIdle      benchMode = "idle"
)

// benchFlags has the flags that only some modes take.
var benchFlags = map[string][]benchMode{
	"nodes": {benchLifecycle, benchIdle}, "agents": {benchLifecycle, benchIdle},
	"callers": {benchLifecycle}, "feeds": {benchLifecycle}, "webhook": {benchLifecycle}, "watch": {benchLifecycle},
}

func (a *app) benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure a running server",
		Long: `Measure a running server through its public API, in one of three modes:

  lifecycle  Callers spawn and release agents on simulated nodes, with stable_ms 0.
  exit       Real processes are killed on a real node, and timed until a NATS subscriber hears.
  idle       A simulated fleet only heartbeats, and half-way through loses all its links at once.

Each run makes a workspace of its own, so it needs the admin token of a 'muster serve'.
It removes that workspace at the end, which frees the disk that its log took.
The exit status is 1 if there was any error.`,
		Example: `  muster bench --data ./data --nodes 100 --callers 512 --for 10s --json
  muster bench --mode exit
  muster bench --mode idle --nodes 10000 --agents 200000 --for 1m`,
		Args: needs(),
	}
	var cfg bench.Config
	mode, span, flags := benchLifecycle, millis(10_000), cmd.Flags()
	choiceVar(cmd, &mode, "mode", "what to measure", benchLifecycle, benchExit, benchIdle)
	flags.Var(&span, "for", "how long to measure")
	flags.IntVar(&cfg.Nodes, "nodes", 100, "how many nodes to simulate")
	flags.IntVar(&cfg.Agents, "agents", 0, "how many agents stay on them for the whole run")
	flags.IntVar(&cfg.Callers, "callers", 64, "how many lifecycles are in progress at once")
	flags.IntVar(&cfg.Feeds, "feeds", 0, "how many subscribers follow the feed")
	flags.BoolVar(&cfg.Webhook, "webhook", false, "attach a webhook on loopback, which the server's --webhook-allow must cover")
	flags.StringVar(&cfg.Watch, "watch", "agent.exited", "the `type` of event that the feeds and the webhook get, or a pattern such as '*'")
	data := flags.String("data", "", "read the admin token from the server's data `directory`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg.For, cfg.Watch = span.duration(), strings.TrimSpace(cfg.Watch)
		if err := checkBench(cmd, mode, cfg); err != nil {
			return err
		}
		admin, err := a.conn.admin(*data, typed(flags, "data"))
		if err != nil {
			return err
		}
		if cfg.Server, err = a.clientConfig(admin); err != nil {
			return err
		}
		if len(cfg.Server.URLs) > 1 {
			return usagef("bench measures one server: give one URL")
		}
		gcpace.Start()
		cfg.Progress = func(doing string) { a.err.Linef("%s", term.Faint(doing)) }
		return needsAdmin(admin, a.bench(cmd.Context(), mode, cfg))
	}
	return cmd
}

func checkBench(cmd *cobra.Command, mode benchMode, cfg bench.Config) error {
	for _, name := range slices.Sorted(maps.Keys(benchFlags)) {
		if typed(cmd.Flags(), name) && !slices.Contains(benchFlags[name], mode) {
			return usagef("--%s has no meaning with --mode %s", name, mode)
		}
	}
	const mostConnections, mostAgents = 50_000, 10_000_000 // one address has few more ports to connect from
	for _, count := range []struct {
		flag               string
		value, least, most int
	}{
		{"nodes", cfg.Nodes, 1, mostConnections}, {"callers", cfg.Callers, 1, mostConnections},
		{"feeds", cfg.Feeds, 0, mostConnections}, {"agents", cfg.Agents, 0, mostAgents},
	} {
		if count.value < count.least || count.value > count.most {
			return usagef("--%s is %d, and must be from %d to %d", count.flag, count.value, count.least, count.most)
		}
	}
	if err := feed.CheckTypes("--watch", []string{cfg.Watch}); err != nil {
		return configError(err)
	}
	if cfg.For == 0 {
		return usagef("--for must be more than 0")
	}
	return nil
}

func (a *app) bench(ctx context.Context, mode benchMode, cfg bench.Config) error {
	if mode == benchExit {
		r, err := bench.MeasureExits(ctx, cfg)
		return showBench(a, r, r.Run, err, "exits=%d p50_ms=%g p99_ms=%g", r.Count, r.P50Ms, r.P99Ms)
	}
	fleet, err := bench.StartFleet(ctx, cfg)
	if err != nil {
		return err
	}
	defer fleet.Retire(ctx)
	if mode == benchIdle {
		r, err := fleet.MeasureIdle(ctx)
		return showBench(a, r, r.Run, err, "nodes=%d agents=%d server_mib=%g relink_ms=%g false_offline=%d", r.Nodes, r.Agents, r.ServerMiB, r.RelinkMs, r.FalseOffline)
	}
	r, err := fleet.MeasureLifecycles(ctx)
	heard := ""
	if cfg.Feeds > 0 || cfg.Webhook {
		heard = fmt.Sprintf(" feed_events=%d webhook_events=%d catch_up_ms=%g", r.FeedEvents, r.WebhookEvents, r.CatchUpMs)
	}
	return showBench(a, r, r.Run, err, "lifecycles_per_s=%g p50_ms=%g p99_ms=%g%s", r.PerSecond, r.P50Ms, r.P99Ms, heard)
}

// showBench prints the result of a run that came to its end, as JSON or as one line of figures.
func showBench[T any](a *app, result T, run bench.Run, err error, format string, figures ...any) error {
	if err == nil {
		err = a.show(result, func() { a.out.Linef(format+" errors=%d", append(figures, run.Errors)...) })
	}
	if err == nil && run.Errors > 0 {
		a.err.Linef("%s", term.Bad("The first error: "+run.FirstError))
		return statusFailed
	}
	return err
}
