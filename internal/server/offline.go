package server

import (
	"cmp"
	"context"

	"github.com/muster/muster/internal/storage/directory"
)

// offline runs a job on a server's data, with no listener and no writer.
func offline(cfg Config, job func(*Server) error) error {
	s := &Server{cfg: cfg, done: make(chan struct{})}
	s.life, s.end = context.WithCancelCause(context.Background())
	err := job(s)
	go s.closeAtEnd()
	return cmp.Or(s.Stop(), err) // a write error in NATS is the cause of whatever the job saw
}

// openList reaches NATS, and reads the list of workspaces.
func (s *Server) openList(ctx context.Context) (list *directory.Directory, err error) {
	if err := s.startNATS(ctx); err != nil {
		return nil, err
	}
	err = s.patiently(ctx, func(ctx context.Context) (err error) {
		list, err = directory.Open(ctx, s.nats.js, s.nats.replicas)
		return err
	})
	return list, err
}
