package relaycast

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"time"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/server/outbound/webhooks"
	"github.com/muster/muster/internal/wire"
	"github.com/muster/muster/projections"
)

// WebhookFormat is Relaycast's body and signature.
func WebhookFormat() webhooks.Format {
	return webhooks.Format{
		Types: func(t events.Type) []string {
			if name, known := relayTypes[t]; known {
				return []string{string(name)}
			}
			return nil
		},
		Render: render,
		Sign:   sign,
	}
}

func render(store *projections.Store, e events.Event) ([]webhooks.Message, error) {
	t, data := notice(e.Data)
	switch e.Data.(type) {
	case *events.InvocationCompleted, *events.InvocationFailed:
		// A webhook has the whole invocation, which no longer changes.
		v, err := store.Invocation(e.Refs().InvocationID)
		if err != nil {
			return nil, err
		}
		data = wire.JSON(v.View())
	}
	if t == "" {
		return nil, nil
	}
	id := sha256.Sum256([]byte(e.ID))
	return []webhooks.Message{{ID: "whd_" + hex.EncodeToString(id[:16]), Type: string(t), Body: wire.JSON(struct {
		Type      events.Type     `json:"type"`
		Workspace string          `json:"workspace_id"`
		Timestamp events.Time     `json:"timestamp"`
		Data      json.RawMessage `json:"data"`
	}{t, e.Workspace, e.Time, data})}}, nil
}

// sign uses the newest secret alone, since the header has room for one signature.
func sign(h http.Header, m webhooks.Message, secrets []string, now time.Time) error {
	h.Set("Content-Type", "application/json")
	h.Set("X-Relay-Event", m.Type)
	h.Set("X-Relay-Timestamp", now.UTC().Format("2006-01-02T15:04:05.000Z"))
	if len(secrets) > 0 {
		mac := hmac.New(sha256.New, []byte(secrets[0]))
		mac.Write(m.Body)
		h.Set("X-Relay-Signature", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	return nil
}
