package projections

import (
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// span selects stored keys, or with no prefix every row by its id.
type span struct {
	prefix string
	// backward scans down from the last key or, if `before` is set, from just before prefix+before.
	backward bool
	before   string
	// after makes a forward scan start just past prefix+after.
	after string
}

// scan visits the committed rows in a span until visit returns false.
func (t *table[R]) scan(db pebble.Reader, in span, visit func(id string, row *R) bool) error {
	if pastOf(db) != nil {
		return t.scanPastFor(db, in, visit)
	}
	keyOf := t.indexKey
	if in.prefix == "" {
		keyOf = t.rowKey
	}
	bounds := prefixBounds(keyOf(in.prefix))
	if in.before != "" {
		bounds.UpperBound = keyOf(in.prefix + in.before)
	}
	if in.after != "" {
		bounds.LowerBound = keyOf(in.prefix + in.after + "\x01") // An id in a key is followed by NUL, or by nothing.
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
		var id string
		var row *R
		if in.prefix == "" {
			id = string(it.Key()[len(t.name)+len("r\x00"):])
			row, err = t.decode(id, it.Value())
		} else {
			id = string(it.Value())
			row, err = t.fetch(db, id)
		}
		if err != nil {
			return err
		}
		if row == nil {
			return fmt.Errorf("the index of %s names %s, which is missing", t.name, id)
		}
		if in.backward && predatesReader(db, row) {
			break
		}
		if row, err = shown(db, row); err != nil {
			return err
		} else if row != nil && !visit(id, row) {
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
