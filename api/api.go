// Package api holds the bodies of muster's HTTP API, shared by the server and
// the Go client. Their shapes are Relaycast's, with fields added.
package api

import (
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Limits on requests.
const (
	// MaxBodyBytes bounds a request's body.
	MaxBodyBytes = 512 << 10
	// MaxDepth bounds the nesting of a request's JSON.
	MaxDepth = 64
	// MaxNameBytes bounds the name of a workspace, node, agent, harness or tag.
	MaxNameBytes = 128
	// MaxWaitMs bounds ?wait=. A longer wait is cut to it.
	MaxWaitMs = 5 * 60 * 1000
	// MaxPage bounds ?limit=.
	MaxPage = 1000
)

// Envelope wraps every reply that has a body.
type Envelope[T any] struct {
	OK    bool         `json:"ok"`
	Data  T            `json:"data,omitzero"`
	Error *fault.Error `json:"error,omitempty"`
	// Sequence is the log position that a list reflects. Following the events
	// after it misses nothing.
	Sequence uint64 `json:"sequence,omitempty"`
	// Next is set when a paged list goes on. Pass it as ?before=.
	Next string `json:"next,omitempty"`
	// Counts are a list's, if ?counts= asked for them.
	Counts *Counts `json:"counts,omitempty"`
	// At is the moment that is shown, if ?at= asked for one. A server that cannot show the past leaves it out.
	At *Moment `json:"at,omitempty"`
	// Search repeats ?q=. A server that cannot search leaves it out.
	Search string `json:"q,omitempty"`
	// Warnings name the query parameters of a GET that the route does not know, and so ignored.
	Warnings *[]string `json:"warnings,omitempty"` // A pointer keeps this struct comparable.
}

// EventPage is a page of GET /v1/events.
type EventPage struct {
	Events []events.Event `json:"events"`
	// Next is the last position examined. Pass it as ?after=.
	Next events.Cursor `json:"next"`
	// Latest is the sequence of the log's last event.
	Latest uint64 `json:"latest"`
	// Ended is present if ?since= or ?until= was given. It is true once no more events can come before ?until=.
	Ended *bool `json:"ended,omitempty"`
}
