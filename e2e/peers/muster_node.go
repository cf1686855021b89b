package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
)

// musterRunner runs processes with a server and one real node, both with their default settings.
type musterRunner struct {
	*site
	program  string
	terminal bool
}

// envelope is what muster wraps its answers in.
type envelope[T any] struct{ Data T }

func (m musterRunner) boot(ctx context.Context) error {
	m.token = rand.Text() + rand.Text()
	cmd := m.command([]string{"MUSTER_ADMIN_TOKEN=" + m.token}, m.program, "serve", "--data", "server", "--listen", net.JoinHostPort(loopback, m.port))
	if err := m.launch(ctx, cmd, func(ctx context.Context) error { return getOK(ctx, m.url()+"/readyz") }); err != nil {
		return err
	}
	created, err := call[envelope[struct {
		Key string `json:"api_key"`
	}]](ctx, m.site, http.MethodPost, "/v1/workspaces", `{"name": "peer"}`)
	if err != nil {
		return err
	}
	m.token = created.Data.Key
	if err := m.bootNode(ctx); err != nil {
		return err
	}
	return m.follow(ctx, "/v1/events?type=agent.exited", m.readEvent)
}

func (m musterRunner) bootNode(ctx context.Context) error {
	args := []string{"node", "run", "--name", "n", "--data", "node", "--harness", "sh=/bin/sh"}
	if m.terminal { // Only a file can ask for one.
		const config = "[harness.sh]\ncommand = '/bin/sh'\nallow_args = true\nterminal = true\nready = 'alive'\n"
		if err := os.WriteFile(filepath.Join(m.dir, "node.toml"), []byte(config), 0o600); err != nil {
			return err
		}
		args = append(args[:len(args)-2], "--config", "node.toml")
	}
	type node struct {
		Live bool `json:"handlers_live"`
	}
	cmd := m.command([]string{"MUSTER_URL=" + m.url(), "MUSTER_TOKEN=" + m.token}, m.program, args...)
	return m.launch(ctx, cmd, func(ctx context.Context) error {
		nodes, err := call[envelope[[]node]](ctx, m.site, http.MethodGet, "/v1/nodes", "")
		if err == nil && !slices.Contains(nodes.Data, node{true}) {
			err = errors.New("no node is linked")
		}
		return err
	})
}

func (m musterRunner) readEvent(line []byte) {
	var event envelope[struct {
		Name string `json:"agent_name"`
	}]
	if data, ok := bytes.CutPrefix(line, []byte("data:")); ok && json.Unmarshal(data, &event) == nil {
		m.note(event.Data.Name, dead)
	}
}

func (m musterRunner) start(ctx context.Context, name string) error {
	script := quietAgent
	if m.terminal {
		script = drawingAgent
	}
	return m.invoke(ctx, "spawn", fmt.Sprintf(`{"name": %s, "cli": "sh", "args": %s, "stable_ms": 0}`, jsonText(name), jsonText(m.shellArgs(name, script))))
}

func (m musterRunner) stop(ctx context.Context, name string) error {
	return m.invoke(ctx, "release", fmt.Sprintf(`{"name": %s}`, jsonText(name)))
}

func (m musterRunner) invoke(ctx context.Context, action, input string) error {
	ended, err := call[envelope[struct{ Status, Error string }]](ctx, m.site, http.MethodPost, "/v1/agents/"+action+"?wait=200000", input)
	if err == nil && ended.Data.Status != "completed" {
		err = fmt.Errorf("a %s is %s: %s", action, ended.Data.Status, ended.Data.Error)
	}
	return err
}
