package node

import (
	"cmp"
	"crypto/tls"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/node/harness"
	"github.com/muster/muster/internal/node/proc"
	"github.com/muster/muster/internal/text/names"
)

// Never is the LostAfter that asks the server not to give up on the node's agents.
const Never = harness.Never

const (
	defaultHeartbeat   = 5 * time.Second
	minHeartbeat       = 10 * time.Millisecond
	beatsBeforeStop    = 3
	defaultCheckEvery  = 30 * time.Second
	defaultLogCapBytes = 16 << 20
)

// Config is how a node runs. A zero value means the default.
type Config struct {
	// URLs are servers of one cluster, tried in turn.
	URLs []string
	// Token is a workspace key, an enrolment token or a node token. A node that has enrolled needs none.
	Token string
	TLS   *tls.Config
	// CAPEM has the authorities that TLS trusts beside the system's. Agents are given them.
	CAPEM string
	// Name defaults to the name that the node enrolled under, or else to the host's.
	Name    string
	DataDir string

	Harnesses map[string]harness.Harness
	Repos     map[string]Repo
	Tags      []string
	RepoKeys  []string
	// MaxAgents is 0 for no limit.
	MaxAgents int

	Heartbeat time.Duration
	// CheckEvery is how often each harness is checked.
	CheckEvery time.Duration
	// StopAfter is how long agents may run while the node is cut off. 0 is for ever.
	StopAfter time.Duration
	// LostAfter replaces the server's --lost-after for this node.
	LostAfter time.Duration
	// LogCapBytes bounds each agent's log on disk.
	LogCapBytes int64

	// StopAgentsOnExit makes Run stop the agents before it returns. Otherwise they run on.
	StopAgentsOnExit bool
	// ShimCommand runs shim.Main on the directory appended to it. The default is this program and "shim".
	ShimCommand []string
	Version     string
	Log         zerolog.Logger

	// uptime replaces proc.Uptime in tests.
	uptime func() time.Duration
}

func invalid(format string, args ...any) error {
	return fault.New(fault.InvalidRequest, format, args...)
}

// complete checks the config and fills in its defaults.
func (c Config) complete() (Config, error) {
	switch {
	case len(c.URLs) == 0:
		return c, invalid("the node needs its server's URL: set MUSTER_URL or --url")
	case c.DataDir == "":
		return c, invalid("the node needs a data directory: set --data")
	case c.MaxAgents < 0 || c.CheckEvery < 0 || c.StopAfter < 0 || c.LogCapBytes < 0 || c.LostAfter < Never:
		return c, invalid("max_agents, check_every, stop_after, lost_after and log_cap cannot be negative")
	case c.Heartbeat != 0 && c.Heartbeat < minHeartbeat:
		return c, invalid("heartbeat is %s, and must be at least %s", c.Heartbeat, minHeartbeat)
	case c.LostAfter > 0 && c.StopAfter >= c.LostAfter:
		return c, invalid("stop_after (%s) must be shorter than lost_after (%s), or agents would still run when they are called lost", c.StopAfter, c.LostAfter)
	}
	c.URLs = slices.Clone(c.URLs)
	for i, raw := range c.URLs {
		c.URLs[i] = strings.TrimRight(strings.TrimSpace(raw), "/")
		if u, err := url.Parse(c.URLs[i]); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return c, invalid("%q is not a server's URL: write it as http://HOST:PORT or https://HOST", raw)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Harnesses)) {
		if err := c.Harnesses[name].Validate(name); err != nil {
			return c, err
		}
	}
	var err error
	if c.Repos, err = completeRepos(c.Repos); err != nil {
		return c, err
	}
	// The server would refuse these at every registration.
	for field, list := range map[string][]string{"tags": c.Tags, "repo_keys": c.RepoKeys} {
		if _, err := names.CleanAll(field, list); err != nil {
			return c, err
		}
	}
	c.Token, c.Name = strings.TrimSpace(c.Token), strings.TrimSpace(c.Name)
	c.Heartbeat = cmp.Or(c.Heartbeat, defaultHeartbeat)
	if c.StopAfter > 0 { // Answers to heartbeats are how the node knows that it is not cut off.
		c.Heartbeat = max(min(c.Heartbeat, c.StopAfter/beatsBeforeStop), minHeartbeat)
	}
	c.CheckEvery = cmp.Or(c.CheckEvery, defaultCheckEvery)
	c.LogCapBytes = cmp.Or(c.LogCapBytes, defaultLogCapBytes)
	if c.uptime == nil {
		c.uptime = proc.Uptime
	}
	// Each harness's directory is made absolute, because the node's own working directory can be deleted and made
	// again.
	c.Harnesses = maps.Clone(c.Harnesses)
	for name, h := range c.Harnesses {
		var err error
		if h.Cwd, err = filepath.Abs(h.Cwd); err != nil {
			return c, invalid("the node's working directory is gone (%v): start it in another, or give the harness %q a cwd", err, name)
		}
		c.Harnesses[name] = h
	}
	if len(c.ShimCommand) == 0 {
		self, err := os.Executable()
		if err != nil {
			return c, err
		}
		c.ShimCommand = []string{self, "shim"}
	}
	return c, nil
}
