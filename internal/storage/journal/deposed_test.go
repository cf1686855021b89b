package journal

import (
	"context"
	"errors"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// rivalLeaders answers with each of its ends in turn, and then with the last.
type rivalLeaders struct {
	jetstream.Stream
	ends []uint64
}

func (s *rivalLeaders) Info(context.Context, ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	info := &jetstream.StreamInfo{State: jetstream.StreamState{FirstSeq: 1, LastSeq: s.ends[0]}}
	if len(s.ends) > 1 {
		s.ends = s.ends[1:]
	}
	return info, nil
}

func TestADeposedLeadersShortLogIsNotTakenForLoss(t *testing.T) {
	for name, c := range map[string]struct {
		replicas int
		cursor   uint64
		want     error
	}{
		"its successor is heard":      {3, 9, nil},
		"a cursor can still be ahead": {3, 10, fault.CursorAhead},
		"a lone replica has no rival": {1, 9, fault.CursorAhead},
	} {
		l := &Log{stream: &rivalLeaders{ends: []uint64{5, 5, 9}}, replicas: c.replicas}
		l.Reached(9)
		if err := l.Check(t.Context(), events.Cursor{Sequence: c.cursor}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestAnElectionIsUnavailableAndNotAnInternalError(t *testing.T) {
	for cause, want := range map[error]fault.Code{
		&jetstream.APIError{Code: 503, ErrorCode: 10008}: fault.Unavailable,
		nats.ErrNoResponders:                             fault.Unavailable,
		&jetstream.APIError{Code: 400}:                   fault.Internal,
	} {
		if err := streamError("ws", cause); fault.From(err).Code != want || !errors.Is(err, cause) {
			t.Errorf("%v became %v, want %s", cause, err, want)
		}
	}
}
