package lease

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Forget deletes the claim on a workspace that no longer exists. Other servers go on seeing the claim until they
// forget it too, so none of them takes the workspace for vacant.
func (t *Table) Forget(ctx context.Context, workspaceID string) error {
	t.mu.Lock()
	_, claimed := t.view.claims[workspaceID]
	t.mu.Unlock()
	if !claimed {
		return nil
	}
	if err := t.stream.Purge(ctx, jetstream.WithPurgeSubject(keyPrefix+claimPrefix+workspaceID)); err != nil {
		return fmt.Errorf("delete the claim on %s: %w", workspaceID, err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.view.claims, workspaceID)
	return nil
}
