package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// nomadConfig is one agent that is both server and client, with its state on disk.
//
// Left to its defaults, Nomad probes the metadata addresses of four clouds, looks for Consul, Vault and Docker, and
// checks for updates. This keeps it on loopback and allows only the fingerprinters that look at the machine itself.
// Never run it with less.
const nomadConfig = `
data_dir = "{dir}/state"
bind_addr = "127.0.0.1"
log_level = "error"
disable_update_check = true
ports {
  http = {http}
  rpc = {rpc}
  serf = {serf}
}
advertise {
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}
limits { http_max_conns_per_client = 0 }
consul {
  auto_advertise = false
  server_auto_join = false
  client_auto_join = false
}
server {
  enabled = true
  bootstrap_expect = 1
}
client {
  enabled = true
  network_interface = "lo"
  cpu_total_compute = 100000
  gc_max_allocs = 10000
  gc_disk_usage_threshold = 99
  options = {
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "fingerprint.denylist" = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist" = "raw_exec"
  }
}
plugin "raw_exec" {
  config { enabled = true }
}
`

// nomadJob is a batch job of one task, which is neither restarted nor rescheduled. It takes its id and its
// arguments as JSON.
const nomadJob = `{"Job": {"ID": %s, "Type": "batch", "TaskGroups": [{
	"Name": "g", "EphemeralDisk": {"SizeMB": 10},
	"RestartPolicy": {"Attempts": 0, "Mode": "fail"}, "ReschedulePolicy": {"Attempts": 0, "Unlimited": false},
	"Tasks": [{
		"Name": "t", "Driver": "raw_exec", "Config": {"command": "/bin/sh", "args": %s},
		"Resources": {"CPU": 1, "MemoryMB": 16}, "LogConfig": {"MaxFiles": 1, "MaxFileSizeMB": 1}
	}]
}]}}`

// nomadRunner runs processes with Nomad's raw_exec driver, which isolates them no more than muster does.
type nomadRunner struct {
	*site
	program string
}

func findNomad(ctx context.Context) (program, version string, err error) {
	if program, err = exec.LookPath("nomad"); err != nil {
		return "", "", err
	}
	cmd := exec.CommandContext(ctx, program, "version")
	cmd.Env = []string{"CHECKPOINT_DISABLE=1"}
	if err := dropRoot(cmd); err != nil {
		return "", "", err
	}
	version, err = output(cmd)
	version, _, _ = strings.Cut(version, "\n")
	return program, version, err
}

// dropRoot makes a command run as nobody if we are root. As root, Nomad would set up cgroups and mounts.
func dropRoot(cmd *exec.Cmd) (err error) {
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
		cmd.SysProcAttr.Credential, err = lookUpAccount("nobody")
	}
	return err
}

func (n nomadRunner) boot(ctx context.Context) error {
	rpc, rpcErr := freePort()
	serf, serfErr := freePort()
	config := strings.NewReplacer("{dir}", n.dir, "{http}", n.port, "{rpc}", rpc, "{serf}", serf).Replace(nomadConfig)
	path := filepath.Join(n.dir, "nomad.hcl")
	cmd := n.command([]string{"CHECKPOINT_DISABLE=1"}, n.program, "agent", "-config", path)
	if err := errors.Join(rpcErr, serfErr, os.WriteFile(path, []byte(config), 0o644), dropRoot(cmd)); err != nil {
		return err
	}
	type node struct{ Status string }
	err := n.launch(ctx, cmd, func(ctx context.Context) error {
		nodes, err := call[[]node](ctx, n.site, http.MethodGet, "/v1/nodes", "")
		if err == nil && !slices.Contains(nodes, node{"ready"}) {
			err = errors.New("no node is ready")
		}
		return err
	})
	if err != nil {
		return err
	}
	return n.follow(ctx, "/v1/event/stream?topic=Allocation", n.readEvents)
}

func (n nomadRunner) readEvents(line []byte) {
	var batch struct {
		Events []struct {
			Payload struct {
				Allocation struct {
					JobID      string
					TaskStates map[string]struct{ State string }
				}
			}
		}
	}
	_ = json.Unmarshal(line, &batch) // If a change cannot be read, the wait for it fails.
	for _, event := range batch.Events {
		for _, task := range event.Payload.Allocation.TaskStates {
			n.note(event.Payload.Allocation.JobID, task.State)
		}
	}
}

func (n nomadRunner) start(ctx context.Context, name string) error {
	job := fmt.Sprintf(nomadJob, jsonText(name), jsonText(n.shellArgs(name, quietAgent)))
	if _, err := call[struct{}](ctx, n.site, http.MethodPost, "/v1/jobs", job); err != nil {
		return err
	}
	return n.await(ctx, name, running)
}

func (n nomadRunner) stop(ctx context.Context, name string) error {
	if _, err := call[struct{}](ctx, n.site, http.MethodDelete, "/v1/job/"+name, ""); err != nil {
		return err
	}
	return n.await(ctx, name, dead)
}
