package projections

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
	"github.com/muster/muster/fault"
)

// format is the version of the rows and keys. A store in an older format is
// emptied and folded again from the log, so raise it whenever they change.
// Snapshots outlive it: see [Format].
const format = 4

var checkpointKey = []byte("checkpoint")

type checkpoint struct {
	Format int           `json:"format"`
	At     events.Cursor `json:"at"`
}

// Store holds the committed read models of one workspace. Any goroutine may read
// it. The rows that it returns must not be changed.
type Store struct {
	*models
	// reader is set if the Store shows only what one token reaches: see [Store.For].
	reader *Principal
	// past is set if the Store shows an earlier moment: see [Store.Rewind].
	past *moment
}

// models is what a Store shares with its narrowed views.
type models struct {
	db         *pebble.DB
	checkpoint atomic.Pointer[events.Cursor]

	// Queries hold `inUse`, and the one flush at a time holds `flushing`. The order of locking is `inUse`,
	// `flushing`, `layers`.
	inUse    sync.RWMutex
	flushing sync.Mutex

	layers sync.RWMutex
	// A read looks in three places, newest first: `unwritten` has the changes that wait for
	// the next flush, `writing` has those being flushed now (or is nil), and Pebble has
	// everything up to the position `stored`.
	unwritten, writing *layer
	stored             events.Cursor
	// failed is the first error of a flush or a sync. Every later Write returns it.
	failed error
	// closed is set with both `inUse` and `layers` held. Readers check it because Pebble panics on use after
	// Close.
	closed bool
	// principals has the workspace keys and observer tokens in use, by hash. Any change to a token empties it.
	principals sync.Map

	// listing has a token for each list that is being built.
	listing chan struct{}

	damaged    chan struct{}
	damageOnce sync.Once
}

// Options say where a Store lives.
type Options struct {
	Dir string
	// FS is the disk. The default is the real one.
	FS vfs.FS
	// Cache lets workspaces share one block cache.
	Cache *pebble.Cache
	// Logger takes Pebble's messages. By default only errors are printed.
	Logger pebble.Logger
}

// Open opens a Store, or makes an empty one.
func Open(o Options) (*Store, error) {
	s, options := &Store{models: &models{listing: make(chan struct{}, maxListsAtOnce)}}, pebbleOptions(o)
	s.noticeDamage(options)
	db, err := pebble.Open(o.Dir, options)
	if err != nil {
		return nil, fmt.Errorf("opening the read models in %s: %w", o.Dir, err)
	}
	at, err := readCheckpoint(db)
	switch {
	case err != nil:
	case at.Format > format:
		err = fault.New(fault.NotSupported, "the read models have format %d, and this muster reads up to %d: upgrade it, or run 'muster rebuild'", at.Format, format)
	case at.Format < format:
		at.At, err = events.Cursor{}, db.DeleteRange([]byte{0}, []byte{0xff}, pebble.Sync)
	default:
		err = checkChain(db, at.At.Sequence)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	s.db = db
	s.startAt(at.At)
	return s, nil
}

// startAt notes that Pebble holds the fold up to a position, and that nothing else counts.
func (s *Store) startAt(at events.Cursor) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.layers.Lock()
	defer s.layers.Unlock()
	s.unwritten, s.stored = newLayer(at), at
	s.checkpoint.Store(&at)
	s.principals.Clear()
}

func readCheckpoint(db pebble.Reader) (checkpoint, error) {
	at := checkpoint{Format: format}
	value, closer, err := db.Get(checkpointKey)
	if errors.Is(err, pebble.ErrNotFound) {
		return at, nil
	} else if err != nil {
		return at, err
	}
	defer closer.Close()
	return at, json.Unmarshal(value, &at)
}

// Checkpoint is the position of the last event that the Store reflects.
func (s *Store) Checkpoint() events.Cursor {
	if s.past != nil {
		return s.past.state.head
	}
	return *s.checkpoint.Load()
}

// Sync puts all that was written on disk. It may run beside Write.
func (s *Store) Sync() error {
	if err := s.flush(); err != nil {
		return err
	}
	err := s.db.LogData(nil, pebble.Sync)
	s.layers.Lock()
	defer s.layers.Unlock()
	s.failed = cmp.Or(s.failed, err)
	return err
}

// Close waits for readers and closes the Store. Later reads fail with fault.Unavailable.
func (s *Store) Close() error {
	s.inUse.Lock()
	defer s.inUse.Unlock()
	err := s.flush()
	s.layers.Lock()
	defer s.layers.Unlock()
	s.closed = true
	return errors.Join(err, s.db.Close())
}

func errClosed() error { return fault.New(fault.Unavailable, "the workspace is closed on this server") }

// query runs read on one consistent view of the Store.
func query[T any](s *Store, read func(db pebble.Reader) (T, error)) (none T, _ error) {
	s.inUse.RLock()
	defer s.inUse.RUnlock()
	if s.closed {
		return none, errClosed()
	}
	if err := s.flush(); err != nil {
		return none, err
	}
	snapshot := s.db.NewSnapshot()
	defer snapshot.Close()
	db, err := s.past.over(snapshot)
	if err != nil {
		return explain(none, err)
	}
	return explain(read(s.narrow(db)))
}

// List is the answer to a query for many rows.
type List[T any] struct {
	Items []T
	// Sequence is the log position that Items reflect.
	Sequence uint64
	// Next is set when a paged list goes on. It is the next page's Before.
	Next string
	// Counts is set if the page asked for it.
	Counts *api.Counts

	// bytes is the size as JSON of the items measured so far, and `weighed` is their number.
	bytes, weighed int
}

// Page selects part of a list. Set Before to the previous page's [List.Next].
type Page struct {
	Before string
	Limit  int
	// Count asks a list of agents, invocations, jobs or workflows for its Counts.
	Count bool
}

// list runs fill on one consistent view of the Store, and notes its position.
func list[T any](s *Store, fill func(db pebble.Reader, into *List[T]) error) (List[T], error) {
	s.listing <- struct{}{}
	defer func() { <-s.listing }()
	return query(s, func(db pebble.Reader) (List[T], error) {
		at, err := readCheckpoint(db)
		out := List[T]{Items: []T{}, Sequence: at.At.Sequence}
		if err == nil {
			err = fill(db, &out)
		}
		return out, err
	})
}

// Dump visits every key and value of one consistent view, in key order. Two
// stores that folded the same events give the same dump.
func (s *Store) Dump(visit func(key, value []byte) error) (events.Cursor, error) {
	return query(s, func(db pebble.Reader) (events.Cursor, error) {
		at, err := readCheckpoint(db)
		if err != nil {
			return at.At, err
		}
		it, err := db.NewIter(nil)
		if err != nil {
			return at.At, err
		}
		for ok := it.First(); ok && err == nil; ok = it.Next() {
			if !bytes.HasPrefix(it.Key(), []byte(linkPrefix)) {
				err = visit(it.Key(), it.Value())
			}
		}
		return at.At, errors.Join(err, it.Close())
	})
}
