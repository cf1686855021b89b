// Package journal keeps each workspace's events in a JetStream stream.
//
// Invariants:
//  1. An event's sequence is its message's sequence in the stream.
//  2. An append is stored whole or not at all, and only on top of the sequence
//     that its writer expected. That fences a second writer.
//  3. Live subscribers hear only of appends that the stream accepted. Writers
//     publish on a private subject, and the stream republishes what it stores.
//  4. No read steps over a missing or undecodable event. NATS does, silently,
//     after damage on disk, so every read checks what it was given.
//  5. Events that were lost are never reported as trimmed. A loss at the log's end
//     shows only against a position that was kept outside it, such as in [Marks].
//
// A crash in the middle of an append leaves no torn commit. One replica syncs a
// staged copy of the batch first, and at the next start completes the batch from
// it before serving. Several replicas apply a batch only once Raft holds all of
// it. A small commit on the embedded server is completed from a file of muster's
// own (small.go). A commit that still lacks its end has therefore been damaged,
// and may have been acknowledged, so it is reported and not dropped.
//
// One replica republishes a batch's events as it writes them, a moment before
// its last sync. If a power cut then takes all of those writes, a live subscriber
// has heard of events that the log lacks. Their cursors fail [Log.Check].
package journal

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// Log is one workspace's stream. It is safe for concurrent use.
type Log struct {
	js        jetstream.JetStream
	stream    jetstream.Stream
	workspace string
	replicas  int
	edition   string
	// dir is the stream's folder, if NATS is embedded.
	dir string
	// beforeMessage is called before each message of a small commit, and after the last. Tests crash there.
	beforeMessage func(stored int)
	// stallAfter is how long a page waits for a replica before it turns to the leader.
	stallAfter time.Duration
	// reached is the highest sequence that is known to have been committed.
	reached atomic.Uint64
}

// StreamName is the name of the stream that holds a workspace's log.
func StreamName(workspaceID string) string { return "MUSTER_LOG_" + workspaceID }

func appendSubject(workspaceID string, t events.Type) string {
	return "muster.append." + workspaceID + "." + string(t)
}

// Create makes an empty log with this many replicas.
func Create(ctx context.Context, js jetstream.JetStream, workspaceID string, replicas int) (*Log, error) {
	return createAt(ctx, js, workspaceID, replicas, 0)
}

func createAt(ctx context.Context, js jetstream.JetStream, workspaceID string, replicas int, first uint64) (*Log, error) {
	private, public := appendSubject(workspaceID, ">"), events.Subject(workspaceID, ">")
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{
		Name:               StreamName(workspaceID),
		Description:        "The event log of a muster workspace",
		Subjects:           []string{private},
		SubjectTransform:   &jetstream.SubjectTransformConfig{Source: private, Destination: public},
		RePublish:          &jetstream.RePublish{Source: public, Destination: public},
		Storage:            jetstream.FileStorage,
		Compression:        compressionOn(js),
		Replicas:           replicas,
		FirstSeq:           first,
		AllowAtomicPublish: true,
		AllowDirect:        true,
		// Nothing expires, and a limit that an operator adds refuses new events and keeps the old.
		Retention: jetstream.LimitsPolicy,
		Discard:   jetstream.DiscardNew,
		MaxMsgs:   -1,
		MaxBytes:  -1,
		// Purging stays allowed: it is how a log is trimmed, and a denial cannot be undone.
		DenyDelete: true,
		// This is the shortest window that NATS allows. muster sends no message ids, and NATS reads the whole
		// window when it starts.
		Duplicates: 100 * time.Millisecond,
	})
	if err != nil {
		return nil, fmt.Errorf("create the log of %s: %w", workspaceID, err)
	}
	return newLog(js, stream, workspaceID), nil
}

// Open returns a log that Create made. If there is none, the error is fault.LogDamaged.
func Open(ctx context.Context, js jetstream.JetStream, workspaceID string) (*Log, error) {
	stream, err := js.Stream(ctx, StreamName(workspaceID))
	if err != nil {
		return nil, streamError(workspaceID, err)
	}
	return newLog(js, stream, workspaceID), nil
}

// compressionOn compresses a log on the embedded server only. A replica of NATS 2.15 cuts its log back when it
// starts, compresses the last block as it does so, and then adds plain records to that file, which it can never
// read again.
func compressionOn(js jetstream.JetStream) jetstream.StoreCompression {
	if _, embedded := js.(local); embedded {
		return jetstream.S2Compression
	}
	return jetstream.NoCompression
}

// Compress gives a log that an earlier release made the compression of a new one. NATS applies it from its next
// start, to the files that it fills from then on. Only the workspace's owner may call it.
func (l *Log) Compress(ctx context.Context) error {
	info, err := l.info(ctx)
	if err != nil || info.Config.Compression == compressionOn(l.js) {
		return err
	}
	config := info.Config
	config.Compression = compressionOn(l.js)
	_, err = l.js.UpdateStream(ctx, config)
	return err
}

func newLog(js jetstream.JetStream, stream jetstream.Stream, workspaceID string) *Log {
	config := stream.CachedInfo().Config
	l := &Log{
		js: js, stream: stream, workspace: workspaceID, replicas: config.Replicas, edition: config.Metadata[editionNote],
		stallAfter: 2 * time.Second, beforeMessage: func(int) {},
	}
	if embedded, ok := js.(local); ok {
		l.dir = embedded.StreamDir(config.Name)
	}
	return l
}

func streamError(workspaceID string, err error) error {
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return damaged(workspaceID, "NATS has no stream %s", StreamName(workspaceID))
	}
	if isOutage(err) {
		return fmt.Errorf("%w: %w", fault.New(fault.Unavailable, "the log cannot be read now: NATS is electing a leader, or is out of reach"), err)
	}
	return fmt.Errorf("read the log of %s: %w", workspaceID, err)
}

func damaged(workspaceID, format string, args ...any) error {
	return fault.New(fault.LogDamaged, "the log of %s is damaged: %s; restore it from a backup",
		workspaceID, fmt.Sprintf(format, args...))
}
