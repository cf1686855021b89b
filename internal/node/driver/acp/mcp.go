package acp

import (
	"strings"

	sdk "github.com/coder/acp-go-sdk"
)

// mcpServers offers the agent `muster mcp`, if its harness says so. An agent may start a
// server with none of its own environment, so the variables by which it reaches muster are named here.
func (c *client) mcpServers() []sdk.McpServer {
	if !c.options.MCP {
		return []sdk.McpServer{}
	}
	server := &sdk.McpServerStdio{Name: "muster", Args: []string{"mcp"}}
	for _, entry := range c.pipes.Env {
		switch name, value, _ := strings.Cut(entry, "="); name {
		case "MUSTER_BIN":
			server.Command = value
		case "MUSTER_URL", "MUSTER_TOKEN", "MUSTER_CA_FILE", "MUSTER_LAUNCH",
			"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR":
			server.Env = append(server.Env, sdk.EnvVariable{Name: name, Value: value})
		}
	}
	return []sdk.McpServer{{Stdio: server}}
}
