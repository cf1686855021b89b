package projections

import (
	"cmp"
	"errors"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
	"github.com/muster/muster/internal/wire"
)

const (
	// maxUnwritten is roughly the size in bytes at which Write starts a flush, instead of waiting for the next
	// Sync.
	maxUnwritten = 32 << 20
	// usualRowBytes is the estimated size of a row, apart from callers' JSON.
	usualRowBytes = 512
)

// layer holds committed changes on their way to Pebble, merged into one for each row. So a row that changes many
// times between flushes, as a short-lived agent's and its node's do, is stored only once.
type layer struct {
	head    events.Cursor
	changes []change
	byRow   map[rowID]change
	bytes   int
}

type rowID struct {
	table int
	id    string
}

func newLayer(head events.Cursor) *layer { return &layer{head: head, byRow: map[rowID]change{}} }

func (c *rowChange[R]) mergeInto(l *layer) {
	if c.row != nil && c.table.bulk != nil {
		l.bytes += c.table.bulk(c.row)
	}
	id := rowID{c.table.slot, c.id}
	if earlier := l.byRow[id]; earlier != nil {
		earlier.(*rowChange[R]).row = c.row
		return
	}
	merged := &rowChange[R]{table: c.table, id: c.id, old: c.old, row: c.row} // a copy, as the State still reads c
	l.byRow[id], l.changes, l.bytes = merged, append(l.changes, merged), l.bytes+usualRowBytes
}

// Write takes changes whose events are in the log. Calls must follow the order of Cut.
func (s *Store) Write(c *Changes) error {
	s.layers.Lock()
	for _, change := range c.rows {
		if _, ofToken := change.(*rowChange[Token]); ofToken {
			s.principals.Clear()
		}
		change.mergeInto(s.unwritten)
	}
	s.unwritten.head = c.head
	s.checkpoint.Store(new(c.head))
	full, failed := s.unwritten.bytes >= maxUnwritten, s.failed
	s.layers.Unlock()
	if full { // flush in the background, so that a replay can go on folding
		go s.beginFlush()() //nolint:errcheck // The next Write returns it.
	}
	return failed
}

// flush returns once Pebble has all that was written before the call. Write and lookups go on meanwhile.
func (s *Store) flush() error { return s.beginFlush()() }

// beginFlush waits for any earlier flush, and sets the unwritten changes aside. The caller must then call
// `finish`, which writes them to Pebble.
func (s *Store) beginFlush() (finish func() error) {
	s.flushing.Lock()
	s.layers.Lock()
	defer s.layers.Unlock()
	l, from := s.unwritten, s.stored
	if failed := s.failed; failed != nil || l.head == s.stored {
		s.flushing.Unlock()
		return func() error { return failed }
	}
	s.writing, s.unwritten = l, newLayer(l.head)
	return func() error {
		defer s.flushing.Unlock()
		err := l.store(s.db, from)
		s.layers.Lock()
		defer s.layers.Unlock()
		if s.failed = cmp.Or(s.failed, err); err == nil {
			s.writing, s.stored = nil, l.head
		}
		return err
	}
}

func (l *layer) store(db *pebble.DB, from events.Cursor) error {
	b := &batch{Batch: db.NewBatchWithSize(usualRowBytes*len(l.changes), pebble.WithMaxRetainedSizeBytes(maxUnwritten))}
	defer b.Close()
	// All old index keys are deleted before any new one is written, because a key that one row gave up may now
	// belong to another.
	for _, c := range l.changes {
		c.vacate(b)
	}
	for _, c := range l.changes {
		c.write(b)
	}
	if err := errors.Join(b.writeTallies(db), b.link(from.Sequence, l.head.Sequence), b.Set(checkpointKey, wire.JSON(checkpoint{format, l.head}), nil)); err != nil {
		return err
	}
	return b.Commit(pebble.NoSync)
}

// rows is where a row is found by its id: a snapshot of Pebble, or the latest view.
type rows interface {
	Get(key []byte) ([]byte, io.Closer, error)
}

// latest reads a row from the unwritten layers first, and then from Pebble. It is valid only while `Store.layers`
// is held, and cannot be scanned.
type latest struct {
	store *Store
	sight *sight
}

func (v latest) Get(key []byte) ([]byte, io.Closer, error) { return v.store.db.Get(key) }

// changed returns a row's last change, if Pebble may lack it.
func (v latest) changed(id rowID) change {
	c := v.store.unwritten.byRow[id]
	if c == nil && v.store.writing != nil {
		return v.store.writing.byRow[id]
	}
	return c
}

// lookup is like [query], for a read that finds its rows by id. It sees the unwritten layers, and so need not wait
// for a flush.
func lookup[T any](s *Store, read func(db rows) (T, error)) (none T, _ error) {
	if s.past != nil {
		return query(s, func(db pebble.Reader) (T, error) { return read(db) })
	}
	s.layers.RLock()
	defer s.layers.RUnlock()
	if s.closed {
		return none, errClosed()
	}
	return explain(read(latest{s, s.sightOver(latest{store: s})}))
}
