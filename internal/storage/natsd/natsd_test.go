package natsd

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

func start(t *testing.T, o Options) *Server {
	t.Helper()
	s, err := Start(o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func createStream(t *testing.T, s *Server) {
	t.Helper()
	if _, err := s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}}); err != nil {
		t.Fatal(err)
	}
}

func TestAStoreIsSyncedAndOutlivesItsServer(t *testing.T) {
	var log bytes.Buffer
	o := Options{Dir: filepath.Join(t.TempDir(), "new", "log"), Log: zerolog.New(zerolog.SyncWriter(&log)).Level(zerolog.InfoLevel)}
	s := start(t, o)
	if !s.nats.JetStreamConfig().SyncAlways || s.Addr() != "" {
		t.Errorf("config = %+v, listening on %q; want sync always and no listener", s.nats.JetStreamConfig(), s.Addr())
	}
	createStream(t, s)
	if _, err := s.JetStream().Publish(t.Context(), "s", []byte("kept")); err != nil {
		t.Fatal(err)
	}
	if _, err := Start(o); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second server on the same store: %v", err)
	}
	s.Close()

	s = start(t, o)
	stream, err := s.JetStream().Stream(t.Context(), "S")
	if err != nil {
		t.Fatal(err)
	}
	if msg, err := stream.GetMsg(t.Context(), 1); err != nil || string(msg.Data) != "kept" {
		t.Errorf("after a restart: %v, %v", msg, err)
	}
	s.Close()
	if s.Err() != nil || log.Len() > 0 {
		t.Errorf("a healthy server reported %v and logged %q", s.Err(), &log)
	}
}

func TestTheListenerAsksMusterAboutStrangers(t *testing.T) {
	s := start(t, Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: zerolog.Nop()})
	// An empty answer to the callout is a refusal.
	if _, err := s.conn.Subscribe("$SYS.REQ.USER.AUTH", func(m *nats.Msg) { _ = m.Respond(nil) }); err != nil || s.conn.Flush() != nil {
		t.Fatal(err)
	}
	conn, err := nats.Connect(s.Addr(), nats.Timeout(time.Minute))
	if !errors.Is(err, nats.ErrAuthorization) {
		conn.Close()
		t.Errorf("connecting with no credential: %v", err)
	}
}

func TestBadListenAddresses(t *testing.T) {
	taken := start(t, Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: zerolog.Nop()}).Addr()
	dir := t.TempDir() // one for all, so a failed start must also free it
	for _, c := range [][2]string{{taken, "address already in use"}, {"4222", "host:port"}, {"127.0.0.1:70000", "65535"}} {
		if _, err := Start(Options{Dir: dir, Listen: c[0], Log: zerolog.Nop()}); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("listening on %s: %v, want %q", c[0], err, c[1])
		}
	}
	start(t, Options{Dir: dir, Log: zerolog.Nop()})
}

func TestWriteErrorIsReported(t *testing.T) {
	dir := t.TempDir()
	s := start(t, Options{Dir: dir, Log: zerolog.Nop()})
	createStream(t, s)
	// A folder where the stream's next block belongs fails the write, even for root.
	if err := os.Mkdir(filepath.Join(dir, "jetstream", Account, "streams", "S", "msgs", "2.blk"), 0o700); err != nil {
		t.Fatal(err)
	}
	for range 3 { // more than the first block holds
		if err := s.conn.Publish("s", make([]byte, maxPayloadBytes/2)); err != nil {
			t.Fatal(err)
		}
	}
	select {
	case <-s.Failed():
	case <-time.After(time.Minute):
		t.Fatal("the write error went unnoticed")
	}
	if !strings.Contains(s.Err().Error(), "2.blk") {
		t.Errorf("Err = %v, which does not name the file", s.Err())
	}
}
