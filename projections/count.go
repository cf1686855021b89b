package projections

import (
	"errors"
	"strconv"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/api"
)

// A list is counted by reading its rows, up to a bound. The commonest count is of all history, which soon passes
// any bound. So Pebble also holds tallies of the rows. Like the indexes, they follow from the rows as those are
// written, and are no part of the fold or of a snapshot.

// tallyKey is the key of the number of rows for which `table.tally` returns `kind`.
func (t *table[R]) tallyKey(kind string) []byte { return t.appendKey(nil, 't', kind) }

// retally notes in a batch that a row is added to its tally, or with `by` at -1 that it is taken away.
func (t *table[R]) retally(b *batch, row *R, by int) {
	if row == nil || t.tally == nil {
		return
	}
	if b.tallies == nil {
		b.tallies = map[string]int{}
	}
	b.tallies[string(t.tallyKey(t.tally(row)))] += by
}

// writeTallies adds the batch's changes to the tallies that `db` holds. Nothing else may write to it meanwhile.
func (b *batch) writeTallies(db rows) error {
	for k, change := range b.tallies {
		if change == 0 {
			continue
		}
		n, err := readTally(db, []byte(k))
		if err != nil {
			return err
		}
		if b.key, b.value = append(b.key[:0], k...), strconv.AppendInt(b.value[:0], int64(n+change), 10); n+change == 0 {
			b.delete()
		} else {
			b.set()
		}
	}
	return b.err
}

func readTally(db rows, k []byte) (int, error) {
	value, closer, err := db.Get(k)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer closer.Close()
	return strconv.Atoi(string(value))
}

// seesAllNow reports whether a reader sees every row as it is now, and so may be told the tallies.
func seesAllNow(db pebble.Reader) bool {
	_, plain := db.(*pebble.Snapshot)
	return plain
}

func newCounts() *api.Counts { return &api.Counts{Status: map[string]int{}} }

// count passes the rows of a span to `add`, until it returns false. If there are too many ended rows, it stops and
// marks the counts as partial.
func (t *table[R]) count(db pebble.Reader, in span, counts *api.Counts, add func(*R) (more bool)) error {
	examined := 0
	return t.scan(db, in, func(_ string, row *R) bool {
		if !t.isLive(row) {
			if examined++; examined > api.MaxCounted {
				counts.Partial = true
				return false
			}
		}
		return add(row)
	})
}

// countMatches counts by status the rows of an index that match. The table's tally must be the status.
func (t *table[R]) countMatches(db pebble.Reader, prefix string, counts *api.Counts, matches func(*R) bool) error {
	return t.count(db, span{prefix: prefix, backward: true}, counts, func(row *R) bool {
		if matches(row) {
			counts.Add(t.tally(row), 1)
		}
		return true
	})
}

// tallied counts all of a table's rows by status, which must be its tally.
func (t *table[R]) tallied(db pebble.Reader, counts *api.Counts) error {
	prefix := t.tallyKey("")
	it, err := db.NewIter(prefixBounds(prefix))
	if err != nil {
		return err
	}
	for ok := it.First(); ok && err == nil; ok = it.Next() {
		var n int
		n, err = strconv.Atoi(string(it.Value()))
		counts.Add(string(it.Key()[len(prefix):]), n)
	}
	return errors.Join(err, it.Close())
}
