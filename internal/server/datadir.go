package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
)

// Folders in the data directory.
const (
	LogDir         = "log"
	ProjectionsDir = "projections"
)

const lockFile = "lock"

// Marks returns where a server with embedded NATS marks the end of a workspace's log.
// One mark outlasts the deletion of the read models, and the other a log that is swapped for an older copy.
func Marks(dataDir, workspaceID string) journal.Marks {
	return journal.Marks{
		filepath.Join(dataDir, ProjectionsDir, workspaceID),
		natsd.StreamDir(filepath.Join(dataDir, LogDir), journal.StreamName(workspaceID)),
	}
}

func (s *Server) marks(workspaceID string) journal.Marks {
	if s.clustered() {
		return journal.Marks{s.modelsDir(workspaceID)}
	}
	return Marks(s.cfg.DataDir, workspaceID)
}

func (s *Server) lockDataDir() error {
	if s.cfg.DataDir == "" {
		return errors.New("the server needs a data directory")
	}
	if err := os.MkdirAll(s.cfg.DataDir, 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(s.cfg.DataDir, lockFile))
	if held, err := lock.TryLock(); err != nil {
		return err
	} else if !held {
		return fmt.Errorf("another muster server is using %s: stop it, or choose another data directory", s.cfg.DataDir)
	}
	s.onStop(func() {
		if err := returnToOwner(s.cfg.DataDir); err != nil {
			s.cfg.Log.Error().Err(err).Msg("files in the data directory still belong to root, and its owner's server cannot use them")
		}
		lock.Close()
	})
	return nil
}

// returnToOwner gives what root has made in another user's data directory to that
// user. Without it, a server could not start after `sudo muster rebuild`.
func returnToOwner(dataDir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	root, err := os.OpenRoot(dataDir) // so that no link leads out of it
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Stat(".")
	if err != nil || ownerOf(dir).Uid == 0 {
		return err
	}
	giveBack := func(path string, entry fs.DirEntry, err error) error {
		var file fs.FileInfo
		if err == nil {
			file, err = entry.Info()
		}
		if err == nil && ownerOf(file).Uid == 0 {
			err = root.Lchown(path, int(ownerOf(dir).Uid), int(ownerOf(dir).Gid))
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	for _, part := range []string{lockFile, AdminTokenFile, SealKeyFile, LogDir, ProjectionsDir} {
		err = errors.Join(err, fs.WalkDir(root.FS(), part, giveBack))
	}
	return err
}

func ownerOf(file fs.FileInfo) *syscall.Stat_t { return file.Sys().(*syscall.Stat_t) }
