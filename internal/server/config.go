package server

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/muster/muster/internal/decide"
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

	// AdminToken and SealKey are read from DataDir if they are empty, and generated there at first.
	AdminToken string
	SealKey    string
	// ReplaceSealKey accepts a key other than the one that the log's secrets were sealed with.
	ReplaceSealKey bool
	// OpenSignup lets anyone make a workspace.
	OpenSignup bool

	// Policy is nil for [decide.DefaultPolicy].
	Policy *decide.Policy
	// QueueSize is how many spawns may wait to be written in each workspace.
	QueueSize int
	// WriteTimeout is how long a caller, subscriber or node may leave what it is sent unread.
	WriteTimeout time.Duration

	Version string
	Log     zerolog.Logger
}
