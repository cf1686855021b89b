package projections

import (
	"github.com/goccy/go-json"

	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/tidwall/btree"

	"github.com/muster/muster/internal/wire"
)

// table describes one kind of row. Its zero functions mean "never" and "none".
type table[R any] struct {
	name string
	// live says whether a row stays in memory.
	live func(*R) bool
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

// path is the parts of a key in the writer's index. The first names the index, and is empty for no key.
// Most edits move no key, which comparing parts shows without building any.
type path [4]string

type paths [3]path

func (p path) key() string { return key(p[:]...) }

func (t *table[R]) paths(row *R) paths {
	if t.index == nil || !t.isLive(row) {
		return paths{}
	}
	return t.index(row)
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

// cache is a State's part of a table: the live rows, and those whose last
// change has not reached the Store. A nil row is one that was removed.
type cache[R any] struct {
	rows  map[string]cached[R]
	index btree.Map[string, string]
	// unused says that the table has no row, so that a feature which a workspace does without costs it no look-ups.
	unused bool
}

type cached[R any] struct {
	row *R
	// change is the last change to the row, until the Store has it.
	change *rowChange[R]
}

func (t *table[R]) cache(s *State) *cache[R] { return s.caches[t.slot].(*cache[R]) }

func (*cache[R]) isCache() {}

func (c *cache[R]) reindex(id string, before, after paths) {
	for _, p := range before {
		if p[0] != "" && !slices.Contains(after[:], p) {
			c.index.Delete(p.key())
		}
	}
	for _, p := range after {
		if p[0] != "" && !slices.Contains(before[:], p) {
			c.index.Set(p.key(), id)
		}
	}
}

func (t *table[R]) load(s *State) error {
	c := &cache[R]{rows: map[string]cached[R]{}}
	s.caches[t.slot] = c
	it, err := s.store.db.NewIter(prefixBounds(t.rowKey("")))
	if err != nil {
		return err
	}
	c.unused = !it.First()
	if err := it.Close(); err != nil {
		return err
	}
	return t.scan(s.store.db, span{prefix: liveIndex}, func(id string, row *R) bool {
		c.rows[id] = cached[R]{row: row}
		c.reindex(id, paths{}, t.paths(row))
		return true
	})
}

// get returns the writer's row, or nil.
func (t *table[R]) get(s *State, id string) *R {
	c := t.cache(s)
	if entry, ok := c.rows[id]; ok || id == "" || c.unused {
		return entry.row
	}
	row, err := t.lookup(s.store, id)
	s.fail(err)
	return row
}

// getLive is get for a caller that has no use for history, and so no need of the disk.
func (t *table[R]) getLive(s *State, id string) *R {
	if row := t.cache(s).rows[id].row; t.isLive(row) {
		return row
	}
	return nil
}

// walk yields the live rows under an index prefix, in key order. The State must not change meanwhile.
func (t *table[R]) walk(s *State, prefix string) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		c := t.cache(s)
		c.index.Ascend(prefix, func(k, id string) bool {
			return strings.HasPrefix(k, prefix) && yield(c.rows[id].row)
		})
	}
}

func (t *table[R]) all(s *State, prefix string) []*R { return slices.Collect(t.walk(s, prefix)) }

// allLive returns the live rows by id. It sorts them, so it is for small tables and rare occasions.
func (t *table[R]) allLive(s *State) (live []*R) {
	for _, id := range slices.Sorted(maps.Keys(t.cache(s).rows)) {
		if row := t.getLive(s, id); row != nil {
			live = append(live, row)
		}
	}
	return live
}

func (t *table[R]) first(s *State, prefix string) *R {
	for row := range t.walk(s, prefix) {
		return row
	}
	return nil
}

// put writes a row without looking on disk for an older one. It is for new ids,
// and for tables with no stored keys.
func (t *table[R]) put(s *State, id string, row *R) { t.replace(s, id, t.cache(s).rows[id].row, row) }

// edit replaces a row with a changed copy. change must replace, not modify, the
// slices and maps that it shares with the original.
func (t *table[R]) edit(s *State, id string, change func(*R)) {
	old := t.get(s, id)
	if old == nil {
		s.fail(fmt.Errorf("event %d is about %s %q, which does not exist", s.head.Sequence, t.name, id))
		return
	}
	row := *old
	change(&row)
	t.replace(s, id, old, &row)
}

func (t *table[R]) remove(s *State, id string) { t.put(s, id, nil) }

func (t *table[R]) replace(s *State, id string, old, row *R) {
	c := t.cache(s)
	c.reindex(id, t.paths(old), t.paths(row))
	change := c.rows[id].change
	if change == nil || change.in != s.open {
		change = &rowChange[R]{table: t, in: s.open, id: id, old: old}
		s.open.rows = append(s.open.rows, change)
	}
	change.row, c.unused = row, false
	c.rows[id] = cached[R]{row, change}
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

// settle forgets the change, and with it a row that is history now.
func (c *rowChange[R]) settle(s *State) {
	held := c.table.cache(s).rows
	switch {
	case held[c.id].change != c: // a later group has changed it again
	case c.table.isLive(c.row):
		held[c.id] = cached[R]{row: c.row}
	default:
		delete(held, c.id)
	}
}
