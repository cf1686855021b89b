package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
)

// MaxBatch is the most events in one Append: NATS's limit on an atomic batch.
const MaxBatch = 1000

// ErrConflict means that the log does not end where the writer expected, so nothing was stored. With several
// replicas that is not certain: the answer may come from a deposed leader whose successor did store the commit.
var ErrConflict = errors.New("the log has moved on")

const (
	// appendTimeout ends the wait for an answer that never comes: NATS sends
	// none after a write error, or when its leader dies.
	appendTimeout = 10 * time.Second
	// maxJSONDepth is the nesting at which encoding/json refuses to decode. A caller's JSON can be under this
	// limit alone and over it inside an event, which would then encode but never be read back.
	maxJSONDepth = 10_000

	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"
)

// Append stores events atomically, if the log ends just before the first. They
// come with Sequence and CommitEnd set.
//
// If it returns nil, the events are on disk. After a [*TooLargeError], or [ErrConflict] on a single replica, they
// are not. After any other error the outcome is unknown, and stays so until a later Append succeeds.
func (l *Log) Append(ctx context.Context, evs []events.Event) error {
	if err := l.checkStamps(evs); err != nil {
		return fmt.Errorf("append to the log of %s: %w", l.workspace, err)
	}
	if err := l.store(ctx, evs); err != nil {
		return fmt.Errorf("append to the log of %s at sequence %d: %w", l.workspace, evs[0].Sequence, err)
	}
	l.Reached(evs[len(evs)-1].Sequence)
	return nil
}

func (l *Log) store(ctx context.Context, evs []events.Event) (err error) {
	if l.dir == "" || len(evs) == 1 || len(evs) > smallCommitEvents {
		// NATS stages each event while the next is encoded.
		return l.publish(ctx, evs[0].Sequence, len(evs), func(i int) (stored, error) { return l.encode(evs[i]) })
	}
	commit := make([]stored, len(evs))
	for i, e := range evs {
		if commit[i], err = l.encode(e); err != nil {
			return err
		}
	}
	return l.appendSmall(ctx, evs[0].Sequence, commit)
}

// MaxEventBytes is the size of the largest event that NATS takes.
func (l *Log) MaxEventBytes() int {
	const headerBytes = 1 << 10 // they count against max_payload
	return int(l.js.Conn().MaxPayload()) - headerBytes
}

// TooLargeError says that an event is over [Log.MaxEventBytes], so that trying it again is of no use.
type TooLargeError struct {
	Cause        events.Cause
	Bytes, Limit int
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("an event has %d bytes, and max_payload in NATS leaves room for %d", e.Bytes, e.Limit)
}

// stored is an event as the log holds it.
type stored struct {
	eventType events.Type
	data      []byte
}

// checkStamps refuses events that a reader would take for damage, because a stored event can never be corrected.
func (l *Log) checkStamps(evs []events.Event) error {
	if len(evs) == 0 || len(evs) > MaxBatch {
		return fmt.Errorf("a commit has 1 to %d events, not %d", MaxBatch, len(evs))
	}
	first := evs[0].Sequence
	last := first + uint64(len(evs)) - 1
	for i, e := range evs {
		if first == 0 || e.ID == "" || e.Workspace != l.workspace || e.Sequence != first+uint64(i) || e.CommitEnd < e.Sequence || e.CommitEnd > last {
			return fmt.Errorf("event %d of %d is stamped wrongly: id %q, workspace %q, sequence %d, commit end %d",
				i+1, len(evs), e.ID, e.Workspace, e.Sequence, e.CommitEnd)
		}
	}
	return nil
}

func (l *Log) encode(e events.Event) (stored, error) {
	data, err := e.MarshalJSON()
	if err != nil {
		return stored{}, fmt.Errorf("event %d: %w", e.Sequence, err)
	}
	if limit := l.MaxEventBytes(); len(data) > limit {
		return stored{}, &TooLargeError{e.Cause, len(data), limit}
	}
	if len(data) > 2*maxJSONDepth && !json.Valid(data) {
		return stored{}, fmt.Errorf("event %d is nested too deeply to be read back", e.Sequence)
	}
	return stored{e.Type(), data}, nil
}

// publish stores `count` events as one atomic batch that starts at sequence `first`. It waits only for the answer
// to the last. If an earlier one is lost or refused, NATS abandons the batch and says so in that answer. It also
// abandons a batch whose last event never comes.
func (l *Log) publish(ctx context.Context, first uint64, count int, event func(i int) (stored, error)) error {
	ctx, cancel := context.WithTimeout(ctx, appendTimeout)
	defer cancel()
	// One message serves for them all, since each is written out before the next is made.
	msg, place := &nats.Msg{Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(first-1, 10)}}}, []string{""}
	if count > 1 { // a batch is staged on disk first, which a lone event can do without
		msg.Header[batchIDHeader], msg.Header[batchSequenceHeader] = []string{rand.Text()}, place
	}
	for i := range count {
		e, err := event(i)
		if err != nil {
			return err
		}
		msg.Subject, msg.Data, place[0] = appendSubject(l.workspace, e.eventType), e.data, strconv.Itoa(i+1)
		if i == count-1 {
			break
		}
		if err := l.js.Conn().PublishMsg(msg); err != nil {
			return err
		}
		delete(msg.Header, jetstream.ExpectedLastSeqHeader)
	}
	if count > 1 {
		msg.Header.Set(batchCommitHeader, "1")
	}
	reply, err := l.js.Conn().RequestMsgWithContext(ctx, msg)
	if err != nil {
		return err
	}
	var ack struct {
		Sequence uint64              `json:"seq"`
		Error    *jetstream.APIError `json:"error"`
	}
	err = json.Unmarshal(reply.Data, &ack)
	switch {
	case ack.Error != nil && IsWrongSequence(ack.Error):
		return ErrConflict
	case ack.Error != nil:
		return ack.Error
	case err != nil || ack.Sequence == 0:
		return fmt.Errorf("the answer %.80q is no acknowledgement", reply.Data)
	}
	return nil
}

// publishAll is publish for events that are already encoded.
func (l *Log) publishAll(ctx context.Context, first uint64, all []stored) error {
	return l.publish(ctx, first, len(all), func(i int) (stored, error) { return all[i], nil })
}

// IsWrongSequence reports whether NATS refused a publish for its expected last
// sequence. It has one code for that on a single replica and another on several.
func IsWrongSequence(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}
