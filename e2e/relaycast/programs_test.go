// Package relaycast_test runs Relay's published brokers, SDK, CLI and factory
// against a real muster. They are pinned in package.json, and ./install fetches them.
package relaycast_test

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster/muster/api"
	"github.com/muster/muster/client"
	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/testing/rig"
)

const programsVariable = "MUSTER_RELAY_PROGRAMS"

// stubs are the harnesses. Each agent leaves its pid in NAME.pid, and what is typed to it in NAME.in.
var stubs = map[string]string{
	"stub":  healthy,
	"codex": `[ "$1" = --version ] && exit 0; ` + healthy, // the factory's command line takes only names that it knows
	"dies":  `exit 3`,
	"brief": `sleep 1`,
	// A broker starts codex only if Relay's MCP server answers, for which this stands in.
	"mcp": `while read -r line; do id=$(echo "$line" | sed -n 's/.*"id":\([^,}]*\).*/\1/p'); [ -z "$id" ] ||
		echo '{"jsonrpc":"2.0","id":'$id',"result":{"protocolVersion":"2024-11-05","tools":[{"name":"send_dm"},{"name":"post_message"},{"name":"check_inbox"}]}}'; done`,
}

const healthy = `echo $$ >"$HOME/$RELAY_AGENT_NAME.pid"; echo '->pty:ready'; exec tee -a "$HOME/$RELAY_AGENT_NAME.in"`

// fleet is a workspace on a real server, and the installed programs.
type fleet struct {
	*rig.Workspace
	modules string
}

func start(t *testing.T, serveFlags ...string) fleet {
	t.Helper()
	programs := os.Getenv(programsVariable)
	if programs == "" {
		t.Skipf("skipping Relay's real programs: set %s=$(e2e/relaycast/install), which needs npm on Linux x64", programsVariable)
	}
	t.Parallel()
	f := fleet{rig.Start(t, serveFlags...), filepath.Join(programs, "node_modules")}
	f.check(os.Mkdir(f.Path("stubs"), 0o700))
	for name, script := range stubs {
		f.check(os.WriteFile(f.Path("stubs/"+name), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return f
}

func (f fleet) check(err error) {
	f.T.Helper()
	if err != nil {
		f.T.Fatal(err)
	}
}

// program prepares one of Relay's. Each falls back to a hosted service without its
// own variable, and reports telemetry unless told not to, so all get all of these.
func (f fleet) program(path string, args ...string) *rig.Process {
	p := f.Command(args...)
	p.Program = path
	p.Env = append(p.Env,
		"AGENT_RELAY_TELEMETRY_DISABLED=1", "DO_NOT_TRACK=1", "AGENT_RELAY_SKIP_UPDATE_CHECK=1", "NO_COLOR=1",
		"RELAYCAST_BASE_URL="+f.Server.URL, "RELAY_BASE_URL="+f.Server.URL, "RELAYCAST_WS_URL=ws"+strings.TrimPrefix(f.Server.URL, "http"),
		"RELAY_WORKSPACE_KEY="+f.Key)
	return p
}

// broker starts version 12 or 9, and waits until it is online.
func (f fleet) broker(version int, name string, env ...string) *rig.Process {
	f.T.Helper()
	nameFlag := map[int]string{12: "--instance-name", 9: "--name"}[version]
	_, port, _ := net.SplitHostPort(f.FreeAddress())
	p := f.program(filepath.Join(f.modules, "broker-"+strconv.Itoa(version), "bin/agent-relay-broker"), "init", nameFlag, name, "--api-port", port, "--persist")
	p.Env = slices.Concat(p.Env, []string{
		"PATH=" + f.Path("stubs") + ":/usr/bin:/bin", "AGENT_RELAY_NODE_HARNESSES=stub,codex,dies,brief", "AGENT_RELAY_BROKER_LOG=stderr", "RUST_LOG=warn",
		"AGENT_RELAY_MCP_COMMAND=" + f.Path("stubs/mcp"),
	}, env)
	p.Start()
	f.Await(client.EventQuery{Types: []events.Type{events.TypeNodeOnline}, Node: name})
	return p
}

// node runs a JavaScript file to its end, and returns what it printed.
func (f fleet) node(file string, args ...string) string {
	f.T.Helper()
	p := f.program("node", append([]string{"--experimental-websocket", file}, args...)...)
	p.Env = append(p.Env, "MODULES="+f.modules)
	result := p.Run()
	if result.Status != 0 {
		f.T.Fatalf("%s ended with status %d", p, result.Status)
	}
	return result.Stdout
}

// script runs one of testdata, which makes its own assertions.
func (f fleet) script(name string, args ...string) {
	f.T.Helper()
	path, err := filepath.Abs(filepath.Join("testdata", name))
	f.check(err)
	if out := f.node(path, args...); !strings.HasSuffix(out, "done\n") {
		f.T.Fatalf("%s stopped short", name)
	}
}

func (f fleet) spawn(in api.SpawnInput) client.Spawned {
	f.T.Helper()
	spawned, err := f.Client.Spawn(f.Context(), in, nil)
	f.check(err)
	return spawned
}

func (f fleet) pid(agent string) (pid int) {
	f.T.Helper()
	f.Eventually(agent+" to write its pid", func() bool {
		text, _ := os.ReadFile(f.Path(agent + ".pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	return pid
}

func (f fleet) awaitTyped(agent, text string) {
	f.T.Helper()
	f.Eventually(agent+" to be typed "+text, func() bool {
		typed, _ := os.ReadFile(f.Path(agent + ".in"))
		return strings.Contains(string(typed), text)
	})
}

// exits returns the reasons of the exits so far, by the agent's name.
func (f fleet) exits() map[string][]events.ExitReason {
	reasons := map[string][]events.ExitReason{}
	for _, e := range f.Events(events.TypeAgentExited) {
		exit := e.Data.(*events.AgentExited)
		reasons[exit.AgentName] = append(reasons[exit.AgentName], exit.Reason)
	}
	return reasons
}
