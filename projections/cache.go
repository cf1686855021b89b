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

// path is the parts of a key in the writer's index. The first names the index, and is empty for no key.
// Most edits move no key, which comparing parts shows without building any.
type path [4]string

type paths [3]path

// key leaves out the parts that are not used, or a name that ends in NUL would be a prefix of it.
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
	// unpacked is the dormant row that was last asked for, as a decision asks again and again.
	unpacked struct {
		from *byte
		row  *R
	}
	// unused says that the table has no row, so that a feature which a workspace does without costs it no look-ups.
	unused bool
}

type cached[R any] struct {
	row *R
	// packed stands in for a dormant row. It is the row's JSON, in which the garbage
	// collector has no pointers to follow: it spent most of its time on those of a large roster.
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

// atRest is how a live row is held once the Store has it.
func (t *table[R]) atRest(row *R) cached[R] {
	if t.dormant != nil && t.dormant(row) {
		return cached[R]{packed: wire.JSON(row)}
	}
	return cached[R]{row: row}
}

// held returns the row that is in memory, and whether there is word of one.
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

// getLive is get for a caller that has no use for history, and so no need of the disk.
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

// walk yields the rows of those ids.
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
	c.rows[id] = cached[R]{row: row, change: change}
}

// settle forgets the change, and with it a row that is history now.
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
