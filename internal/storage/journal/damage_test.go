package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/internal/testing/natstest"
)

func wantDamage(t *testing.T, what string, err error, mention string) {
	t.Helper()
	if !errors.Is(err, fault.LogDamaged) || !strings.Contains(err.Error(), mention) {
		t.Errorf("%s: %v, want log_damaged with %q", what, err, mention)
	}
}

func TestAMissingStreamIsDamage(t *testing.T) {
	_, err := Open(t.Context(), natstest.JetStream(t), workspace)
	wantDamage(t, "Open", err, StreamName(workspace))
}

func TestALogShorterThanWhatWasReadIsDamage(t *testing.T) {
	l := create(t, natstest.JetStream(t))
	fill(t, l, 3)
	_, err := replay(t.Context(), l, 5)
	wantDamage(t, "Replay", err, "ends at sequence 3")
	_, err = l.Page(t.Context(), 3, 5, 10)
	wantDamage(t, "Page", err, "sequence 4")
}

// plant stores a message without Append's checks.
func plant(t *testing.T, l *Log, data []byte) {
	t.Helper()
	if _, err := l.js.Publish(t.Context(), appendSubject(workspace, events.TypeAgentExited), data); err != nil {
		t.Fatal(err)
	}
}

func encoded(t *testing.T, e events.Event) []byte {
	t.Helper()
	data, err := e.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestABadEventIsNeverSkipped(t *testing.T) {
	third := encoded(t, commit(2, 1, "")[0])
	for name, data := range map[string][]byte{
		"empty":           nil,
		"cut short":       third[:len(third)/2],
		"other sequence":  encoded(t, commit(1, 1, "")[0]),
		"other workspace": bytes.Replace(third, []byte(workspace), []byte("ws_other"), 1),
		"endless commit":  bytes.Replace(third, []byte(`"commitend":"00`), []byte(`"commitend":"01`), 1),
	} {
		t.Run(name, func(t *testing.T) {
			l, ctx := create(t, natstest.JetStream(t)), t.Context()
			good := fill(t, l, 2)
			plant(t, l, data)
			if err := l.Append(ctx, commit(3, 2, "")); err != nil {
				t.Fatal(err)
			}
			got, err := replay(ctx, l, 0)
			wantDamage(t, "Replay", err, "sequence 3 ")
			if !reflect.DeepEqual(got, good) {
				t.Errorf("Replay gave %d commits, want the one before the damage", len(got))
			}
			_, err = l.Page(ctx, 2, 5, 10)
			wantDamage(t, "Page", err, "sequence 3 ")
		})
	}
}

func TestATornCommitIsNeverFolded(t *testing.T) {
	l, ctx := create(t, natstest.JetStream(t)), t.Context()
	good := fill(t, l, 2)
	plant(t, l, encoded(t, commit(2, 3, "")[0]))
	_, err := l.Last(ctx)
	wantDamage(t, "Last", err, "sequence 5 is missing")

	if err := l.Append(ctx, commit(3, 1, "")); err != nil {
		t.Fatal(err)
	}
	got, err := replay(ctx, l, 0)
	wantDamage(t, "Replay", err, "from 3 to 5")
	if !reflect.DeepEqual(got, good) {
		t.Errorf("Replay gave %d commits, want the one before the tear", len(got))
	}
}

// Depending on the byte, NATS hides one message or cuts the stream short, and
// tells its clients of neither.
func TestADamagedByteOnDiskIsReported(t *testing.T) {
	original := t.TempDir()
	server := natstest.Start(t, original)
	want := fill(t, create(t, server.JetStream()), 5, 5, 1, 5, 4)
	server.Close()
	const last = 20
	streamDir := filepath.Join("jetstream", natsd.Account, "streams", StreamName(workspace))
	block, err := os.ReadFile(filepath.Join(original, streamDir, "msgs", "1.blk"))
	if err != nil {
		t.Fatal(err)
	}
	// A record is a 4-byte length, an 8-byte sequence, 10 more bytes, the subject, headers, the event and a checksum.
	const subjectAt = 22
	subject := []byte(events.Subject(workspace, events.TypeAgentExited))
	for _, seq := range []uint64{1, 8, 11, last} {
		event := bytes.Index(block, []byte(eventID(seq)))
		record := bytes.LastIndex(block[:event], subject) - subjectAt
		for part, offset := range map[string]int{"length": record + 1, "sequence": record + 4, "event": event} {
			for _, crashed := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s of %d, crashed %t", part, seq, crashed), func(t *testing.T) {
					t.Parallel()
					dir, spoilt := t.TempDir(), slices.Clone(block)
					spoilt[offset] ^= 0x40
					err := errors.Join(os.CopyFS(dir, os.DirFS(original)), os.WriteFile(filepath.Join(dir, streamDir, "msgs", "1.blk"), spoilt, 0o600))
					if crashed { // without its index, NATS rebuilds the stream from the blocks
						err = errors.Join(err, os.Remove(filepath.Join(dir, streamDir, "msgs", "index.db")))
					}
					if err != nil {
						t.Fatal(err)
					}
					l, err := Open(t.Context(), natstest.Start(t, dir).JetStream(), workspace)
					if err != nil {
						t.Fatal(err)
					}
					got, err := replay(t.Context(), l, 0)
					if len(got) > 0 && !reflect.DeepEqual(got, want[:len(got)]) {
						t.Fatalf("Replay gave %d commits that are not the log's first", len(got))
					}
					if err == nil && len(got) < len(want) {
						// A log cut between commits is sound in itself. Only a checkpoint shows the loss.
						_, err = replay(t.Context(), l, last)
					}
					wantDamage(t, "Replay", err, "sequence ")
				})
			}
		}
	}
}

