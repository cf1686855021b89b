package natsd

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
)

func TestOnlyDamagedBlocksAreKept(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	s, err := Start(Options{Dir: dir, Log: zerolog.Nop()})
	must(err)
	stream, err := s.JetStream().CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s"}})
	must(err)
	for i := range 12 {
		msg := &nats.Msg{Subject: "s", Data: bytes.Repeat([]byte("x"), 10)}
		if i%2 == 0 {
			msg.Header = nats.Header{"Name": {"value"}}
		}
		_, err := s.JetStream().PublishMsg(t.Context(), msg)
		must(err)
	}
	must(stream.Purge(t.Context(), jetstream.WithPurgeSequence(3)))
	s.Close()

	b := block{dir, "S", 1}
	sound, err := os.ReadFile(b.path())
	must(err)
	if b.soundBytes(sound) != len(sound) || !b.endsTheIndex() {
		t.Fatalf("of a sound block %d of %d bytes pass, and its index is current: %t", b.soundBytes(sound), len(sound), b.endsTheIndex())
	}

	// Whatever the byte, NATS changes the block only if a copy has been kept.
	random, cuts := rand.New(rand.NewPCG(1, 1)), 0
	for range 12 {
		harmed, store := bytes.Clone(sound), t.TempDir()
		at := random.IntN(len(harmed))
		harmed[at] ^= 1 << random.IntN(8)
		b.store = store
		must(os.CopyFS(store, os.DirFS(dir)))
		must(errors.Join(os.WriteFile(b.path(), harmed, 0o600), os.Remove(filepath.Join(filepath.Dir(b.path()), "index.db"))))
		s, err := Start(Options{Dir: store, Log: zerolog.Nop()})
		must(err)
		s.Close()
		if after, _ := os.ReadFile(b.path()); bytes.HasPrefix(after, harmed) {
			continue
		}
		cuts++
		copies, _ := filepath.Glob(filepath.Join(store, DamagedDir, "S", "1.blk.*"))
		if len(copies) != 1 {
			t.Fatalf("NATS cut the block for byte %d, and the copies are %q", at, copies)
		}
		if kept, err := os.ReadFile(copies[0]); err != nil || !bytes.Equal(kept, harmed) {
			t.Fatalf("the copy for byte %d differs from the block as it was found (%v)", at, err)
		}
	}
	if cuts == 0 {
		t.Error("NATS cut nothing, so nothing was shown")
	}
}
