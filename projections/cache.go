package projections

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/goccy/go-json"
	"github.com/tidwall/btree"

	"github.com/muster/muster/internal/wire"
)

// path holds the parts of a key in the writer's in-memory index. The first part names the index, and is empty if
// there is no key. Most edits change no key, and comparing parts shows that without building a string.
type path [4]string

type paths [3]path

// key joins the parts that are in use. Each unused part would add a NUL, and a name that ends in NUL could then be
// taken for a prefix of the key.
func (p path) key() string {
	parts := p[:]
	for parts[len(parts)-1] == "" {
		parts = parts[:len(parts)-1]
	}
	return key(parts...)
}

func (t *table[R]) paths(row *R) paths {
	if t.index == nil || !t.isLive(row) {
		return paths{}
	}
	return t.index(row)
}

// cache is a State's part of a table: the live rows, and those whose last
// change has not reached the Store. A nil row is one that was removed.
type cache[R any] struct {
	rows  map[string]cached[R]
	index btree.Map[string, string]
	// unpacked remembers the dormant row that was last decoded, because one decision asks for it many times.
	unpacked struct {
		from *byte
		row  *R
	}
	// unused is true while the table has no rows, so that a feature which a workspace does not use costs it no
	// look-ups on disk.
	unused bool
}

type cached[R any] struct {
	row *R
	// packed holds a dormant row as JSON, in place of `row`. Bytes have no pointers for the garbage collector to
	// follow, and following those of a large roster would be most of its work.
	packed []byte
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
		c.rows[id] = t.atRest(row)
		c.reindex(id, paths{}, t.paths(row))
		return true
	})
}

// atRest returns the form in which a live row is cached once the Store has it: packed if the row is dormant.
func (t *table[R]) atRest(row *R) cached[R] {
	if t.dormant != nil && t.dormant(row) {
		return cached[R]{packed: wire.JSON(row)}
	}
	return cached[R]{row: row}
}

// held returns the row that is in memory, and whether the cache knows the id. A nil row with true means that it
// was removed.
func (t *table[R]) held(s *State, id string) (*R, bool) {
	c := t.cache(s)
	entry, ok := c.rows[id]
	if entry.packed == nil {
		return entry.row, ok
	}
	if last := &c.unpacked; last.from != &entry.packed[0] {
		last.from, last.row = &entry.packed[0], new(R)
		s.fail(json.Unmarshal(entry.packed, last.row))
	}
	return c.unpacked.row, true
}

// get returns the writer's row, or nil.
func (t *table[R]) get(s *State, id string) *R {
	if row, ok := t.held(s, id); ok || id == "" || t.cache(s).unused {
		return row
	}
	row, err := t.lookup(s.store, id)
	s.fail(err)
	return row
}

// getLive is like `get`, but returns only live rows, and so never reads the disk.
func (t *table[R]) getLive(s *State, id string) *R {
	if row, _ := t.held(s, id); t.isLive(row) {
		return row
	}
	return nil
}

// ids yields the ids of the live rows under an index prefix, in key order. The State must not change meanwhile.
func (t *table[R]) ids(s *State, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		t.cache(s).index.Ascend(prefix, func(k, id string) bool { return strings.HasPrefix(k, prefix) && yield(id) })
	}
}

// walk yields the live rows under an index prefix, in key order.
func (t *table[R]) walk(s *State, prefix string) iter.Seq[*R] {
	return func(yield func(*R) bool) {
		for id := range t.ids(s, prefix) {
			if !yield(t.getLive(s, id)) {
				return
			}
		}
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
func (t *table[R]) put(s *State, id string, row *R) {
	old, _ := t.held(s, id)
	t.replace(s, id, old, row)
}

// edit replaces a row with a copy that `change` has altered. `change` must replace, not modify, the slices and
// maps that the copy shares with the original.
func (t *table[R]) edit(s *State, id string, change func(*R)) {
	old := t.get(s, id)
	if old == nil && s.past != nil {
		return // The row is of a table that has no past, or has been forgotten.
	} else if old == nil {
		s.fail(fmt.Errorf("event %d is about %s %q, which does not exist", s.head.Sequence, t.name, id))
		return
	}
	row := *old
	change(&row)
	t.replace(s, id, old, &row)
}

func (t *table[R]) remove(s *State, id string) { t.put(s, id, nil) }

func (t *table[R]) replace(s *State, id string, old, row *R) {
	t.supersede(s, id, old, row)
	t.weigh(s.past, old, row)
	c := t.cache(s)
	c.reindex(id, t.paths(old), t.paths(row))
	change := c.rows[id].change
	if change == nil || change.in != s.open {
		change = &rowChange[R]{table: t, in: s.open, id: id, old: old}
		s.open.rows = append(s.open.rows, change)
	}
	change.row, c.unused = row, false
	c.rows[id] = cached[R]{row: row, change: change}
}

// settle is called once the Store has the change. It forgets the change, and drops the row from memory if it is no
// longer live.
func (c *rowChange[R]) settle(s *State) {
	held := c.table.cache(s).rows
	switch {
	case held[c.id].change != c: // a later group has changed it again
	case c.table.isLive(c.row):
		held[c.id] = c.table.atRest(c.row)
	default:
		delete(held, c.id)
	}
}
