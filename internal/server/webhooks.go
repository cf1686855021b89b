package server

import (
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/api"
	"github.com/muster/muster/internal/secret/seal"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/server/relaycast"
)

func (s *Server) openWebhooks(js jetstream.JetStream, key *seal.Key) {
	s.webhooks = webhooks.New(webhooks.Config{
		Policy: s.cfg.Webhooks, JetStream: js, Key: key, Version: s.cfg.Version, Log: s.cfg.Log,
		Formats: map[string]webhooks.Format{
			api.FormatCloudEvents: webhooks.CloudEvents(),
			api.FormatRelaycast:   relaycast.WebhookFormat(),
		},
	})
	s.onStop(s.webhooks.Close)
}

// Webhooks delivers the webhooks of the workspaces that the server runs.
func (s *Server) Webhooks() *webhooks.Service { return s.webhooks }
