package tenants

import (
	"context"

	"github.com/muster/muster/api"
)

// List returns every workspace, oldest first, with its status as this server sees it.
func (s *Set) List(ctx context.Context) ([]api.ListedWorkspace, error) {
	entries, err := s.cfg.Directory.All(ctx)
	if err != nil {
		return nil, err
	}
	list := make([]api.ListedWorkspace, len(entries))
	for i, entry := range entries {
		list[i] = s.tenant(entry).view()
	}
	return list, nil
}

func (t *tenant) view() api.ListedWorkspace {
	v := api.ListedWorkspace{Workspace: api.Workspace{ID: t.entry.ID, Name: t.entry.Name, CreatedAt: t.entry.CreatedAt}, Status: api.WorkspaceUnavailable}
	var ownedElsewhere bool
	if t.cfg.Leases != nil {
		owner, mine := t.cfg.Leases.Owner(t.entry.ID)
		v.Owner, ownedElsewhere = owner.URL, owner.URL != "" && !mine
	}
	switch now := t.state.Load(); {
	case t.damage() != nil:
		v.Status = api.WorkspaceDamaged
	case ownedElsewhere, now != nil && now.writer != nil:
		v.Status = api.WorkspaceReady
	}
	return v
}
