// Package backup copies every workspace's log to one file, and back.
//
// The file is gzipped lines of JSON. Each line is an object with one member:
//
//	backup      once, first: the format, and the check of the sealing key
//	workspace   for each workspace, followed by
//	  snapshot    the pieces of its snapshot, if its log has been trimmed, and
//	  event       its events, byte for byte as they were stored
//	end         once, last: the SHA-256 of all the lines before it
//
// A server that fails part of the way writes an "error" line in place of the end.
// Read models are not in the file, and no secret is, except hashed or sealed.
package backup

import (
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
)

// format is the version of the file. Every release reads every earlier one.
const format = 1

type line struct {
	Backup    *Header         `json:"backup,omitempty"`
	Workspace *workspace      `json:"workspace,omitempty"`
	Snapshot  []byte          `json:"snapshot,omitempty"`
	Event     json.RawMessage `json:"event,omitempty"`
	End       *end            `json:"end,omitempty"`
	Error     *fault.Error    `json:"error,omitempty"`
}

// Header says where a backup comes from.
type Header struct {
	Format int `json:"format"`
	// Version is that of the muster server that took it.
	Version string      `json:"version"`
	TakenAt events.Time `json:"taken_at"`
	// SealCheck tells the right sealing key from a wrong one, and gives neither away.
	SealCheck string `json:"seal_check"`
}

// Extent is a workspace, and the sequences of its events in a backup.
type Extent struct {
	directory.Entry
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
}

type workspace struct {
	Extent
	Snapshot *journal.Snapshot `json:"snapshot,omitempty"`
	// Consumers are in the form that JetStream's API takes. Each starts at its first unacknowledged event.
	Consumers []jetstream.ConsumerConfig `json:"consumers,omitempty"`
}

type end struct {
	SHA256 string `json:"sha256"`
}

// Summary is what a whole and sound backup holds.
type Summary struct {
	Header
	SHA256     string   `json:"sha256"`
	Workspaces []Extent `json:"workspaces"`
}

type writer struct {
	packed *gzip.Writer
	sum    hash.Hash
	lines  io.Writer
}

func newWriter(to io.Writer) *writer {
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed) // it shares the server's cores; the level is valid
	sum := sha256.New()
	return &writer{packed, sum, io.MultiWriter(packed, sum)}
}

func (w *writer) write(l line) error { return json.NewEncoder(w.lines).Encode(l) }

// event writes an event's line without encoding/json, which would change how the event's text is escaped.
func (w *writer) event(stored []byte) error {
	_, err := fmt.Fprintf(w.lines, "{\"event\":%s}\n", stored)
	return err
}

// Write takes the bytes of a snapshot.
func (w *writer) Write(piece []byte) (int, error) { return len(piece), w.write(line{Snapshot: piece}) }

// close ends the file, with its checksum or with the reason why it is not whole.
func (w *writer) close(failure error) error {
	last := line{End: &end{hex.EncodeToString(w.sum.Sum(nil))}}
	if failure != nil {
		last = line{Error: fault.From(failure)}
	}
	if err := w.write(last); err != nil {
		return err
	}
	return w.packed.Close()
}
