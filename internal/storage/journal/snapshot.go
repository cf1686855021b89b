package journal

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// A log that has been trimmed has a second stream, for the snapshot that stands
// in for its start. A snapshot is a run of chunks and then a manifest, each
// published on top of the sequence before it. So a snapshot is whole or has no
// manifest, and a former owner that wakes cannot put an older one over a newer.
// JetStream's object store promises neither.

const (
	// snapshotFormat is the version of the manifest and of the chunks' layout.
	snapshotFormat = 1
	// chunkBytes is under the 1 MB that a stock NATS server takes in a message.
	chunkBytes = 512 << 10
)

// Snapshot describes the stored fold of a log up to some event. To this package its content is only bytes.
type Snapshot struct {
	At events.Cursor `json:"at"`
	// Rows is the format of the content.
	Rows int `json:"rows_format"`
}

type manifest struct {
	Format int `json:"format"`
	Snapshot
	// First is the sequence of the first chunk. The last is just before the manifest.
	First uint64 `json:"first_chunk"`
}

func snapshotStream(workspaceID string) string { return "MUSTER_SNAPSHOT_" + workspaceID }

func (l *Log) snapshotSubject(part string) string {
	return "muster.snapshot." + l.workspace + "." + part
}

// SaveSnapshot stores what `write` produces, reads it back, and only then drops the previous snapshot.
func (l *Log) SaveSnapshot(ctx context.Context, write func(io.Writer) (Snapshot, error)) error {
	stream, err := l.js.Stream(ctx, snapshotStream(l.workspace))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = l.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: snapshotStream(l.workspace), Description: "What was trimmed from the log of a muster workspace, folded",
			Subjects: []string{l.snapshotSubject("*")}, Storage: jetstream.FileStorage, Replicas: l.replicas,
			Discard: jetstream.DiscardNew, DenyDelete: true, Duplicates: 100 * time.Millisecond,
		})
	}
	if err != nil {
		return l.unreachable(err)
	}
	out := &chunkWriter{ctx: ctx, log: l, last: stream.CachedInfo().State.LastSeq}
	m := manifest{Format: snapshotFormat, First: out.last + 1}
	previous, _, err := l.Snapshot(ctx)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(out, chunkBytes)
	if m.Snapshot, err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err == nil && m.At.Sequence < previous.At.Sequence {
		err = fault.New(fault.Unavailable, "the log of %s has a snapshot at sequence %d, which is later than this one", l.workspace, previous.At.Sequence)
	}
	if err == nil {
		_, err = io.Copy(io.Discard, &chunkReader{ctx: ctx, log: l, stream: stream, next: m.First, end: out.last + 1})
	}
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(m)
	if err == nil {
		err = out.publish("manifest", encoded)
	}
	if err != nil || m.First == 1 {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(m.First))
}

// Snapshot returns the latest snapshot, and its content, which is fetched as it
// is read. If there is none, both are zero.
func (l *Log) Snapshot(ctx context.Context) (Snapshot, io.Reader, error) {
	stream, err := l.js.Stream(ctx, snapshotStream(l.workspace))
	var msg *jetstream.RawStreamMsg
	if err == nil {
		msg, err = stream.GetLastMsgForSubject(ctx, l.snapshotSubject("manifest"))
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return Snapshot{}, nil, nil
	} else if err != nil {
		return Snapshot{}, nil, l.unreachable(err)
	}
	var m manifest
	switch err := json.Unmarshal(msg.Data, &m); {
	case m.Format > snapshotFormat:
		return Snapshot{}, nil, fault.New(fault.NotSupported, "the snapshot of %s has format %d, and this muster reads up to %d: upgrade it", l.workspace, m.Format, snapshotFormat)
	case err != nil || m.First == 0 || m.At.Sequence == 0:
		return Snapshot{}, nil, damaged(l.workspace, "the manifest of its snapshot does not decode")
	}
	return m.Snapshot, &chunkReader{ctx: ctx, log: l, stream: stream, next: m.First, end: msg.Sequence}, nil
}

func (l *Log) unreachable(err error) error {
	return fault.New(fault.Unavailable, "cannot reach the snapshot of %s: %v", l.workspace, err)
}

type chunkWriter struct {
	ctx  context.Context
	log  *Log
	last uint64
}

func (w *chunkWriter) Write(b []byte) (n int, _ error) {
	for n < len(b) {
		chunk := b[n:min(n+chunkBytes, len(b))]
		if err := w.publish("chunk", chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

func (w *chunkWriter) publish(part string, data []byte) error {
	ctx, cancel := context.WithTimeout(w.ctx, appendTimeout)
	defer cancel()
	if _, err := w.log.js.Publish(ctx, w.log.snapshotSubject(part), data, jetstream.WithExpectLastSequence(w.last)); err != nil {
		return w.log.unreachable(err)
	}
	w.last++
	return nil
}

type chunkReader struct {
	ctx       context.Context
	log       *Log
	stream    jetstream.Stream
	next, end uint64
	rest      []byte
}

func (r *chunkReader) Read(b []byte) (int, error) {
	if len(r.rest) == 0 {
		if r.next >= r.end {
			return 0, io.EOF
		}
		msg, err := r.stream.GetMsg(r.ctx, r.next)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return 0, r.missing()
		} else if err != nil {
			return 0, r.log.unreachable(err)
		}
		r.rest, r.next = msg.Data, r.next+1
	}
	n := copy(b, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// missing tells a chunk that was dropped for a later snapshot from one that was lost.
func (r *chunkReader) missing() error {
	latest, err := r.stream.GetLastMsgForSubject(r.ctx, r.log.snapshotSubject("manifest"))
	switch {
	case err != nil:
		return r.log.unreachable(err)
	case latest.Sequence > r.end:
		return r.log.unreachable(errors.New("it was replaced while it was being read"))
	}
	return damaged(r.log.workspace, "chunk %d of its snapshot is missing", r.next)
}
