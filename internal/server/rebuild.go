package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/projections"
)

// Rebuilt is how far the rebuilding of one workspace's read models has come.
type Rebuilt struct {
	ID string `json:"workspace_id"`
	// Name is "" for read models of a workspace that the log does not list. They are removed.
	Name string `json:"workspace_name,omitempty"`
	// Sequence is what the new read models reflect, Last where the log ends, and Before how far it was known to have come.
	Sequence uint64 `json:"sequence"`
	Last     uint64 `json:"last"`
	Before   uint64 `json:"before"`
	// Error is set if the old read models were left as they were.
	Error *fault.Error `json:"error,omitempty"`
}

// Rebuild folds the logs into new read models for a stopped server: those of one
// workspace, by name or id, or for "" of all. It accepts each log as it is, and adds no event to it.
func Rebuild(ctx context.Context, cfg Config, only string, progress func(Rebuilt)) (results []Rebuilt, _ error) {
	err := offline(cfg, func(s *Server) error {
		if err := s.checkHasData(); err != nil {
			return err
		}
		if err := s.lockDataDir(); err != nil {
			return err
		}
		list, err := s.openList(ctx)
		if err != nil {
			return err
		}
		entries, err := chosen(ctx, list, only)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			result := Rebuilt{ID: entry.ID, Name: entry.Name, Before: checkpointIn(s.modelsDir(entry.ID))}
			for _, end := range s.marks(entry.ID).Read() {
				result.Before = max(result.Before, end.Sequence)
			}
			if err := s.rebuild(ctx, &result, progress); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				result.Error = fault.From(err)
			}
			results = append(results, result)
		}
		if only != "" {
			return nil
		}
		strays, err := s.strayModels(list, entries)
		for _, id := range strays {
			results = append(results, Rebuilt{ID: id, Before: checkpointIn(s.modelsDir(id))})
			err = errors.Join(err, os.RemoveAll(s.modelsDir(id)))
		}
		return err
	})
	return results, err
}

// checkHasData keeps a misspelt directory from being made, and then found in good order.
func (s *Server) checkHasData() error {
	_, logErr := os.Stat(filepath.Join(s.cfg.DataDir, LogDir))
	if ids, _ := s.storedModels(); !s.clustered() && len(ids) == 0 && logErr != nil {
		return fault.New(fault.InvalidRequest, "%s is not the data directory of a server with embedded NATS: %v", s.cfg.DataDir, logErr)
	}
	if ids, _ := s.storedModels(); !s.clustered() && len(ids) > 0 && logErr != nil {
		return fault.New(fault.LogDamaged, "%s has read models and no log. If its server uses a cluster, give --nats. "+
			"If the log is lost, restore a backup into an empty directory, or delete %s to start afresh", s.cfg.DataDir, s.modelsDir(""))
	}
	return nil
}

func chosen(ctx context.Context, list *directory.Directory, only string) ([]directory.Entry, error) {
	if only == "" {
		return list.All(ctx)
	}
	entry, err := list.ByID(ctx, only)
	if errors.Is(err, fault.WorkspaceNotFound) {
		entry, err = list.ByName(ctx, only)
	}
	return []directory.Entry{entry}, err
}

// rebuild replaces the old read models only once the new ones are whole. If the
// log is damaged, they may be all that is left of what it held.
func (s *Server) rebuild(ctx context.Context, result *Rebuilt, progress func(Rebuilt)) error {
	log, err := journal.Open(ctx, s.nats.js, result.ID)
	if err != nil {
		return err
	}
	if result.Last, err = log.Last(ctx); err != nil {
		return err
	}
	scratch := s.modelsDir("rebuilding")
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	store, err := projections.Open(projections.Options{Dir: scratch})
	if err != nil {
		return err
	}
	folded := make(chan error)
	go func() { folded <- (&workspace.Follower{Log: log, Store: store}).CatchUp(ctx) }()
	for tick, folding := time.Tick(time.Second), true; folding; {
		select {
		case err = <-folded:
			folding = false
		case <-tick:
		}
		result.Sequence = store.Checkpoint().Sequence
		if result.Last = max(result.Last, result.Sequence); folding { // other servers of a cluster write on
			progress(*result)
		}
	}
	if err := errors.Join(err, store.Sync(), store.Close()); err != nil {
		return err
	}
	if err := log.Accept(ctx); err != nil {
		return err
	}
	if err := os.RemoveAll(s.modelsDir(result.ID)); err != nil {
		return err
	}
	if err := os.Rename(scratch, s.modelsDir(result.ID)); err != nil {
		return err
	}
	marker, err := s.marks(result.ID).Open()
	return errors.Join(err, marker.Set(store.Checkpoint()), marker.Close())
}

// checkpointIn returns 0 for read models that are missing or cannot be opened.
func checkpointIn(dir string) uint64 {
	if _, err := os.Stat(dir); err != nil {
		return 0
	}
	store, err := projections.Open(projections.Options{Dir: dir})
	if err != nil {
		return 0
	}
	defer store.Close()
	return store.Checkpoint().Sequence
}

func (s *Server) modelsDir(workspaceID string) string {
	return filepath.Join(s.cfg.DataDir, ProjectionsDir, workspaceID)
}

// storedModels returns the ids of the workspaces that have read models in the data directory.
func (s *Server) storedModels() (ids []string, _ error) {
	dirs, err := os.ReadDir(s.modelsDir(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, dir := range dirs {
		if strings.HasPrefix(dir.Name(), "ws_") {
			ids = append(ids, dir.Name())
		}
	}
	return ids, err
}

// strayModels returns the ids of the read models whose workspace is neither listed nor known to have been removed.
func (s *Server) strayModels(list *directory.Directory, listed []directory.Entry) ([]string, error) {
	ids, err := s.storedModels()
	known := map[string]bool{}
	for _, entry := range listed {
		known[entry.ID] = true
	}
	return slices.DeleteFunc(ids, func(id string) bool { return known[id] || list.IsRemoved(id) }), err
}

// refuseLostList keeps a server whose list of workspaces was lost, replaced or
// made older from starting as if the missing ones had never been.
func (s *Server) refuseLostList(ctx context.Context, list *directory.Directory) error {
	listed, err := list.All(ctx)
	if err != nil {
		return err
	}
	strays, err := s.strayModels(list, listed)
	if len(strays) == 0 {
		return err
	}
	return fault.New(fault.LogDamaged, "%s has read models of %s, which the log does not list: it was lost, replaced or restored from an older backup. "+
		"Put the right log back, restore a backup into an empty directory, or accept the loss with 'muster rebuild'", s.modelsDir(""), someOf(strays))
}

func someOf(ids []string) string {
	if len(ids) == 1 {
		return "the workspace " + ids[0]
	}
	return fmt.Sprintf("%d workspaces, such as %s", len(ids), ids[0])
}
