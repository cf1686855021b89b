package server

import (
	"cmp"
	"syscall"

	"github.com/muster/muster/internal/server/quota"
)

// DefaultWorkspaceConnections is over what a workspace's queues hold, and over the size of the largest fleets.
const DefaultWorkspaceConnections = 16_384

// maxConnections leaves a quarter of the process's open files to the log and the
// read models, neither of which survives being refused one.
func maxConnections() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20) / 4 * 3)
}

// connections leaves a sixth of the server's to the others, whatever one workspace does.
func (cfg Config) connections() *quota.Connections {
	return &quota.Connections{OfAKind: cmp.Or(cfg.WorkspaceConnections, DefaultWorkspaceConnections), InAll: maxConnections() / 6 * 5}
}
