package cli

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/node"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/server"
	"github.com/muster/muster/internal/server/dashboard"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/version"
)

const (
	// devNode is the name of the node inside `muster dev`.
	devNode  = "local"
	freePort = "127.0.0.1:0"
)

// devFlags are the settings of `muster dev`.
type devFlags struct {
	listen, natsListen string
	node               nodeFlags
	webhooks           webhooks.Policy
	// workflow is that of --run, or nil.
	workflow *api.WorkflowInput
}

func (a *app) devCommand() *cobra.Command {
	var f devFlags
	cmd := &cobra.Command{
		Use:   "dev [-- COMMAND...]",
		Short: "Run a server, a workspace and a node in one, printing events",
		Long: `Run a server, a workspace and a node in one process, and print each event. Other
muster commands find it with no set-up. When it ends, it stops its agents and
keeps nothing.

Its harnesses are sh and every preset whose program is installed, such as claude.

With a command, it runs that as an agent, shows its output, and ends with its exit status.
With --run, it runs a workflow file as 'muster run' does, and ends with that.`,
		Example: `  muster dev
  muster dev -- sh -c 'sleep 3; echo done'
  muster dev --run ticket.toml --input ticket=T12
  muster dev --harness 'worker=python3 worker.py'`,
	}
	logger := a.addLogFlag(cmd, "error")
	flags := cmd.Flags()
	flags.SetInterspersed(false) // the command's flags are its own, with or without --
	flags.StringVar(&f.listen, "listen", "", "the `address` of the HTTP API (default "+server.DefaultListen+", or a free port if that is taken)")
	flags.StringVar(&f.natsListen, "nats-listen", freePort, "the `address` for NATS subscribers")
	f.node.addHarnessFlags(flags)
	flags.StringVar(&f.node.config, "config", "", "a node's TOML `file`, for its harnesses and tags")
	loadWorkflow := addDevRunFlags(cmd)
	webhookPolicy := addWebhookFlags(cmd, "127.0.0.0/8", "::1")

	cmd.RunE = func(cmd *cobra.Command, command []string) error {
		cfg, err := f.nodeConfig(command)
		if err != nil {
			return configError(err)
		}
		if f.workflow, err = loadWorkflow(cfg, command); err != nil {
			return err
		}
		if f.webhooks, err = webhookPolicy(); err != nil {
			return err
		}
		// A closed terminal or pipe must not end this process before its agents.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return a.runDev(ctx, f, cfg, command, logger())
	}
	return cmd
}

// nodeConfig gives the short harnesses the developer's environment, as a shell would.
func (f devFlags) nodeConfig(command []string) (node.Config, error) {
	cfg, err := nodeFlags{config: f.node.config}.load(func(string) bool { return false })
	if err != nil {
		return cfg, err
	}
	short, err := parseHarnesses(f.node.harnesses)
	if err != nil {
		return cfg, err
	}
	offered := map[string]harness.Harness{}
	if len(command) == 0 {
		if offered, err = allPresets(); err != nil {
			return cfg, err
		}
		maps.DeleteFunc(offered, func(_ string, h harness.Harness) bool {
			_, missing := h.Program()
			return missing != nil
		})
	}
	offered["sh"] = harness.Plain("sh")
	for name, h := range offered {
		if _, own := cfg.Harnesses[name]; !own && short[name].Command == nil {
			short[name] = h
		}
	}
	if len(command) > 0 {
		h := harness.Plain(command...)
		h.CloseStdin = true
		if err := h.Validate(commandHarness); err != nil {
			return cfg, err
		}
		short[commandHarness] = h
	}
	for name, h := range short {
		h.PassEnv, h.AllowEnv = []string{"*"}, []string{"*"}
		cfg.Harnesses[name] = h
	}
	cfg.Name, cfg.StopAgentsOnExit, cfg.Version = devNode, true, version.String()
	return cfg, f.node.addTrust(cfg.Harnesses)
}

