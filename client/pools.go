package client

import (
	"context"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

// SavePool makes a pool, or replaces its settings.
func (c *Client) SavePool(ctx context.Context, spec events.PoolSpec) (api.Pool, error) {
	r := post("pools")
	r.body = spec
	return call[api.Pool](ctx, c, r)
}

// Pools lists the pools by name.
func (c *Client) Pools(ctx context.Context) (List[api.Pool], error) {
	return list[api.Pool](ctx, c, get("pools"))
}

// Pool returns one pool.
func (c *Client) Pool(ctx context.Context, name string) (api.Pool, error) {
	return call[api.Pool](ctx, c, get("pools", name))
}

// RemovePool closes a pool to spawns. Its nodes are torn down as they fall idle.
func (c *Client) RemovePool(ctx context.Context, name string) error {
	r := remove("pools", name)
	r.once = true
	_, err := c.do(ctx, r)
	return err
}

// ProvisionerBeat shows that a provisioner is alive, and returns the jobs that it
// is given. With none, it waits up to wait for a reason to ask again.
func (c *Client) ProvisionerBeat(ctx context.Context, beat api.ProvisionerBeat, wait time.Duration) (api.Assignment, error) {
	r := post("provisioner", "heartbeat")
	r.body, r.wait = beat, wait
	return call[api.Assignment](ctx, c, r)
}

// EndJob reports the end of a provisioning job.
func (c *Client) EndJob(ctx context.Context, jobID string, result api.JobResult) error {
	r := post("provisioner", "jobs", jobID, "result")
	r.body = result
	_, err := c.do(ctx, r)
	return err
}
