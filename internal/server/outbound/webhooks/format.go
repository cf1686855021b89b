package webhooks

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/muster/muster/events"
	"github.com/muster/muster/projections"
)

// Format turns events into signed requests.
type Format struct {
	// Types returns the names under which a type of event may be sent. A
	// subscription's patterns are matched against these.
	Types func(events.Type) []string
	// Render returns what is sent for an event, which may be nothing.
	Render func(*projections.Store, events.Event) ([]Message, error)
	// Sign sets the format's headers. The secrets are newest first, and there may be none.
	Sign func(h http.Header, m Message, secrets []string, now time.Time) error
}

// Message is the content of one request.
type Message struct {
	// ID is sent as webhook-id. It is the same on every try.
	ID   string
	Type string
	Body []byte
}

// CloudEvents sends each event as the log holds it, signed as Standard Webhooks says.
func CloudEvents() Format {
	return Format{
		Types: func(t events.Type) []string { return []string{string(t)} },
		Render: func(_ *projections.Store, e events.Event) ([]Message, error) {
			body, err := e.MarshalJSON()
			return []Message{{ID: e.ID, Type: string(e.Type()), Body: body}}, err
		},
		Sign: signStandard,
	}
}

func signStandard(h http.Header, m Message, secrets []string, now time.Time) error {
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		signer, err := standardwebhooks.NewWebhook(secret)
		if err != nil {
			return err
		}
		if signatures[i], err = signer.Sign(m.ID, now, m.Body); err != nil {
			return err
		}
	}
	h.Set("Content-Type", "application/cloudevents+json")
	h.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	h.Set(standardwebhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return nil
}

// selected returns the types of event that a subscription to these patterns may be sent.
func (f Format) selected(patterns []string) (types []events.Type) {
	if f.Types == nil { // a format of a later release
		return nil
	}
	for _, p := range events.Catalogue() {
		t := p.EventType()
		ours := t.Matches("webhook.*") && t != events.TypeWebhookDisabled
		if !ours && slices.ContainsFunc(f.Types(t), func(name string) bool { return fits(name, patterns) }) {
			types = append(types, t)
		}
	}
	return types
}

// neverSent returns the patterns that select nothing.
func (f Format) neverSent(patterns []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool { return len(f.selected([]string{pattern})) > 0 })
}

func fits(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, events.Type(name).Matches)
}
