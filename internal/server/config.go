package server

import (
	"crypto/tls"
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/storage/natsclient"
)

// Defaults for the fields of [Config].
const (
	DefaultListen       = "127.0.0.1:7420"
	DefaultWriteTimeout = 30 * time.Second
)

// Config says where a server keeps its data and how it behaves.
type Config struct {
	// DataDir holds the log, the read models and the secrets that were generated. It is made if it is missing.
	DataDir string
	// Listen is the host:port of the HTTP API. Port 0 picks a free one.
	Listen string
	// NATSListen is the host:port for NATS clients. If it is empty, no socket is opened for them.
	NATSListen string
	// NATSAdvertise are the NATS URLs that subscribers are given, in place of those that muster uses.
	NATSAdvertise []string
	// TLS, if set, is required on both listeners.
	TLS *tls.Config

	// Cluster, if it has URLs, holds the logs in place of the embedded NATS server. Other servers may share it.
	Cluster natsclient.Options
	// Advertise is the URL at which those reach this one. The default is that of Listen.
	Advertise string
	// PeerTLS is what this one trusts of them. It may be nil.
	PeerTLS *tls.Config

	// AdminToken and SealKey are read from DataDir if they are empty, and generated there at first.
	AdminToken string
	SealKey    string
	// ReplaceSealKey accepts a key other than the one that the log's secrets were sealed with.
	ReplaceSealKey bool
	// OpenSignup lets anyone make a workspace.
	OpenSignup bool

	// Policy is nil for [decide.DefaultPolicy].
	Policy *decide.Policy
	// Webhooks says where webhooks may go, and how often they are tried.
	Webhooks webhooks.Policy
	// QueueSize is how many spawns may wait to be written in each workspace.
	QueueSize int
	// WorkspaceConnections is how many node links one workspace may hold, and as
	// many readers that wait, and as many other requests. 0 is [DefaultWorkspaceConnections].
	WorkspaceConnections int
	// WorkspaceRate is how many requests one workspace may make in a second, and as many releases again.
	// If it is 0, workspaces take turns when the server is busy.
	WorkspaceRate int
	// Retain is how long events are kept. 0 is for ever.
	Retain time.Duration
	// ForgetAfter is how long ended rows are kept. 0 is for ever, and any other value needs Retain.
	ForgetAfter time.Duration
	// DiskReserve is the free space, in bytes, below which new work is refused.
	DiskReserve uint64
	// WriteTimeout is how long a caller, subscriber or node may leave what it is sent unread.
	WriteTimeout time.Duration

	Version string
	Log     zerolog.Logger
}
