package workspace_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"reflect"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/muster/muster/dispatcher"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
	"github.com/muster/muster/internal/core/decide"
	"github.com/muster/muster/internal/server/workspace"
	"github.com/muster/muster/internal/storage/directory"
	"github.com/muster/muster/internal/storage/journal"
	"github.com/muster/muster/internal/storage/natsd"
	"github.com/muster/muster/projections"
)

func openStore(t *testing.T, disk vfs.FS) *projections.Store {
	t.Helper()
	store, err := projections.Open(projections.Options{Dir: "models", FS: disk})
	check(t, err)
	t.Cleanup(func() { check(t, store.Close()) })
	return store
}

func rowsOf(t *testing.T, store *projections.Store) map[string]string {
	t.Helper()
	rows := map[string]string{}
	_, err := store.Dump(func(key, value []byte) error {
		rows[string(key)] = string(value)
		return nil
	})
	check(t, err)
	return rows
}

func TestReadModelsCatchUpAfterAPowerFailure(t *testing.T) {
	cfg, disk := newConfig(t), vfs.NewCrashableMem()
	cfg.Store = openStore(t, disk)
	w := start(t, cfg)
	var crashes []vfs.FS
	for i := range 60 {
		_, err := w.Do(t.Context(), dispatcher.RegisterIdentity{Name: fmt.Sprint("caller", i)}, events.Cause{})
		check(t, err)
		if i%5 == 4 { // none, some or all of what was not synced reaches the disk
			crashes = append(crashes, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: i % 3 * 50, RNG: rand.New(rand.NewPCG(1, uint64(i)))}))
		}
	}
	w.Stop()

	want, lostATail := rowsOf(t, cfg.Store), false
	for i, crashed := range crashes {
		store := openStore(t, crashed)
		answered := uint64(3 + 5*(i+1))
		lostATail = lostATail || store.Checkpoint().Sequence < answered
		check(t, (&workspace.Follower{Log: cfg.Log, Store: store}).CatchUp(t.Context()))
		if got := rowsOf(t, store); !reflect.DeepEqual(got, want) {
			t.Errorf("after crash %d the read models have %d keys, and differ from the %d of those that never crashed", i, len(got), len(want))
		}
	}
	if !lostATail {
		t.Error("no crash lost anything, so nothing was shown")
	}
}

// tamperedConn lets a test rewrite what a NATS client sends.
type tamperedConn struct {
	net.Conn
	rewrite func([]byte) []byte
}

func (c *tamperedConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = net.Dial(network, address)
	return c, err
}

func (c *tamperedConn) Write(b []byte) (int, error) {
	_, err := c.Conn.Write(c.rewrite(bytes.Clone(b)))
	return len(b), err
}

func tamperedLog(t *testing.T, rewrite func([]byte) []byte) *journal.Log {
	server, err := natsd.Start(natsd.Options{Dir: t.TempDir(), Listen: "127.0.0.1:0", Log: zerolog.Nop()})
	check(t, err)
	t.Cleanup(server.Close)
	list, err := directory.Open(t.Context(), server.JetStream(), 1)
	check(t, err)
	entry, _, err := list.Create(t.Context(), "test")
	check(t, err)
	conn, err := nats.Connect(server.Addr(), server.Identity().Credential(), nats.SetCustomDialer(&tamperedConn{rewrite: rewrite}), nats.Timeout(nats.DefaultPingInterval))
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	log, err := journal.Open(t.Context(), js, entry.ID)
	check(t, err)
	return log
}

func TestACommitThatTimesOutTakesEffectOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		// send is what goes out in place of the commit, and of the barrier that follows its time-out.
		send      func(commit []byte) []byte
		barrier   func(commit, barrier []byte) []byte
		decisions int
	}{
		"it was stored and the answer was lost": {
			send:    func(commit []byte) []byte { return bytes.Replace(commit, []byte("_INBOX"), []byte("_ASTRAY"), 1) },
			barrier: func(_, barrier []byte) []byte { return barrier }, decisions: 1,
		},
		"it never arrived": {
			send:    func([]byte) []byte { return nil },
			barrier: func(_, barrier []byte) []byte { return barrier }, decisions: 2,
		},
		"it arrives just before the barrier": {
			send:    func([]byte) []byte { return nil },
			barrier: func(commit, barrier []byte) []byte { return append(commit, barrier...) }, decisions: 1,
		},
		"it arrives just after the barrier": {
			send:    func([]byte) []byte { return nil },
			barrier: func(commit, barrier []byte) []byte { return append(barrier, commit...) }, decisions: 2,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var commit []byte
			sent, barred := make(chan struct{}), false
			cfg := newConfig(t)
			cfg.Log = tamperedLog(t, func(b []byte) []byte {
				switch {
				case commit == nil && bytes.Contains(b, []byte("unlucky")):
					commit = b
					close(sent)
					return tc.send(b)
				case commit != nil && !barred && bytes.Contains(b, []byte(events.TypeWriterStarted)):
					barred = true
					return tc.barrier(commit, b)
				}
				return b
			})
			w := start(t, cfg)

			// The others are decided on top of the commit that is in doubt.
			unlucky := &counted{Command: dispatcher.RegisterIdentity{Name: "unlucky"}}
			var outcomes [3]decide.Outcome
			var errs [3]error
			var all sync.WaitGroup
			for i, c := range []decide.Command{unlucky, dispatcher.RegisterIdentity{Name: "behind"}, dispatcher.RegisterIdentity{Name: "unlucky"}} {
				all.Go(func() { outcomes[i], errs[i] = w.Do(t.Context(), c, events.Cause{}) })
				<-sent
			}
			all.Wait()
			if errs[0] != nil || errs[1] != nil || !errors.Is(errs[2], fault.AgentExists) || unlucky.decisions != tc.decisions {
				t.Fatalf("got %v after %d decisions, want two successes and agent_already_exists after %d", errs, unlucky.decisions, tc.decisions)
			}
			var stored []string
			check(t, cfg.Log.Replay(t.Context(), 0, func(commit []events.Event) error {
				for _, e := range commit {
					if e.Type() == events.TypeIdentityRegistered {
						stored = append(stored, e.Refs().AgentID)
					}
				}
				return nil
			}))
			if want := []string{outcomes[0].ID, outcomes[1].ID}; !reflect.DeepEqual(stored, want) {
				t.Errorf("the log has %v, and the callers were told %v", stored, want)
			}
			for _, id := range stored {
				_, err := w.Store().Agent(id)
				check(t, err)
			}
		})
	}
}

type counted struct {
	decide.Command
	decisions int
}

func (c *counted) Decide(tx *decide.Tx) (decide.Outcome, *fault.Error) {
	c.decisions++
	return c.Command.Decide(tx)
}

func TestALogOfALaterFormatIsRefused(t *testing.T) {
	cfg := newConfig(t)
	created, err := cfg.Log.Get(t.Context(), 1)
	check(t, err)
	created.Sequence, created.CommitEnd, created.Data = 3, 3, &events.WriterStarted{Format: events.Format + 1}
	check(t, cfg.Log.Append(t.Context(), []events.Event{created}))
	if _, err := workspace.Start(t.Context(), cfg); !errors.Is(err, fault.NotSupported) {
		t.Fatalf("got %v, want not_supported", err)
	}
	if last, err := cfg.Log.Last(t.Context()); err != nil || last != 3 {
		t.Errorf("the log ends at %d (%v): nothing should have been added to it", last, err)
	}
}
