package server

import (
	"syscall"
)

// mostWorkspaceConnections is over what a workspace's queues hold, and over the size of the largest fleets.
const mostWorkspaceConnections = 16_384

// maxConnections leaves a quarter of the process's open files to the log and the
// read models, neither of which survives being refused one.
func maxConnections() int {
	limit := syscall.Rlimit{Cur: 1024}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for an unknown resource
	return int(min(limit.Cur, 1<<20) / 4 * 3)
}

// DefaultWorkspaceConnections keeps the three kinds of a workspace's connections to half of the server's.
func DefaultWorkspaceConnections() int { return min(mostWorkspaceConnections, maxConnections()/6) }