// fillABlock returns the store of a stopped server whose log has a compressed block and then a plain one.
func fillABlock(t *testing.T) (dir string, commits [][]events.Event) {
	dir = t.TempDir()
	server := natstest.Start(t, dir)
	l := create(t, server.JetStream())
	for i := range uint64(9) {
		commits = append(commits, commit(2*i, 2, strings.Repeat("compress me ", 40_000)))
		if err := l.Append(t.Context(), commits[i]); err != nil {
			t.Fatal(err)
		}
	}
	for tick := time.Tick(time.Millisecond); ; <-tick { // NATS compresses in the background
		if info, err := os.Stat(filepath.Join(l.dir, "msgs", "1.blk")); err != nil {
			t.Fatal(err)
		} else if info.Size() < 1<<20 {
			break
		}
	}
	server.Close()
	return dir, commits
}

// NATS by itself would refuse the whole stream, and the workspace could not even go on from its read models.
func TestADamagedByteInACompressedBlockIsReportedAndKept(t *testing.T) {
	original, want := fillABlock(t)
	msgs := filepath.Join(natsd.StreamDir("", StreamName(workspace)), "msgs")
	block, err := os.ReadFile(filepath.Join(original, msgs, "1.blk"))
	if err != nil {
		t.Fatal(err)
	}
	for part, offset := range map[string]int{"nothing": -1, "magic": 1, "first chunk": 40, "middle": len(block) / 2, "checksum": len(block) - 1} {
		for _, crashed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, crashed %t", part, crashed), func(t *testing.T) {
				t.Parallel()
				dir, spoilt := t.TempDir(), slices.Clone(block)
				if offset >= 0 {
					spoilt[offset] ^= 0x40
				}
				err := errors.Join(os.CopyFS(dir, os.DirFS(original)), os.WriteFile(filepath.Join(dir, msgs, "1.blk"), spoilt, 0o600))
				if crashed {
					err = errors.Join(err, os.Remove(filepath.Join(dir, msgs, "index.db")))
				}
				if err != nil {
					t.Fatal(err)
				}
				l := open(t, natstest.Start(t, dir).JetStream())
				got, err := replay(t.Context(), l, 0)
				if len(got) > 0 && !reflect.DeepEqual(got, want[:len(got)]) {
					t.Fatalf("Replay gave %d commits that are not the log's first", len(got))
				}
				copies, _ := filepath.Glob(filepath.Join(dir, natsd.DamagedDir, "*", "*"))
				if offset < 0 {
					if err != nil || len(got) != len(want) || len(copies) > 0 {
						t.Errorf("a sound log gave %d commits, %v, and the copies %q", len(got), err, copies)
					}
					return
				}
				wantDamage(t, "Replay", err, "sequence ")
				if len(copies) != 1 {
					t.Fatalf("the copies are %q", copies)
				}
				if kept, err := os.ReadFile(copies[0]); err != nil || !bytes.Equal(kept, spoilt) {
					t.Errorf("the copy differs from the block as it was found (%v)", err)
				}
				if err := l.Append(t.Context(), commit(18, 2, "")); err != nil {
					t.Errorf("the log does not go on from its end: %v", err)
				}
			})
		}
	}
}

