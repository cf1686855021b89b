package projections

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/cockroachdb/pebble/v2"
	"github.com/goccy/go-json"
)

// table describes one kind of row. Any of its functions may be nil, which means false or none.
type table[R any] struct {
	name string
	// live says whether a row stays in memory.
	live func(*R) bool
	// dormant says whether a live row is unlikely to be needed soon.
	dormant func(*R) bool
	// bulk returns the bytes of callers' JSON in a row, so that large rows bring the next flush forward.
	bulk func(*R) int
	// index gives the keys under which the writer finds a live row.
	index func(*R) paths
	// stored gives the keys under which readers find a row.
	stored func(*R) []string
	// upgrade completes a row from a snapshot, which may be of an older format.
	upgrade func(*R)
	// tally returns the kind under which a row is counted on disk.
	tally func(*R) string
	// past is set in past_tables.go.
	past pastRules[R]

	slot int // the index of this table's cache in every State
}

// loaders has an entry for each table, which reads its live rows into a State.
var loaders []func(*State) error

func define[R any](t table[R]) *table[R] {
	t.slot = len(loaders)
	loaders = append(loaders, t.load)
	importers[t.name] = t.importRow
	tables[t.name] = &t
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
func (t *table[R]) rowKey(id string) []byte  { return t.appendKey(nil, 'r', id) }
func (t *table[R]) indexKey(k string) []byte { return t.appendKey(nil, 'i', k) }

func (t *table[R]) appendKey(to []byte, kind byte, k string) []byte {
	to = append(slices.Grow(to, len(t.name)+len(k)+2), kind)
	return append(append(append(to, t.name...), 0), k...)
}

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

// read returns a committed row, or nil if there is none that the reader of db may see.
func (t *table[R]) read(db rows, id string) (*R, error) {
	row, err := t.fetch(db, id)
	if err != nil {
		return nil, err
	}
	return shown(db, row)
}

// fetch returns a committed row, or nil, whoever reads.
func (t *table[R]) fetch(db rows, id string) (*R, error) {
	if v := pastOf(db); v != nil {
		return t.readPast(v, id)
	}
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
	return t.decode(id, value)
}

func (t *table[R]) decode(id string, value []byte) (*R, error) {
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
