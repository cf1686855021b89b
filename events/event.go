// Package events defines what muster writes to a workspace's log and what
// subscribers receive: CloudEvents 1.0 JSON with a typed payload.
//
// What a reader can rely on:
//  1. Sequences count from 1 in each workspace, with no gap.
//  2. An event is on disk before anyone hears of it, and never changes.
//  3. A channel may deliver an event twice. Its ID is the same each time.
//  4. Later releases add types and fields. An unknown type decodes to
//     [Unknown], and unknown fields are ignored.
package events

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/goccy/go-json"
)

// Format is the version of the log's format. A server refuses a newer one.
const Format = 1

// Event is one entry of a workspace's log.
type Event struct {
	// ID is a ULID.
	ID string
	// Workspace is the workspace's id.
	Workspace string
	Time      Time
	Sequence  uint64
	// CommitEnd is the sequence of the last event that was stored atomically with this one.
	CommitEnd uint64
	Cause     Cause
	// Data is a pointer to one of this package's payload types.
	Data Payload
}

// Cause ties an event to the request that led to it.
type Cause struct {
	// EventID is the id of the event that began the chain, as a rule an invocation.requested.
	EventID   string `json:"causationid,omitempty"`
	RequestID string `json:"requestid,omitempty"`
	// TraceParent is the caller's W3C trace context.
	TraceParent string `json:"traceparent,omitempty"`
	// Actor is the id of the key, agent or other token that made the request, or [ActorAdmin].
	Actor string `json:"actor,omitempty"`
}

// Payload is the data of one type of event.
type Payload interface {
	EventType() Type
}

// Type returns the type of the event's payload.
func (e Event) Type() Type { return e.Data.EventType() }

// Cursor returns the position just after e.
func (e Event) Cursor() Cursor { return Cursor{Sequence: e.Sequence, EventID: e.ID} }

const (
	specVersion  = "1.0"
	sourcePrefix = "/muster/workspaces/"
)

// attributes are the CloudEvents context attributes. The sequences are padded
// strings because CloudEvents integers have 32 bits and its sequence extension
// compares as text.
type attributes struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        Type   `json:"type"`
	Time        Time   `json:"time"`
	Sequence    string `json:"sequence"`
	CommitEnd   string `json:"commitend"`
	Cause
}

// MarshalJSON writes e in the structured JSON format of CloudEvents.
func (e Event) MarshalJSON() ([]byte, error) {
	if e.Data == nil {
		return nil, errors.New("event has no data")
	}
	// Escaping HTML could grow a caller's text sixfold, past the message limit.
	return json.MarshalWithOption(&struct {
		attributes
		Data Payload `json:"data"`
	}{attributes{specVersion, e.ID, sourcePrefix + e.Workspace, e.Type(), e.Time, pad(e.Sequence), pad(e.CommitEnd), e.Cause}, e.Data}, json.DisableHTMLEscape())
}

// UnmarshalJSON reads an event as the log, a subject, the feed or a webhook carries it.
func (e *Event) UnmarshalJSON(b []byte) error {
	var in struct {
		attributes
		Data json.RawMessage `json:"data"`
	}
	if err := json.Unmarshal(b, &in); err != nil {
		return fmt.Errorf("event: %w", err)
	}
	workspace, ours := strings.CutPrefix(in.Source, sourcePrefix)
	if in.SpecVersion != specVersion || in.ID == "" || in.Type == "" || !ours {
		return errors.New("event: specversion, id, source or type is missing or not muster's")
	}
	sequence, err := strconv.ParseUint(in.Sequence, 10, 64)
	if err != nil {
		return fmt.Errorf("event %s: sequence: %w", in.ID, err)
	}
	end, err := strconv.ParseUint(in.CommitEnd, 10, 64)
	if err != nil {
		return fmt.Errorf("event %s: commitend: %w", in.ID, err)
	}
	data, err := decodePayload(in.Type, in.Data)
	if err != nil {
		return fmt.Errorf("event %s: data of %s: %w", in.ID, in.Type, err)
	}
	*e = Event{in.ID, workspace, in.Time, sequence, end, in.Cause, data}
	return nil
}

func pad(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	return "00000000000000000000"[len(digits):] + digits
}
