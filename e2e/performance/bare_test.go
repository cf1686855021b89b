package performance_test

import (
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/internal/cli/bench"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/internal/testing/rig"
)

// This file measures NATS with none of muster's code on the path, as a yardstick.

// bareBatch returns the median time in which a plain stream commits the smallest atomic batch, synced.
func bareBatch(b *testing.B) (ms float64) {
	const batches, size = 200, 2
	server, err := natsd.Start(natsd.Options{Dir: b.TempDir()})
	must(b, err)
	defer server.Close()
	_, err = server.JetStream().CreateStream(b.Context(), jetstream.StreamConfig{Name: "bare", Storage: jetstream.FileStorage, AllowAtomicPublish: true})
	must(b, err)
	var took []time.Duration
	for range batches {
		id, began := rand.Text(), time.Now()
		for n := 1; n <= size; n++ {
			msg := &nats.Msg{Subject: "bare", Data: make([]byte, 400), Header: nats.Header{"Nats-Batch-Id": {id}, "Nats-Batch-Sequence": {strconv.Itoa(n)}}}
			if n < size {
				must(b, server.JetStream().Conn().PublishMsg(msg))
				continue
			}
			msg.Header.Set("Nats-Batch-Commit", "1")
			_, err := server.JetStream().PublishMsg(b.Context(), msg)
			must(b, err)
		}
		took = append(took, time.Since(began))
	}
	return bench.Summarise(took).P50Ms
}

// bareReplay returns the rates at which a stopped server's log can be read and dropped undecoded:
// by the stock client's ordered consumer, and by batched direct gets with no headers, as muster reads it.
func bareReplay(b *testing.B, dir string) (byConsumer, byDirectGet float64) {
	server, err := natsd.Start(natsd.Options{Dir: dir})
	must(b, err)
	defer server.Close()
	var log *jetstream.StreamInfo
	for stream := range server.JetStream().ListStreams(b.Context()).Info() {
		if strings.HasPrefix(stream.Config.Name, "MUSTER_LOG_") {
			log = stream
		}
	}
	rate := func(read func(*testing.B, jetstream.JetStream, *jetstream.StreamInfo)) float64 {
		began := time.Now()
		read(b, server.JetStream(), log)
		return float64(log.State.Msgs) / time.Since(began).Seconds()
	}
	return rate(consume), rate(getDirectly)
}

func consume(b *testing.B, js jetstream.JetStream, log *jetstream.StreamInfo) {
	consumer, err := js.OrderedConsumer(b.Context(), log.Config.Name, jetstream.OrderedConsumerConfig{})
	must(b, err)
	messages, err := consumer.Messages(jetstream.PullMaxMessages(5000))
	must(b, err)
	defer messages.Stop()
	for range log.State.Msgs {
		_, err := messages.Next()
		must(b, err)
	}
}

func getDirectly(b *testing.B, js jetstream.JetStream, log *jetstream.StreamInfo) {
	conn := js.Conn()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	must(b, err)
	for next := uint64(1); next <= log.State.LastSeq; {
		must(b, conn.PublishRequest("$JS.API.DIRECT.GET."+log.Config.Name, inbox.Subject, fmt.Appendf(nil, `{"seq":%d,"batch":1000,"no_hdr":true}`, next)))
		for {
			msg, err := inbox.NextMsg(rig.Patience)
			if must(b, err); len(msg.Data) == 0 { // the end of the batch
				break
			}
			next++
		}
	}
}
