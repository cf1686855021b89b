package webhooks

import "github.com/nats-io/nats.go/jetstream"

// JetStream lets a test lose or stall a consumer.
func (s *Service) JetStream() jetstream.JetStream { return s.cfg.JetStream }
