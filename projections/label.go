package projections

import (
	"errors"
	"maps"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster/muster/events"
)

// The stored indexes of labels. Under each name and value, rows are in the order of the list that the index serves.
const (
	labelIndex     = "label"
	leftLabelIndex = "left-label"
)

// labelKeys returns a row's key in an index for each of its labels. With no position, they are prefixes.
func labelKeys(index string, labels events.Labels, position ...string) (keys []string) {
	if len(labels) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		keys = append(keys, key(index, name, labels[name])+key(position...))
	}
	return keys
}

// narrowest returns the index prefix that has the fewest keys. It steps through all
// of them together, so it costs no more than the narrowest does to scan: selecting
// by team=a and ticket=7 is quick even if the team has most of the agents.
func (t *table[R]) narrowest(db pebble.Reader, prefixes []string) (_ string, err error) {
	if len(prefixes) == 1 {
		return prefixes[0], nil
	}
	var iterators []*pebble.Iterator
	defer func() {
		for _, it := range iterators {
			err = errors.Join(err, it.Close())
		}
	}()
	for _, prefix := range prefixes {
		it, err := db.NewIter(prefixBounds(t.indexKey(prefix)))
		if err != nil {
			return "", err
		}
		if iterators = append(iterators, it); !it.First() {
			return prefix, nil
		}
	}
	for range maxExamined {
		for i, it := range iterators {
			if !it.Next() {
				return prefixes[i], nil
			}
		}
	}
	return prefixes[0], nil
}
