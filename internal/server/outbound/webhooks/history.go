package webhooks

import (
	"slices"
	"sync"

	"github.com/muster/muster/api"
)

// keptAttempts is how many successes a history holds, and how many failures. They are kept apart so that a busy
// endpoint's successes do not push out its failures.
const keptAttempts = 100

// history is a subscription's latest attempts. It is only in memory.
type history struct {
	mu        sync.Mutex
	delivered []api.WebhookAttempt
	failed    []api.WebhookAttempt
	lastError string
}

func (h *history) add(a api.WebhookAttempt) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept := &h.failed
	if a.Delivered {
		kept = &h.delivered
	}
	*kept = append((*kept)[max(0, len(*kept)-keptAttempts+1):], a)
	h.lastError = a.Error
}

// read returns the attempts, newest first, and the last one's error.
func (h *history) read() (attempts []api.WebhookAttempt, lastError string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	attempts = slices.Concat(h.failed, h.delivered)
	slices.Reverse(attempts)
	slices.SortStableFunc(attempts, func(a, b api.WebhookAttempt) int { return b.At.Compare(a.At.Time) })
	return attempts, h.lastError
}

func (s *Service) history(subscriptionID string) *history {
	if sub, ok := s.served.Load(subscriptionID); ok {
		return &sub.(*subscription).attempts
	}
	return new(history)
}

// Attempts returns a subscription's latest attempts on this server, newest first.
func (s *Service) Attempts(subscriptionID string) []api.WebhookAttempt {
	attempts, _ := s.history(subscriptionID).read()
	return attempts
}
