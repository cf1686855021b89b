package confinement_test

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/testing/rig"
)

// mcp runs `muster mcp` with a token, and returns its session and the names of its tools.
func (f fleet) mcp(token string) (session *sdk.ClientSession, tools []string) {
	f.t.Helper()
	cmd := exec.CommandContext(f.Context(), rig.Binary(f.t), "mcp")
	cmd.Dir, cmd.Env = f.Dir, append(f.Environ(), "MUSTER_URL="+f.Server.URL, "MUSTER_TOKEN="+token)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(f.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	must(f.t, err)
	f.t.Cleanup(func() { session.Close() })
	for tool, err := range session.Tools(f.Context(), nil) {
		must(f.t, err)
		tools = append(tools, tool.Name)
	}
	slices.Sort(tools)
	return session, tools
}

func TestTheMCPToolsAreThoseThatTheTokenMayUse(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	observer, err := f.Client.CreateObserverToken(f.Context(), api.NewObserverToken{Name: "watcher", Scopes: []string{api.ScopeAgents}})
	must(t, err)
	if _, tools := f.mcp(observer.Token); !slices.Equal(tools, []string{"agents", "wait", "why"}) {
		t.Errorf("an observer has the tools %q", tools)
	}

	key, err := f.Client.CreateKey(f.Context(), api.NewKey{Name: "stopper", Scopes: []string{api.ScopeRelease, api.ScopeAgents, api.ScopeActivity}})
	must(t, err)
	if _, tools := f.mcp(key.Token); !slices.Equal(tools, []string{"agents", "cancel_job", "release", "wait", "why"}) {
		t.Errorf("a narrow key has the tools %q", tools)
	}

	stranger := f.spawn(f.Client, f.script("alien", "wide", ""))
	session, tools := f.mcp(f.spawn(f.Client, f.script("me", "own", "")).token)
	if _, all := f.mcp(f.Key); len(all) != 12 || !slices.Equal(tools, all) {
		t.Errorf("an agent with own rights has the tools %q, and the key has %q", tools, all)
	}
	for _, c := range []struct{ tool, input, want string }{
		{"nodes", `{}`, `"own"`},
		{"spawn", `{"name":"helper","harness":"sh","args":["-c","echo hello; sleep 600"],"stable_ms":0}`, `"status":"completed"`},
		{"run_job", `{"key":"sum","harness":"sh","args":["-c","echo $((6*7)) >$MUSTER_RESULT"]}`, `"result":"42`},
		{"wait", `{"handle":"sum"}`, `"result":"42`},
		{"agents", `{}`, `"helper"`},
		{"release", `{"agent":"helper"}`, `"confirmed":true`},
		{"logs", `{"agent":"helper"}`, `"text":`},
		{"why", `{"subject":"helper"}`, `released`},
		{"release", `{"agent":"alien"}`, `agent_not_found`},
	} {
		result, err := session.CallTool(f.Context(), &sdk.CallToolParams{Name: c.tool, Arguments: json.RawMessage(c.input)})
		must(t, err)
		got, err := json.Marshal(result.StructuredContent)
		must(t, err)
		if !strings.Contains(string(got), c.want) || strings.Contains(string(got), stranger.id) || result.IsError != (c.want == "agent_not_found") {
			t.Errorf("%s %s gave %s, want %s", c.tool, c.input, got, c.want)
		}
	}
}