func (a *app) runDev(interrupt context.Context, f devFlags, cfg node.Config, command []string, log zerolog.Logger) (err error) {
	// An interrupt stops the node. The server has to outlive that, to record the exits.
	ctx := context.WithoutCancel(interrupt)
	dir, err := os.MkdirTemp("", "muster-dev-")
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(os.RemoveAll(dir), err) }()

	srv, err := f.startServer(ctx, filepath.Join(dir, "server"), log)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(srv.Stop(), err) }()
	interrupt, giveUp := context.WithCancel(interrupt)
	go func() {
		<-srv.Done() // by itself, if its disk fails
		giveUp()
	}()
	workspace, err := devWorkspace(ctx, srv)
	if err != nil {
		return err
	}
	own, stays := workspace, len(command) == 0 && f.workflow == nil
	if stays {
		if own.Token, err = a.devKey(ctx, workspace); err != nil {
			return err
		}
	}
	c, err := a.clientFor(own)
	if err != nil {
		return err
	}
	defer c.Close()

	withdraw := a.announceDev(workspace)
	defer withdraw()
	if stays {
		a.greet(workspace, srv.NATSAddr(), cfg.Harnesses)
	}
	cfg.URLs, cfg.Token, cfg.DataDir, cfg.Log = []string{own.URL}, own.Token, filepath.Join(dir, "node"), log
	if f.workflow != nil {
		return a.runDevWorkflow(interrupt, c, cfg, *f.workflow)
	}
	return a.newDevRun(c, command).run(interrupt, cfg)
}

func (f devFlags) startServer(ctx context.Context, dir string, log zerolog.Logger) (*server.Server, error) {
	cfg := server.Config{DataDir: dir, Listen: f.listen, NATSListen: f.natsListen, Webhooks: f.webhooks, Version: version.String(), Log: log}
	srv, err := server.Start(ctx, cfg)
	if f.listen == "" && errors.Is(err, syscall.EADDRINUSE) {
		cfg.Listen = freePort
		return server.Start(ctx, cfg)
	}
	return srv, err
}

func devWorkspace(ctx context.Context, srv *server.Server) (contexts.Context, error) {
	c, err := client.New(client.Config{URLs: []string{srv.URL()}, Token: srv.AdminToken()})
	if err != nil {
		return contexts.Context{}, err
	}
	defer c.Close()
	created, err := c.CreateWorkspace(ctx, api.NewWorkspace{Name: devContext})
	return contexts.Context{URL: srv.URL(), Token: created.APIKey}, err
}

// devKey makes a key for dev's own use, so that it outlives a rotation of the one that it hands out.
func (a *app) devKey(ctx context.Context, workspace contexts.Context) (string, error) {
	c, err := a.clientFor(workspace)
	if err != nil {
		return "", err
	}
	defer c.Close()
	key, err := c.CreateKey(ctx, api.NewKey{Name: "muster-dev", Description: "muster dev follows the events with this, and ends if it does"})
	return key.Token, err
}

// announceDev lets other commands find this one. Where it cannot, the dev is still of use.
func (a *app) announceDev(workspace contexts.Context) (withdraw func()) {
	dir, err := a.conn.dir()
	if err == nil {
		withdraw, err = dir.Announce(workspace)
	}
	if err != nil {
		a.err.Linef("Other commands will not find this muster dev: %s", err)
		return func() {}
	}
	return withdraw
}

// greet shows commands that will reach this dev, whatever else is set up.
func (a *app) greet(workspace contexts.Context, nats string, harnesses map[string]harness.Harness) {
	muster := "muster"
	if chosen, _, _ := a.conn.resolve(); chosen != workspace {
		muster += " --context " + workspace.URL
	}
	names := slices.Sorted(maps.Keys(harnesses))
	a.err.Linef("muster dev is at %s, with the harnesses: %s. Ctrl-C stops it.", workspace.URL, strings.Join(names, ", "))
	if at := slices.IndexFunc(names, func(name string) bool { return harnesses[name].Interactive() }); at >= 0 {
		a.err.Linef("  Try:              %s spawn %s --name w1 && %s prompt w1 'What is in this folder?'", muster, names[at], muster)
	} else {
		a.err.Linef("  Try:              %s spawn sh --name w1 -- -c 'sleep 30'", muster)
	}
	a.err.Linef("  Dashboard:        %s%s (sign in with what `%s context token` prints)", workspace.URL, dashboard.Path, muster)
	if nats != "" {
		a.err.Linef("  NATS:             nats://%s", nats)
	}
	a.err.Linef("  For other tools:  export MUSTER_URL=%s MUSTER_TOKEN=$(%s context token)", workspace.URL, muster)
}

func init() { register(groupRun, (*app).devCommand) }