// NATS unpacks each block that it drops, and takes a failure for a write error, which stops the whole server.
func TestATrimDropsACompressedBlockThatWasDamagedWhileTheServerRan(t *testing.T) {
	original, commits := fillABlock(t)
	for _, part := range []string{"start", "middle"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			dir, ctx := t.TempDir(), t.Context()
			if err := os.CopyFS(dir, os.DirFS(original)); err != nil {
				t.Fatal(err)
			}
			server := natstest.Start(t, dir)
			l, last := open(t, server.JetStream()), uint64(2*len(commits))
			path := filepath.Join(l.dir, "msgs", "1.blk")
			block, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			block[map[string]int{"start": 40, "middle": len(block) / 2}[part]] ^= 0x40
			err = errors.Join(os.WriteFile(path, block, 0o600), l.Append(ctx, commit(last, 40, "")), l.Append(ctx, commit(last+40, 40, "")),
				l.Append(ctx, commit(last+80, 1, "")), l.SaveSnapshot(ctx, snapshotOf(last+81, []byte("rows"))))
			if err != nil {
				t.Fatal(err)
			}

			err = errors.Join(l.Trim(ctx, last+81), server.Err())
			if first, firstErr := l.First(ctx); errors.Join(err, firstErr) != nil || first != last+81 {
				t.Fatalf("the log starts at %d (%v, %v), want %d", first, err, firstErr, last+81)
			}
			if err := l.Append(ctx, commit(last+81, 2, "")); err != nil {
				t.Error(err)
			}
			if copies, _ := filepath.Glob(filepath.Join(dir, natsd.DamagedDir, "*", "*")); len(copies) != 1 {
				t.Errorf("the copies are %q", copies)
			}
		})
	}
}

// A crash can leave the newest block empty. NATS drops it, and would add plain records to the compressed one before.
func TestALogGoesOnAfterACompressedBlock(t *testing.T) {
	dir, _ := fillABlock(t)
	msgs := filepath.Join(natsd.StreamDir(dir, StreamName(workspace)), "msgs")
	if err := errors.Join(os.Truncate(filepath.Join(msgs, "2.blk"), 0), os.Remove(filepath.Join(msgs, "index.db"))); err != nil {
		t.Fatal(err)
	}
	server := natstest.Start(t, dir)
	added, err := server.JetStream().Publish(t.Context(), appendSubject(workspace, events.TypeWriterStarted), []byte("added"))
	server.Close()
	if err := errors.Join(err, os.Remove(filepath.Join(msgs, "index.db"))); err != nil {
		t.Fatal(err)
	}
	l := open(t, natstest.Start(t, dir).JetStream())
	if got, err := l.stream.GetMsg(t.Context(), added.Sequence); err != nil || string(got.Data) != "added" {
		t.Errorf("message %d is lost: %v", added.Sequence, err)
	}
}

func TestALogOnAnOutsideNATSIsNotCompressed(t *testing.T) {
	js := struct{ jetstream.JetStream }{natstest.JetStream(t)}
	if err := create(t, js).Compress(t.Context()); err != nil {
		t.Fatal(err)
	}
	if got := open(t, js).stream.CachedInfo().Config.Compression; got != jetstream.NoCompression {
		t.Errorf("its compression is %s", got)
	}
}

func TestAnOlderLogGainsCompression(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	l := create(t, js)
	config := l.stream.CachedInfo().Config
	config.Compression = jetstream.NoCompression
	_, err := js.UpdateStream(ctx, config)
	if err := errors.Join(err, l.Accept(ctx), l.Compress(ctx)); err != nil {
		t.Fatal(err)
	}
	if l = open(t, js); l.stream.CachedInfo().Config.Compression != jetstream.S2Compression || l.Edition() == "" {
		t.Errorf("the stream's settings are %+v", l.stream.CachedInfo().Config)
	}
}

func TestReplayOutlastsASilentReplica(t *testing.T) {
	js, ctx := natstest.JetStream(t), t.Context()
	l := create(t, js)
	want := fill(t, l, 2, 1)
	// The stream stops serving direct gets, and a listener that never answers takes its place.
	config := l.stream.CachedInfo().Config
	config.AllowDirect = false
	_, err := js.UpdateStream(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	asked := make(chan *nats.Msg, 100)
	if _, err := js.Conn().ChanSubscribe("$JS.API.DIRECT.GET."+config.Name, asked); err != nil {
		t.Fatal(err)
	}
	l.stallAfter = 20 * time.Millisecond
	if got, err := replay(ctx, l, 0); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("Replay gave %d commits, %v", len(got), err)
	}
	if len(asked) == 0 {
		t.Error("the silent replica was never asked")
	}
}
