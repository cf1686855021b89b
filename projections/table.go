package projections

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/goccy/go-json"

	"github.com/muster/muster/internal/wire"
)

// table describes one kind of row. Its zero functions mean "never" and "none".
type table[R any] struct {
	name string
	// live says whether a row stays in memory.
	live func(*R) bool
	// dormant says whether a live row is unlikely to be needed soon.
	dormant func(*R) bool
	// bulk gives the bytes of callers' JSON in a row, for a table whose history has no bound.
	bulk func(*R) int
	// index gives the keys under which the writer finds a live row.
	index func(*R) paths
	// stored gives the keys under which readers find a row.
	stored func(*R) []string

	slot int // of this table's cache in every State
}

// loaders has an entry for each table, which reads its live rows into a State.
var loaders []func(*State) error

func define[R any](t table[R]) *table[R] {
	t.slot = len(loaders)
	loaders = append(loaders, t.load)
	importers[t.name] = t.importRow
	return &t
}

// key joins parts so that a key made of the first few is a prefix of it and of
// no other. No name or id holds a control character.
func key(parts ...string) string {
	joined := make([]byte, 0, 128)
	for _, part := range parts {
		joined = append(append(joined, part...), 0)
	}
	return string(joined)
}

// padded writes a number so that it sorts as text.
func padded(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	return "00000000000000000000"[len(digits):] + digits
}

// Pebble holds each row under its id, and the id under each of its stored keys.
func (t *table[R]) rowKey(id string) []byte  { return []byte("r" + t.name + "\x00" + id) }
func (t *table[R]) indexKey(k string) []byte { return []byte("i" + t.name + "\x00" + k) }

// liveIndex lists a table's live rows by id, on disk.
var liveIndex = key("live")

func (t *table[R]) isLive(row *R) bool { return row != nil && t.live != nil && t.live(row) }

func (t *table[R]) storedKeys(id string, row *R) (keys []string) {
	if row != nil && t.stored != nil {
		keys = t.stored(row)
	}
	if t.isLive(row) {
		keys = append(keys, liveIndex+id)
	}
	return keys
}

// read returns a committed row, or nil.
func (t *table[R]) read(db rows, id string) (*R, error) {
	if v, layered := db.(latest); layered {
		if c := v.changed(rowID{t.slot, id}); c != nil {
			return c.(*rowChange[R]).row, nil
		}
	}
	value, closer, err := db.Get(t.rowKey(id))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", t.name, id, err)
	}
	defer closer.Close()
	row := new(R)
	if err := json.Unmarshal(value, row); err != nil {
		return nil, fmt.Errorf("decoding %s %s: %w", t.name, id, err)
	}
	return row, nil
}

// lookup returns a Store's row, or nil.
func (t *table[R]) lookup(s *Store, id string) (*R, error) {
	return lookup(s, func(db rows) (*R, error) { return t.read(db, id) })
}

// span selects stored keys.
type span struct {
	prefix string
	// backward goes from the last key, or from just before prefix+before if that is set.
	backward bool
	before   string
}

// scan visits the committed rows in a span until visit returns false.
func (t *table[R]) scan(db pebble.Reader, in span, visit func(id string, row *R) bool) error {
	bounds := prefixBounds(t.indexKey(in.prefix))
	if in.before != "" {
		bounds.UpperBound = t.indexKey(in.prefix + in.before)
	}
	it, err := db.NewIter(bounds)
	if err != nil {
		return err
	}
	defer it.Close()
	first, next := it.First, it.Next
	if in.backward {
		first, next = it.Last, it.Prev
	}
	for ok := first(); ok; ok = next() {
		id := string(it.Value())
		row, err := t.read(db, id)
		if err != nil {
			return err
		}
		if row == nil {
			return fmt.Errorf("the index of %s names %s, which is missing", t.name, id)
		}
		if !visit(id, row) {
			break
		}
	}
	return it.Error()
}

// prefixBounds covers the keys that start with a prefix made by key.
func prefixBounds(prefix []byte) *pebble.IterOptions {
	end := slices.Clone(prefix)
	end[len(end)-1]++
	return &pebble.IterOptions{LowerBound: prefix, UpperBound: end}
}

func difference(before, after []string) (gone, added []string) {
	for _, k := range before {
		if i := slices.Index(after, k); i >= 0 {
			after = slices.Delete(after, i, i+1)
		} else {
			gone = append(gone, k)
		}
	}
	return gone, after
}

// rowChange is all that one group of events did to one row.
type rowChange[R any] struct {
	table    *table[R]
	in       *Changes
	id       string
	old, row *R
}

func (c *rowChange[R]) vacate(b *pebble.Batch) (err error) {
	if c.old == nil {
		return nil
	}
	gone, _ := c.storedKeys()
	for _, k := range gone {
		err = errors.Join(err, b.Delete(c.table.indexKey(k), nil))
	}
	return err
}

func (c *rowChange[R]) write(b *pebble.Batch) (err error) {
	t := c.table
	if c.row == nil {
		return b.Delete(t.rowKey(c.id), nil)
	}
	_, added := c.storedKeys()
	for _, k := range added {
		err = errors.Join(err, b.Set(t.indexKey(k), []byte(c.id), nil))
	}
	return errors.Join(err, b.Set(t.rowKey(c.id), wire.JSON(c.row), nil))
}

func (c *rowChange[R]) storedKeys() (gone, added []string) {
	return difference(c.table.storedKeys(c.id, c.old), c.table.storedKeys(c.id, c.row))
}
