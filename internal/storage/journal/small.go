package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/muster/muster/events"
)

// On a single replica, NATS makes, syncs and deletes a folder for every atomic batch. That
// takes as long as ten plain publishes, so on the embedded server a small commit goes as
// plain publishes, and is made atomic here:
//
//  1. The writer locks the pending file, and syncs the whole commit to it.
//  2. It publishes the first event, on top of the sequence that it expected. If NATS stores
//     that event the commit has happened, and otherwise nothing has.
//  3. It publishes the others in turn, and clears the file. Nothing can come between them,
//     because every writer expects the log to end where a commit ends.
//  4. Whoever finds the log ending inside a commit, or a commit left in the file, takes the
//     lock and finishes that commit.
//
// So a reader may get part of a commit before the rest, but no part is ever taken back.
//
// The first message could carry the rest in a header, and need no file. But NATS gives
// subscribers the headers too, and one that may read the first event's subject might have
// no right to the others.

const (
	// smallCommitEvents is the most events for which a sync each is quicker than an atomic batch.
	smallCommitEvents = 6
	// smallCommitBytes bounds the pending file.
	smallCommitBytes = 256 << 10
)

// local is a JetStream whose store is on this machine's disk, and has no other process as a writer.
type local interface {
	StreamDir(stream string) string
	MendUpTo(stream string, sequence uint64) error
}

func sizeOf(commit []stored) (bytes int) {
	for _, e := range commit {
		bytes += len(e.data)
	}
	return bytes
}

// appendSmall stores a few events, of which the first has the sequence `first`.
func (l *Log) appendSmall(ctx context.Context, first uint64, commit []stored) error {
	if sizeOf(commit) > smallCommitBytes {
		return l.publishAll(ctx, first, commit)
	}
	pending, err := lockPending(l.dir)
	if err != nil {
		return l.publishAll(ctx, first, commit)
	}
	defer pending.unlock()
	if err := l.finish(ctx, pending); err != nil {
		return err
	}
	if pending.write(commit) != nil {
		// A batch needs no file of ours. If the disk has failed, NATS finds that out and the server stops.
		return l.publishAll(ctx, first, commit)
	}
	for i := range commit {
		l.beforeMessage(i)
		switch err := l.publishAll(ctx, first+uint64(i), commit[i:i+1]); {
		case errors.Is(err, ErrConflict) && i == 0:
			pending.clear()
			return err
		case errors.Is(err, ErrConflict): // ErrConflict would say that nothing was stored
			return fmt.Errorf("event %d does not follow the one that was stored before it", first+uint64(i))
		case err != nil:
			return err
		}
	}
	l.beforeMessage(len(commit))
	pending.clear()
	return nil
}

// finishPending returns once no small commit is half published: it waits for a writer that is at work, and
// finishes for one that failed.
func (l *Log) finishPending(ctx context.Context) error {
	if l.dir == "" {
		return nil
	}
	pending, err := lockPending(l.dir)
	if err != nil {
		return streamError(l.workspace, err)
	}
	defer pending.unlock()
	return l.finish(ctx, pending)
}

// finish publishes what the log lacks of the commit in the file, unless another commit has taken its place.
//
// It publishes even the first event, and does not just look for it. The failed writer's
// message may still be on its way, and must not land once the file has been used again.
func (l *Log) finish(ctx context.Context, pending *pendingFile) error {
	content, err := pending.read()
	if err != nil || content == nil {
		return err
	}
	for rest := json.NewDecoder(bytes.NewReader(content)); rest.More(); {
		var data json.RawMessage
		var e events.Event
		if err = rest.Decode(&data); err == nil {
			err = e.UnmarshalJSON(data)
		}
		if err != nil {
			return damaged(l.workspace, "its pending commit does not decode: %v", err)
		}
		err = l.publishAll(ctx, e.Sequence, []stored{{e.Type(), data}})
		if errors.Is(err, ErrConflict) {
			var held []byte
			if held, _, err = l.fromLeader(ctx, e.Sequence); err == nil && !bytes.Equal(held, data) {
				break
			}
		}
		if err != nil {
			return fmt.Errorf("finish the commit that ends at sequence %d: %w", e.CommitEnd, err)
		}
	}
	pending.clear()
	return nil
}
