package projections

import (
	"cmp"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/internal/wire"
)

// rowChange is all that one group of events did to one row.
type rowChange[R any] struct {
	table    *table[R]
	in       *Changes
	id       string
	old, row *R
}

// batch writes to Pebble, which copies what it is given. So one buffer serves for all keys, and one for all values.
type batch struct {
	*pebble.Batch
	key, value []byte
	// tallies has the changes to the numbers of rows, by key.
	tallies map[string]int
	err     error
}

func (b *batch) set()    { b.err = cmp.Or(b.err, b.Set(b.key, b.value, nil)) }
func (b *batch) delete() { b.err = cmp.Or(b.err, b.Delete(b.key, nil)) }

func (c *rowChange[R]) vacate(b *batch) {
	if c.old == nil {
		return
	}
	for _, k := range c.table.keysOnlyOf(c.id, c.old, c.row) {
		b.key = c.table.appendKey(b.key[:0], 'i', k)
		b.delete()
	}
}

func (c *rowChange[R]) write(b *batch) {
	t := c.table
	t.retally(b, c.old, -1)
	t.retally(b, c.row, +1)
	b.value = append(b.value[:0], c.id...)
	for _, k := range t.keysOnlyOf(c.id, c.row, c.old) {
		b.key = t.appendKey(b.key[:0], 'i', k)
		b.set()
	}
	if b.key = t.appendKey(b.key[:0], 'r', c.id); c.row == nil {
		b.delete()
	} else {
		b.value = wire.AppendJSON(b.value[:0], c.row)
		b.set()
	}
}

// keysOnlyOf returns the stored keys that one version of a row has and another lacks.
func (t *table[R]) keysOnlyOf(id string, row, other *R) []string {
	others := t.storedKeys(id, other)
	return slices.DeleteFunc(t.storedKeys(id, row), func(k string) bool { return slices.Contains(others, k) })
}
