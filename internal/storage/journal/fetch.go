package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// This file holds the requests that read a stream. None makes a consumer: each
// names the sequence that it wants, so NATS keeps no position that could stall
// or be lost with a leader. nats.go has no call for a batched direct get, nor
// one that asks the leader of a stream that allows direct gets.

// pageBytes is where a page stops growing. It keeps a thousand usual events
// together, and many pages at once inside what NATS buffers for a connection.
const pageBytes = 1 << 20

// fromReplica returns up to `count` messages from sequence `first` on, from whichever replica answers. It returns
// fewer, or none, if that replica is behind or falls silent. NATS skips missing messages, so the caller must check
// the sequence inside each event. The headers would give it too, but they are costly to build, so we ask for none.
func (l *Log) fromReplica(ctx context.Context, first uint64, count int) ([][]byte, error) {
	conn := l.js.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return nil, streamError(l.workspace, err)
	}
	defer inbox.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	request := fmt.Appendf(nil, `{"seq":%d,"batch":%d,"max_bytes":%d,"no_hdr":true}`, first, count, pageBytes)
	if err := conn.PublishRequest(jetstream.DefaultAPIPrefix+"DIRECT.GET."+StreamName(l.workspace), inbox.Subject, request); err != nil {
		return nil, streamError(l.workspace, err)
	}
	wait, cancel := context.WithTimeout(ctx, l.stallAfter)
	defer cancel()
	var run [][]byte
	for len(run) < count {
		msg, err := inbox.NextMsgWithContext(wait)
		if err != nil || len(msg.Data) == 0 { // an empty status message ends a short batch
			break
		}
		run = append(run, msg.Data)
	}
	return run, ctx.Err()
}

// fromLeader returns one message. It asks again, for as long as an election
// takes, while no leader answers.
func (l *Log) fromLeader(ctx context.Context, seq uint64) (data []byte, found bool, err error) {
	const attempts, patience = 8, 2 * time.Second
	subject := jetstream.DefaultAPIPrefix + "STREAM.MSG.GET." + StreamName(l.workspace)
	var reply *nats.Msg
	for range attempts {
		wait, cancel := context.WithTimeout(ctx, patience)
		reply, err = l.js.Conn().RequestWithContext(wait, subject, fmt.Appendf(nil, `{"seq":%d}`, seq))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			break
		}
	}
	var answer struct {
		Message struct{ Data []byte }
		Error   *jetstream.APIError
	}
	if err == nil {
		err = json.Unmarshal(reply.Data, &answer)
	}
	switch {
	case err != nil:
		return nil, false, streamError(l.workspace, err)
	case answer.Error == nil:
		return answer.Message.Data, true, nil
	case answer.Error.ErrorCode == jetstream.JSErrCodeMessageNotFound:
		return nil, false, nil
	}
	return nil, false, streamError(l.workspace, answer.Error)
}
