package server

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
)

// forgetWorkspace drops what the server has of a removed workspace, apart from its streams and read models.
func (s *Server) forgetWorkspace(id string) (err error) {
	s.api.Forget(id)
	if s.gate != nil {
		s.gate.SweepSoon()
	}
	for _, stream := range journal.Streams(id) {
		err = errors.Join(err, os.RemoveAll(filepath.Join(s.cfg.DataDir, LogDir, natsd.DamagedDir, stream)))
	}
	return err
}
