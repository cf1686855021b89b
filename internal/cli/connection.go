package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/muster/muster/client"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/cli/contexts"
	"github.com/muster/muster/internal/text/term"
	"github.com/muster/muster/internal/text/textfile"
)

const (
	// devContext is the name under which a running `muster dev` is found.
	devContext = "dev"
	// defaultRetryFor outlasts a takeover plus an election in NATS.
	defaultRetryFor = 15 * time.Second
	// retryNoticeEvery keeps a long outage from filling the screen.
	retryNoticeEvery = 30 * time.Second
)

// connection holds the flags that say which server to call, and as whom.
type connection struct {
	flags                                      *pflag.FlagSet
	url, tokenFile, caFile, context, configDir string
	retryFor                                   millis
}

func (c *connection) addFlags(flags *pflag.FlagSet) {
	c.flags, c.retryFor = flags, millis(defaultRetryFor.Milliseconds())
	flags.StringVar(&c.url, "url", "", "the server, or several separated by commas (default "+client.DefaultURL+")")
	flags.StringVar(&c.tokenFile, "token-file", "", "read the token from a `file`, in place of MUSTER_TOKEN")
	flags.StringVar(&c.caFile, "ca-file", "", "also trust the certificate authorities in a PEM `file`")
	flags.StringVar(&c.context, "context", "", "use a saved context, by `name`")
	flags.StringVar(&c.configDir, "config-dir", "", "the `directory` of saved contexts (default muster in the user's config directory)")
	flags.Var(&c.retryFor, "retry-for", "how long to keep trying a server that is down or busy")
}

// dir is where contexts are kept.
func (c *connection) dir() (contexts.Dir, error) {
	if c.configDir != "" {
		return contexts.Dir(c.configDir), nil
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return "", usagef("there is nowhere to keep contexts (%w): set MUSTER_CONFIG_DIR", err)
	}
	return contexts.Dir(filepath.Join(base, "muster")), nil
}

// given returns what the flags and the environment say by themselves.
func (c *connection) given() (contexts.Context, error) {
	given := contexts.Context{URL: c.url, Token: strings.TrimSpace(os.Getenv("MUSTER_TOKEN")), CAFile: c.caFile}
	if c.tokenFile == "" {
		return given, nil
	}
	var err error
	given.Token, err = readSecret(c.tokenFile)
	return given, err
}

// resolve chooses the server and token, and names the context if they are from
// one. A saved token is only ever sent to the URL that it was saved with.
func (c *connection) resolve() (chosen contexts.Context, name string, err error) {
	if typed(c.flags, "context") {
		if typed(c.flags, "url") || typed(c.flags, "token-file") {
			return chosen, "", usagef("--context has its own URL and token: leave out --url and --token-file")
		}
		return c.named(c.context)
	}
	given, err := c.given()
	if err != nil {
		return given, "", err
	}
	if given.URL == "" && given.Token == "" {
		if chosen, name, err = c.named(c.context); err != nil || name != "" {
			return chosen, name, err
		}
	}
	if given.URL != "" && given.Token == "" {
		if dev, name, _ := c.named(strings.TrimRight(given.URL, "/")); name == devContext {
			return dev, name, nil
		}
	}
	given.URL = cmp.Or(given.URL, client.DefaultURL)
	return given, "", nil
}

func (c *connection) resolveWithToken() (contexts.Context, error) {
	chosen, _, err := c.resolve()
	if err == nil && chosen.Token == "" {
		err = usagef("no token for %s: set MUSTER_TOKEN, pass --context, or start 'muster dev'", chosen.URL)
	}
	return chosen, err
}

// named finds a context, or a running dev by its URL. With no name it takes the
// current context, else the oldest dev, else none.
func (c *connection) named(name string) (contexts.Context, string, error) {
	dir, err := c.dir()
	if err != nil {
		if name == "" {
			err = nil // with no home, there is no context to find
		}
		return contexts.Context{}, "", err
	}
	saved, err := dir.Load()
	if err != nil {
		return contexts.Context{}, "", err
	}
	name = cmp.Or(name, saved.Current)
	if found, ok := saved.Contexts[name]; ok {
		found.CAFile = cmp.Or(c.caFile, found.CAFile)
		return found, name, nil
	}
	for _, dev := range dir.Devs() {
		if name == "" || name == devContext || name == dev.URL {
			return dev, devContext, nil
		}
	}
	switch name {
	case "":
		return contexts.Context{}, "", nil
	case devContext:
		return contexts.Context{}, "", usagef("no 'muster dev' is running")
	}
	return contexts.Context{}, "", noSuchContext(name)
}

func noSuchContext(name string) error {
	return usagef("no context is named %q: 'muster context list' shows them", name)
}

func readSecret(path string) (string, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return "", usageError{err}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", usagef("%s is empty, and should hold a token", path)
	}
	return text, nil
}

// trust returns a TLS config that adds a file's authorities to the system's, or nil for no file.
func trust(caFile string) (*tls.Config, error) {
	if caFile == "" {
		return nil, nil
	}
	pem, err := textfile.Read(caFile)
	if err != nil {
		return nil, usageError{err}
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if !roots.AppendCertsFromPEM([]byte(pem)) {
		return nil, usagef("%s holds no certificate in PEM form", caFile)
	}
	return &tls.Config{RootCAs: roots}, nil
}

// client returns a client for the chosen server.
func (a *app) client() (*client.Client, error) {
	chosen, err := a.conn.resolveWithToken()
	if err != nil {
		return nil, err
	}
	return a.clientFor(chosen)
}

func (a *app) clientFor(chosen contexts.Context) (*client.Client, error) {
	cfg, err := a.clientConfig(chosen)
	if err != nil {
		return nil, err
	}
	c, err := client.New(cfg)
	if err != nil {
		return nil, usagef("%s", fault.From(err).Message)
	}
	return c, nil
}

func (a *app) clientConfig(chosen contexts.Context) (client.Config, error) {
	tlsConfig, err := trust(chosen.CAFile)
	var noticed atomic.Pointer[time.Time]
	return client.Config{
		URLs:     strings.Split(chosen.URL, ","),
		Token:    chosen.Token,
		TLS:      tlsConfig,
		RetryFor: cmp.Or(a.conn.retryFor.duration(), -1),
		OnRetry: func(err error, delay time.Duration) {
			if last := noticed.Load(); delay > 0 && (last == nil || time.Since(*last) > retryNoticeEvery) {
				noticed.Store(new(time.Now()))
				a.err.Linef("%s", term.Warn(fault.From(err).Message+"; trying again"))
			}
		},
	}, err
}

// withClient is the RunE of a command that calls the server.
func (a *app) withClient(run func(cmd *cobra.Command, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.client()
		if err != nil {
			return err
		}
		defer c.Close()
		if a.at != nil {
			c = c.At(*a.at)
		}
		return run(cmd, c, args)
	}
}
